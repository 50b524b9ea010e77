"""Time a default `dvc repro`: `python benchmarks/peer_pipeline.py FOLDER [ROW...]`.

FOLDER has a subfolder per label. The first run has an empty cache. The rows, by default all, are:
`plain`, that run beside a plain script of the same work; `decision`, a rerun after each of three
review decisions; and `growth`, a rerun after the archive has grown by 1%.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

import rennet
from comparing import command, report
from rennet.project.paths import LABEL_FIXES, LEDGER, Project
from timing import clocked, empty_cache


def repro(project):
    """Its seconds. Each stage's go to standard error."""
    marks = [("dvc", time.perf_counter())]
    with subprocess.Popen(["dvc", "repro"], cwd=project, stdout=subprocess.PIPE, text=True) as dvc:
        marks += [(s.split("'")[1], time.perf_counter()) for s in dvc.stdout if "Running st" in s]
    assert dvc.returncode == 0
    ends = [at for _, at in marks[1:]] + [time.perf_counter()]
    spans = (f"{name} {end - at:.1f}" for (name, at), end in zip(marks, ends, strict=True))
    print(", ".join(spans), file=sys.stderr, flush=True)
    return ends[-1] - marks[0][1]


def beside_plain_script(project, archive, first):
    script = Path(__file__).with_name("plain_script.py")
    printed, theirs = clocked(command, sys.executable, script, archive)
    plain, ours = json.loads(printed.splitlines()[-1]), project.read_metrics("summary")
    agreement = (
        f"top-1 {ours['top1']:.1%} against {plain['raw']:.1%}, on different splits; "
        f"cross-validated {ours['cv_top1']:.1%} against {plain['cv_raw']:.1%}"
    )
    work = f"`dvc repro`, {len(project.read(LEDGER)):,} files"
    report(work, first, {"a plain script": theirs}, agreement)


def after_decisions(project, first):
    """Each decision is about a training image, so models are fitted again."""
    images = project.read(LEDGER).filter(fate="train").sort("md5")
    other = images.filter(pl.col("label") != images["label"][0])["label"][0]
    fixes = pl.DataFrame(
        {"path": images["path"][:3], "right": ["no", "no", "yes"], "new_label": [other, None, None]}
    )
    for count, decision in enumerate(["relabelling", "dropping", "confirming"], start=1):
        fixes[:count].write_csv(project / LABEL_FIXES)
        work = f"`dvc repro` after {decision} one image"
        report(work, repro(project.root), {"the first run": first}, "")


def pipeline(folder, rows=("plain", "decision", "growth")):
    paths = sorted(path.relative_to(folder) for path in folder.glob("*/*") if path.is_file())
    later = paths[::101] if "growth" in rows else []

    def add(some):
        for path in some:
            (archive / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / path, archive / path)

    with tempfile.TemporaryDirectory() as scratch, empty_cache():
        archive, project = Path(scratch, "archive"), Project(Path(scratch, "project"))
        add(set(paths) - set(later))
        rennet.init(project.root, archive)
        first = repro(project.root)
        if "plain" in rows:
            beside_plain_script(project, archive, first)
        if "decision" in rows:
            after_decisions(project, first)
        if later:
            add(later)
            work = "`dvc repro` after 1% more images"
            report(work, repro(project.root), {"the first run": first}, "")


if __name__ == "__main__":
    print("| work | Rennet | beside | speed-up | agreement |\n|---|---|---|---|---|")
    pipeline(Path(sys.argv[1]).resolve(), *filter(None, [sys.argv[2:]]))
