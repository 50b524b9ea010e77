"""How fast are Browse, search and the map? `python benchmarks/workbench_speed.py FOLDER [COUNT]`

It makes a project of COUNT images (166,000) in FOLDER, unless that exists. Its features and scores
are synthetic. So are its pictures, which are JPEGs of 500 × 375 pixels, and differ only in the
padding at their ends. The split, the text encoder, the server and the browser are real.
"""

import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from playwright.sync_api import sync_playwright

import rennet
from generated import FOLDERS, SPECTRUM, WIDTH
from rennet.archive.snapshot import INDEX_NAME
from rennet.encoders.feature_table import write_features
from rennet.encoders.stored_weights import EncoderWeights
from rennet.project import paths
from rennet.stages import run_stage
from timing import clocked

PICTURES = 200
TEXTS = ("a bottle", "a person", "a logo", "a page of text", "a drawing")
# Do `act`, and give the milliseconds until the grid is new, and until its pictures have loaded too.
TIMED = """act => new Promise(done => {
  const old = document.querySelector(".tile"), start = act ? performance.now() : 0;
  let cards;
  if (act) {
    document.querySelector("[type=search]").value = act;
    document.querySelector("form").requestSubmit();
  }
  const look = setInterval(() => {
    const tiles = [...document.querySelectorAll(".tile")];
    const seen = tiles.filter(tile => tile.getBoundingClientRect().top < innerHeight);
    if (!seen.length || (act && old.isConnected) || !seen.every(tile => tile.card)) return;
    cards ??= performance.now() - start;
    if (!seen.every(tile => tile.querySelector("img").naturalWidth)) return;
    clearInterval(look);
    done([cards, performance.now() - start]);
  }, 10);
})"""
# The time between frames, while scrolling at 1,500 pixels a second.
SCROLL = """() => new Promise(done => {
  const grid = document.querySelector(".grid"), gaps = [];
  let last;
  requestAnimationFrame(function frame(now) {
    if (last) gaps.push(now - last), grid.scrollTop += 1.5 * (now - last);
    last = now;
    gaps.length < 180 ? requestAnimationFrame(frame) : done(gaps);
  });
})"""


def write_pictures(folder, count, rng):
    """One shard, in which the files of each picture overlap. Returns the snapshot's index."""
    rows, each = [], -(-count // PICTURES)
    with (folder / "pictures").open("wb") as shard:
        for _ in range(PICTURES):
            pixels, jpeg = rng.integers(256, size=(30, 40, 3), dtype=np.uint8), io.BytesIO()
            Image.fromarray(pixels).resize((500, 375)).save(jpeg, "JPEG")
            digest = hashlib.md5(jpeg.getvalue())
            for padding in range(each):
                rows.append((digest.hexdigest(), shard.tell(), jpeg.tell() + padding))
                digest.update(b"\0")
            shard.write(jpeg.getvalue() + bytes(each))
    index = pl.DataFrame(rows[:count], ["md5", "offset", "size"], orient="row").sort("md5")
    return index.with_columns(shard=pl.lit("pictures"))


def make_project(root, count):
    (root.parent / "archive").mkdir(parents=True)
    rennet.init(root, root.parent / "archive")
    os.chdir(root)
    project, rng, none = paths.Project(root), np.random.default_rng(0), pl.lit(None, pl.String)
    (project / paths.SNAPSHOT).mkdir(parents=True)
    classes = np.arange(count) % min(FOLDERS, count // 50)
    label = pl.format("kind{}", pl.Series(classes))
    index = write_pictures(project / paths.SNAPSHOT, count, rng)
    index = index.with_columns(path=pl.format("{}/{}.jpg", label, "md5"), label=label)
    project.write(f"{paths.SNAPSHOT}/{INDEX_NAME}", index)
    named, blank = index["path", "label", "md5"], dict.fromkeys(["reason", "detail"], none)
    sizes = {"size": index["size"], "width": 500, "height": 375}
    project.write(paths.FILES, named.with_columns(given=none, user_group=none, **sizes, **blank))

    features = rng.standard_normal((count, WIDTH), np.float32)
    features += rng.standard_normal((FOLDERS, WIDTH), np.float32)[classes] / 2
    features *= SPECTRUM
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    write_features(project, index["md5"], features.astype(np.float16), EncoderWeights())
    nothing = pl.lit(None, pl.List(pl.String))
    scores = {
        "off_topic": rng.random(count) / 2,
        "prompt_odds": 0.0,
        "flags": nothing.fill_null([]),
    }
    verdicts = {"keep": True, "keep_unaided": True, "verdict": pl.lit(None, pl.Boolean)}
    project.write(paths.FILTERED, named.with_columns(**scores, **verdicts, **blank))
    alone = dict.fromkeys(["group", "scene", "group_unaided", "scene_unaided"], "md5")
    project.write(paths.GROUPS, named.with_columns(**alone, overlaps=nothing, copy_fixes=0))
    for stage in ("canonicalize", "split"):
        run_stage(stage)
    project.write(paths.CLEANSE, named.with_columns(doubt=rng.random(count), keep=True))
    (project / paths.AUDIT_TABLES).mkdir()
    (project / paths.AUDIT_TABLES / "leaks.csv").write_text("train_path,fate\n")


def time_page(page, address):
    def report(what, cards, pictures):
        print(f"| {what} | {cards:.0f} ms, and {pictures:.0f} ms with pictures |", flush=True)

    def wait(what, key, selector):
        _, took = clocked(lambda: (page.keyboard.press(key), page.wait_for_selector(selector)))
        print(f"| {what} | {took:.2f} s |", flush=True)

    page.goto(address, wait_until="commit")
    report("the first grid", *page.evaluate(TIMED, ""))
    gaps = np.array(page.evaluate(SCROLL))
    usual, late = np.median(gaps), (gaps > 34).mean()
    print(f"| a frame while scrolling | {usual:.0f} ms, and {late:.0%} take over 34 ms |")
    report("the first search, which loads the encoder", *page.evaluate(TIMED, "a photo"))
    report("later searches", *np.median([page.evaluate(TIMED, text) for text in TEXTS], axis=0))
    wait("the last row", "End", ".tile.cursor img")
    wait("Drop", "d", ".tile :text('will drop')")
    wait("Undo", "u", "#status:has-text('Undone')")
    wait("Junk", "x", ".clusters img")
    wait("Map", "g", "#view-map .counts:has-text('images')")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    os.environ["RENNET_CACHE"] = str(folder / "cache")
    if not folder.exists():
        make_project(folder / "project", int(sys.argv[2]) if sys.argv[2:] else 166_000)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(600_000)
        command = ["rennet", "review", "--no-open"]
        with subprocess.Popen(command, cwd=folder / "project", stdout=subprocess.PIPE) as server:
            try:
                line, start = clocked(server.stdout.readline)
                print(f"| the server is ready | {start:.1f} s |")
                time_page(page, re.search(r"http\S+", line.decode())[0])
            finally:
                server.kill()
