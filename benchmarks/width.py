"""Time each stage, command and Python function: `python benchmarks/width.py FOLDER COUNT [NAME...]`

It takes COUNT images from FOLDER, which has a subfolder per label, and makes a default project of
them. Each row is a new process, run with an empty cache and then again. A stage's cold cache holds
what the stages before it left, as in a first run. NAMEs choose among the commands and functions.

Standard error is a terminal. The last column is the longest time in which nothing was shown on it.
"""

import os
import pty
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import typer
from dvc.repo import Repo
from networkx import dfs_postorder_nodes

import rennet
from comparing import command, some_images
from rennet.cli import app
from timing import empty_cache

PINS = Path("curation/split.csv")
# These run in the project. What one writes to ../out or to the pins is then undone.
COMMANDS = {
    "--help": "",
    "init": "../out/project --archive ../archive",
    "summary": "",
    "explain": "{image}",
    "search": "a person",
    "review": "--no-open",
    "diff": "",
    "predict": "{image}",
    "export": "../out/data",
    "export-model": "../out/model",
    "restore": "../out/archive",
    "upgrade": "",
    "canonicalize": "../archive --out ../out/names.csv",
    "decompose": "--probs ../probs.npy --labels ../labels.npy --map ../map.csv",
    "cache": "",
    "dupes": "../archive --out ../out/copies.csv",
    "dupes --method hash": "../archive --out ../out/copies.csv",
    "leaks": "../train ../test --out ../out/leaks.csv",
    "check": "../archive --out ../out/check.csv",
    "pin": "",
}
FUNCTIONS = {
    "init": "'../out/project', '../archive'",
    "explain": "{image!r}",
    "search": "like={image!r}",
    "diff": "",
    "predict": "'../test'",
    "export": "'../out/data', 'parquet'",
    "export_model": "'../out/model', int8=True",
    "restore": "'../out/archive'",
    "upgrade": "",
    "canonicalize": "'../archive'",
    "decompose": "'../probs.npy', '../labels.npy', '../map.csv'",
    "mcnemar": "40, 60",
    "group_hashes": "*__import__('numpy').load('../hashes.npy')",
    "cache_usage": "",
    "prune_cache": "older_than=30",
    "embed": "sorted(__import__('glob').glob('../test/*/*'))",
    "find_duplicates": "'../archive'",
    "find_leaks": "'../train', '../test'",
    "check": "'../archive'",
    "pin": "",
}


def make_inputs(source, count, scratch):
    """Write the archive, with 16 images a label or more, a split of it, and synthetic arrays."""
    labels = sorted(source.glob("*/"), key=lambda label: -len(list(label.glob("*.jpg"))))
    paths = sorted(p for p in some_images(source) if p.parent in labels[: max(2, count // 16)])
    for number, path in enumerate(random.Random(0).sample(paths, min(count, len(paths)))):
        copy, side = (
            scratch / s / path.parent.name for s in ("archive", "train" if number % 5 else "test")
        )
        copy.mkdir(parents=True, exist_ok=True)
        side.mkdir(parents=True, exist_ok=True)
        os.link(shutil.copyfile(path, copy / path.name), side / path.name)
    rng = np.random.default_rng(0)
    np.save(scratch / "probs.npy", rng.dirichlet(np.ones(100), count))
    np.save(scratch / "labels.npy", rng.integers(100, size=count))
    np.save(scratch / "hashes.npy", rng.integers(2**64, size=(2, count), dtype=np.uint64))
    merges = {"raw": range(100), "canonical": [f"kind {raw // 5}" for raw in range(100)]}
    pl.DataFrame(merges).write_csv(scratch / "map.csv")
    return str(min(scratch.glob("archive/*/*")))


def watch(words):
    """Run a command, or a server until it is ready. Return its seconds, and its longest silence."""
    screen, terminal = pty.openpty()
    Path("../out").mkdir()
    pins = PINS.read_bytes() if PINS.exists() else None
    shown, times = b"", [time.perf_counter()]
    with subprocess.Popen(words, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # Linux raises this once the command has ended.
            while b"Ctrl-C stops" not in shown[-200:] and (text := os.read(screen, 1 << 16)):
                shown += text
                times.append(time.perf_counter())
        if serving := b"Ctrl-C stops" in shown[-200:]:
            process.terminate()
        else:
            process.wait()
        times.append(time.perf_counter())
    os.close(screen)
    leak = "leaks" in words and process.returncode == 1
    assert serving or leak or process.returncode == 0, shown.decode(errors="replace")
    shutil.rmtree("../out")
    if pins is not None:
        PINS.write_bytes(pins)
    return times[-1] - times[0], max(np.diff(times))


def row(name, words):
    (cold, silent), (warm, silent_again) = watch(words), watch(words)
    print(
        f"| {name} | {cold:.1f} s | {warm:.1f} s | {max(silent, silent_again):.1f} s |", flush=True
    )


def time_pipeline():
    with Repo() as repo:
        stages = [stage for stage in dfs_postorder_nodes(repo.index.graph) if stage.cmd]
    for stage in stages:
        row(f"stage `{stage.name}`", shlex.split(stage.cmd))
    command("dvc", "commit", "--force")
    command("git", "add", "--all")
    command("git", "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-m", "A run")
    row("`dvc repro`, with nothing changed", ["dvc", "repro"])


def main(source, count, names):
    assert {name.split()[0] for name in COMMANDS} >= set(typer.main.get_command(app).commands)
    assert set(FUNCTIONS) == set(rennet.__all__) - {"RennetError"}
    print(f"| {count:,} images | cold | warm | longest silence |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        image = make_inputs(source, count, Path(scratch))
        rennet.init(Path(scratch, "project"), Path(scratch, "archive"))
        os.chdir(Path(scratch, "project"))
        with empty_cache():
            time_pipeline()
        runs = [
            (
                name,
                f"`rennet {name}`",
                ["rennet", *name.split(), *(word.format(image=image) for word in rest.split())],
            )
            for name, rest in COMMANDS.items()
        ]
        for name, rest in FUNCTIONS.items():
            script = f"import rennet; rennet.{name}({rest.format(image=image)})"
            runs.append((name, f"`rennet.{name}()`", [sys.executable, "-c", script]))
        for name, title, words in runs:
            if not names or name in names:
                with empty_cache():
                    row(title, words)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]), sys.argv[3:])
