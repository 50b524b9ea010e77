"""Each stage's CPU time and peak memory: `python benchmarks/scale.py FOLDER [COUNT]`

It makes a synthetic archive and a project in FOLDER, and runs every stage of the default pipeline.
The encoders' features are synthetic and already cached, so no time is a network's. All else is
real. If FOLDER has the project already, it is brought up to this code, and used again.
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import psutil
from dvc.repo import Repo

from comparing import command, set_params
from generated import FOLDERS, cache_features, make_project

# The stages that would run an encoder, on images or on prompts.
EMBEDDING = ("embed", "embed_more", "off_topic", "cleanse", "zero_shot", "cross_validate", "truth")
SECONDS_BETWEEN_LOOKS = 0.1


def cost(words):
    """Run a command, and return the CPU seconds and peak bytes of it and all of its processes.

    Memory is the larger of the process's own exact peak, and the sampled sum over all processes.
    """
    process = psutil.Popen(words, stdout=sys.stderr)
    seconds, peak = {}, 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        memory = 0
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                seconds[member.pid] = sum(member.cpu_times()[:2])
                memory += member.memory_info().rss
        peak = max(peak, memory)
        time.sleep(SECONDS_BETWEEN_LOOKS)
    _, status, usage = ended
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), words)
    # `usage` leaves out the helpers that nothing waited for.
    total = max(usage.ru_utime + usage.ru_stime, sum(seconds.values()))
    return total, max(peak, usage.ru_maxrss * 1024)


def apart(work, *arguments):
    """Run it in another process, since a stage's peak would start from this one's."""
    process = get_context("spawn").Process(target=work, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == 0


def measure(name, words):
    if name in EMBEDDING:
        apart(cache_features, name)
    seconds, peak = cost([sys.executable, *words[1:]])
    print(f"| `{name}` | {seconds:.1f} s | {peak / 1e9:.2f} GB |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=166_000)
    parser.add_argument("--classes", type=int, default=FOLDERS)
    parser.add_argument("--method", default="verified", help="group.method")
    parser.add_argument("--first", default="survey", help="the stage to resume from")
    parser.add_argument("--last", default="headline", help="the stage to stop after")
    options = parser.parse_args()

    root = options.folder.resolve() / "project"
    os.environ["RENNET_CACHE"] = str(root.parent / "cache")
    if root.exists():
        command("rennet", "upgrade", cwd=root)
    else:
        apart(make_project, root, options.count, options.classes)
    os.chdir(root)
    set_params(root, group={"method": options.method})

    with Repo() as repo:
        stages = {stage.addressing: shlex.split(stage.cmd) for stage in repo.index.stages}
    names = list(stages)
    print("| stage | CPU time | peak memory |\n|---|---|---|")
    for name in names[names.index(options.first) : names.index(options.last) + 1]:
        measure(name, stages[name])
    if options.last == "headline":
        print(f"The report has {Path('data/report.html').stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
