"""The review page at the paper's size: `python benchmarks/review.py [COUNT]`

The archive is synthetic: small JPEGs in 1,824 folders, with synthetic features in place of CLIP's.
Every other stage that they need is the real one.
"""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from playwright.sync_api import sync_playwright

import rennet
from rennet.stages import run_stage
from rennet.store.features import features_table
from rennet.store.project import CLEANSE, FEATURES, FILES, LEDGER, Project
from rennet.store.tables import write_table
from timing import clocked, empty_cache

FOLDERS, KEYS = 1824, 30
# From the key to the frame that shows its decision.
PRESS = """() => new Promise(done => {
  const start = performance.now(), card = document.querySelector("article[aria-current] .decided");
  new MutationObserver(() => requestAnimationFrame(() => done(performance.now() - start)))
    .observe(card, { childList: true });
  document.dispatchEvent(new KeyboardEvent("keydown", { key: "y" }));
})"""
DRAWN = "document.images.length > 3 && [...document.images].slice(0, 4).every(i => i.naturalWidth)"


def make_project(root, count):
    rng = np.random.default_rng(0)
    with zipfile.ZipFile(root.parent / "archive.zip", "w") as archive:
        for number in range(count):
            if number % 20 != 1:  # Otherwise a copy of the last.
                image = Image.fromarray(rng.integers(256, size=(8, 9, 3), dtype=np.uint8))
            buffer, folder = io.BytesIO(), number // 2 % FOLDERS
            image.resize((64, 64)).save(buffer, "JPEG", quality=90 - number % 2)
            archive.writestr(
                f"{'aged ' * (folder % 2)}kind{folder // 2}/{number}.jpg", buffer.getvalue()
            )
    rennet.init(root, root.parent / "archive.zip")
    params = root / "params.yaml"
    params.write_text(params.read_text().replace("method: verified", "method: hash"))
    os.chdir(root)
    project = Project(root)
    for stage in (
        "survey",
        "ingest",
        "fingerprint",
        "embed",
        "filter",
        "group",
        "canonicalize",
        "split",
    ):
        if stage == "embed":
            md5s = project.read(FILES)["md5"].unique().sort()
            features = rng.standard_normal((len(md5s), 512), np.float32).astype(np.float16)
            project.write(FEATURES, features_table(md5s, features))
        else:
            print(f"{stage}: {clocked(run_stage, stage)[1]:.1f} s", flush=True)
    train = project.read(LEDGER).filter(fate="train").select("path", "md5", "label")
    doubt = pl.Series(rng.random(len(train)))
    verdicts = {
        "canonical": "label",
        "preferred": pl.lit("kind0"),
        "doubt": doubt,
        "keep": doubt < 0.9,
    }
    project.write(CLEANSE, train.with_columns(**verdicts))
    nothing = pl.DataFrame(schema=["raw", "canonical", "train_path", "fate"])
    for name in ("merge_suggestions", "leaks"):
        write_table(root / f"data/audit_tables/{name}.csv", nothing)


def time_page(root):
    server = subprocess.Popen(["rennet", "review"], cwd=root, stdout=subprocess.PIPE, text=True)
    line, start = clocked(server.stdout.readline)
    print(f"The server is ready after {start:.1f} s.\n| gallery | first pictures | key | worst |")
    with server, sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def show(key):
            page.keyboard.press(key) if key != "1" else page.goto(re.search(r"http\S+", line)[0])
            page.locator(f"nav button:nth-child({key})[aria-current=true]").wait_for()
            page.evaluate(f"new Promise(done => setInterval(() => {DRAWN} && done(), 5))")

        for key, name in enumerate(("filter", "labels", "copies", "merges"), start=1):
            _, first = clocked(show, str(key))
            delays = [page.wait_for_timeout(300) or page.evaluate(PRESS) for _ in range(KEYS)]
            print(f"| {name} | {first:.2f} s | {np.median(delays):.0f} ms | {max(delays):.0f} ms |")
        server.kill()


if __name__ == "__main__":
    with empty_cache(), tempfile.TemporaryDirectory() as scratch:
        make_project(Path(scratch, "project"), int(sys.argv[1]) if sys.argv[1:] else 166_000)
        time_page(Path(scratch, "project"))
