"""Time `rennet predict` and the exported model: `python benchmarks/predicting.py PROJECT FOLDER`.

PROJECT has been run, and FOLDER has a subfolder per label. Each command gets one image and then
`--images`, in a new process with an empty cache, so the times include starting and decoding.
"""

import argparse
import csv
import io
import sys
import tempfile
from functools import partial
from pathlib import Path

from comparing import command, some_images
from timing import timed


def rennets_labels(project, options, paths):
    words = "rennet", "predict", *options, "--top", 1, "--format", "csv", *paths
    rows = csv.DictReader(io.StringIO(command(*words, cwd=project)))
    return [row["label"].removeprefix("'") for row in rows]


def exported_labels(folder, paths):
    printed = command(sys.executable, folder / "predict.py", *paths)
    return [line.split("\t")[1].removeprefix("'") for line in printed.splitlines()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--cell")
    parser.add_argument("--model", type=Path, action="append", help="An export to time as it is.")
    arguments = parser.parse_args()
    paths = some_images(arguments.folder.resolve(), arguments.images)
    options = ["--cell", arguments.cell] if arguments.cell else []

    with tempfile.TemporaryDirectory() as scratch:
        models = arguments.model or [Path(scratch, "float32")]
        if not arguments.model:
            export = partial(command, "rennet", "export-model", *options, cwd=arguments.project)
            print(f"`rennet export-model` took {timed(export, models[0])[1]:.0f} s.\n")
        runs = {"`rennet predict`": partial(rennets_labels, arguments.project, options)}
        for folder in models:
            megabytes = (folder / "model.onnx").stat().st_size / 1e6
            runs[f"predict.py, {megabytes:.0f} MB"] = partial(exported_labels, folder)
        print(f"| command | 1 image | {len(paths):,} images | same label |\n|---|---|---|---|")
        first = None
        for name, run in runs.items():
            (_, one), (labels, many) = timed(run, paths[:1]), timed(run, paths)
            first = first or labels
            same = sum(a == b for a, b in zip(first, labels, strict=True)) / len(paths)
            print(f"| {name} | {one:.1f} s | {many:.1f} s | {same:.1%} |", flush=True)


if __name__ == "__main__":
    main()
