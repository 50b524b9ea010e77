"""Each stage's time and memory: `python benchmarks/scale.py FOLDER [COUNT [METHOD [LAST]]]`

It makes a synthetic archive and a project in FOLDER, which must be new. `embed` finds synthetic
features in the cache, so its time leaves out the network. All else is real. METHOD is
`group.method`, and LAST a stage to stop after.
"""

import os
import subprocess
import sys
from multiprocessing import get_context
from pathlib import Path

from comparing import command
from generated import cache_features, make_project
from timing import clocked

STAGES = (
    "survey, decisions, ingest, fingerprint, embed, embed_more, off_topic, filter, group, "
    "canonicalize, split, cleanse, zero_shot, probe raw, probe canonical, probe cleansed, "
    "baselines, cross_validate, audit, evaluate, truth, report, headline"
)


def cost(stage):
    process = subprocess.Popen([sys.executable, "src/stage.py", *stage.split()], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    os.environ["RENNET_CACHE"] = str(folder / "cache")
    make_project(folder / "project", int(sys.argv[2]) if sys.argv[2:] else 166_000, *sys.argv[3:4])
    print("| stage | CPU time | peak memory |\n|---|---|---|")
    for stage in STAGES.split(", "):
        if stage == "embed":
            with get_context("spawn").Pool(1) as apart:
                apart.apply(cache_features)
        seconds, peak = cost(stage)
        print(f"| `{stage}` | {seconds:.1f} s | {peak:.2f} GB |", flush=True)
        if [stage] == sys.argv[4:]:
            sys.exit()
    command("dvc", "commit", "--force")
    idle = min(clocked(command, "dvc", "repro")[1] for _ in range(3))
    print(f"With nothing changed, `dvc repro` takes {idle:.1f} s.")
    print(f"The report has {Path('data/report.html').stat().st_size / 1e6:.1f} MB.")
