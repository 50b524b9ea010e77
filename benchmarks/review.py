"""How fast the review page answers: `python benchmarks/review.py FOLDER`, after `scale.py FOLDER`.

The doubts about labels are synthetic too.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

from rennet.project.paths import CLEANSE, LEDGER, Project
from timing import clocked

KEYS = 30
# From the key to the frame that shows its decision.
PRESS = """() => new Promise(done => {
  const card = document.querySelector(".view:not([hidden]) article[aria-current] .decided");
  const start = performance.now();
  if (!card) return done(null);
  new MutationObserver(() => requestAnimationFrame(() => done(performance.now() - start)))
    .observe(card, { childList: true });
  document.dispatchEvent(new KeyboardEvent("keydown", { key: "y" }));
})"""
DRAWN = """() => {
  const view = document.querySelector(".view:not([hidden])");
  const pictures = [...view?.querySelectorAll("img") ?? []].slice(0, 4);
  return pictures.length ? pictures.every(one => one.naturalWidth) : view?.querySelector(".end h2");
}"""


def add_doubts(project):
    rng = np.random.default_rng(0)
    (project / CLEANSE).unlink()
    train = project.read(LEDGER).filter(fate="train").select("path", "md5", "label")
    doubt = pl.Series(rng.random(len(train)))
    doubts = {
        "canonical": "label",
        "preferred": pl.lit("kind0"),
        "doubt": doubt,
        "keep": doubt < 0.9,
    }
    project.write(CLEANSE, train.with_columns(**doubts))


def time_page(root):
    server = subprocess.Popen(["rennet", "review"], cwd=root, stdout=subprocess.PIPE, text=True)
    line, start = clocked(server.stdout.readline)
    print(f"The server is ready after {start:.1f} s.\n| view | first pictures | key | worst |")
    with server, sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def show(view):
            page.goto(f"{re.search(r'http[^ ]+/', line)[0]}#{view}")
            page.locator(f"#view-{view}").wait_for()
            page.evaluate(f"new Promise(done => setInterval(() => ({DRAWN})() && done(), 5))")

        for view in ("filter", "labels", "copies", "merges"):
            _, first = clocked(show, view)
            delays = [page.wait_for_timeout(300) or page.evaluate(PRESS) for _ in range(KEYS)]
            delays = [delay for delay in delays if delay] or [np.nan]  # The queue may have ended.
            print(f"| {view} | {first:.2f} s | {np.median(delays):.0f} ms | {max(delays):.0f} ms |")
        print(f"| decisions | {clocked(show, 'decisions')[1]:.2f} s | | |")
        server.kill()


if __name__ == "__main__":
    add_doubts(Project(Path(sys.argv[1], "project")))
    time_page(Path(sys.argv[1], "project"))
