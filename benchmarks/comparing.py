"""Helpers for the benchmarks that compare Rennet with other tools."""

import random
import subprocess

from rennet.config import read_yaml
from rennet.images.reading import UnreadableImageError, read_image
from rennet.project.formats import dump_yaml
from timing import timed


def report(work, ours, peers, check):
    theirs = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in peers.items())
    speed_up = min(peers.values()) / ours
    print(f"| {work} | {ours:.2f} s | {theirs} | {speed_up:.1f}× | {check} |", flush=True)


def some_images(folder, count=None):
    paths = sorted(path for path in folder.glob("*/*") if path.is_file())
    random.Random(0).shuffle(paths)
    readable = []
    for path in paths:
        try:
            read_image(path.read_bytes(), at_least=8)
        except UnreadableImageError:
            continue
        readable.append(path)
        if len(readable) == count:
            break
    return readable


def set_params(root, **sections):
    params = read_yaml(root / "params.yaml")
    for section, values in sections.items():
        params[section].update(values)
    (root / "params.yaml").write_bytes(dump_yaml(params))


def command(*words, cwd=None):
    done = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def best_of(runs, *words):
    return min(timed(command, *words)[1] for _ in range(runs))
