"""The whole of `dvc repro` beside a plain script, and again after the archive grows by 1%."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rennet
from comparing import command, report, set_params
from rennet.project.paths import Project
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


def pipeline(folder):
    paths = sorted(path.relative_to(folder) for path in folder.glob("*/*") if path.is_file())
    with tempfile.TemporaryDirectory() as scratch:
        archive, runs = Path(scratch, "archive"), {}
        for method in ("hash", "verified"):
            shutil.copytree(folder, archive, dirs_exist_ok=True)
            for path in paths[::101]:
                (archive / path).unlink()
            rennet.init(root := Path(scratch, method), archive)
            # The plain script does not cleanse.
            set_params(root, group={"method": method}, probe={"arms": ["raw", "canonical"]})
            with empty_cache():
                first, project = repro(root), Project(root)
                found = project.read_metrics("group")["groups"], project.read_metrics("summary")
                runs[method] = first, found
                if method == "verified":
                    script = Path(__file__).with_name("plain_script.py")
                    printed, theirs = clocked(command, sys.executable, script, archive)
                for path in paths[::101]:
                    shutil.copyfile(folder / path, archive / path)
                again = repro(root)
            report(f"`dvc repro` with `{method}`, 1% more", again, {"the first run": first}, "")
    plain = json.loads(printed)
    for method, (ours, (groups, summary)) in runs.items():
        check = f"{groups:,} groups against {plain['groups']:,.0f}; "
        check += f"top-1 {summary['top1']:.1%} against {plain['raw']:.1%}"
        report(f"`dvc repro` with `{method}`", ours, {"plain script": theirs}, check)
