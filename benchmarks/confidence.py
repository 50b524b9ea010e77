"""Measure calibration and `unknown`: `python benchmarks/confidence.py PROJECT OTHER...`.

PROJECT has been run, and each OTHER is a folder of images from another data set, at any depth.

By default it asks the stored cell, as `rennet predict --unknown-from own` does. A test set of 100
images can't show a calibration error below 0.05, so `--folds` fits a probe for each of several test
sets, until every scene has been tested, and pools them. Each has its own val and its own tuning.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from rennet.archive.snapshot import Snapshot
from rennet.numerics.stable_random import stable_random
from rennet.numerics.temperature import calibration_error
from rennet.project.paths import LEDGER, SNAPSHOT, Project, arm_file
from rennet.split.arms import Task
from rennet.training.calibrated_probe import CalibratedProbe
from rennet.training.inference import run_cell
from rennet.training.predicting import check_files
from rennet.training.probe_inputs import ProbeInputs
from rennet.training.serving import Served


def sample_of(folder, count):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    files.sort(key=lambda path: stable_random(0, path.relative_to(folder).as_posix()))
    return check_files(files[:count])[0]


def as_stored(project, served, arm):
    """Yield the confidence, and the test images' probabilities, features and labels."""
    files = Snapshot(project / SNAPSHOT).by_content(arm.filter(fate="test")["md5"])
    rows = {md5: row for row, md5 in enumerate(dict.fromkeys(file.md5 for file in files))}
    outputs = run_cell(served.folder, {file.md5: file for file in files})
    order = [rows[file.md5] for file in files]
    yield served.confidence, *(part[order] for part in outputs), Task.of(arm).labels("test")


def in_folds(project, arm, folds):
    """`as_stored` for each fold of the scenes. The next fold is its val."""
    scenes = project.read(LEDGER).drop_nulls("scene").unique("md5")["md5", "scene"]
    arm = arm.join(scenes, on="md5", maintain_order="left")
    in_order = arm.sort("target", "scene")["scene"].unique(maintain_order=True)
    fold = arm["scene"].replace_strict(in_order, np.arange(len(in_order)) % folds).to_numpy()
    inputs = ProbeInputs.of(project)
    for number in range(folds):
        fates = np.select([fold == number, fold == (number + 1) % folds], ["test", "val"], "train")
        table = arm.with_columns(fate=pl.Series(fates))
        probe = CalibratedProbe.fit(table, inputs, project.params.probe)
        features = inputs.features(table.filter(fate="test")["md5"])
        yield probe.confidence, probe.probs["test"][:], features, Task.of(table).labels("test")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("others", type=Path, nargs="+")
    parser.add_argument("--cell")
    parser.add_argument("--folds", type=int, help="For a probe. 7 gives the default split's sizes.")
    parser.add_argument("--images", type=int, default=200, help="From each other data set.")
    arguments = parser.parse_args()
    project = Project.find(arguments.project)
    served = Served.of(project, arguments.cell, None, "own")
    arm = project.read(arm_file(served.description.get("arm", "raw")))
    folds = arguments.folds
    runs = list(in_folds(project, arm, folds) if folds else as_stored(project, served, arm))

    labels = np.concatenate([labels for *_, labels in runs])
    before = np.vstack([probs for _, probs, _, _ in runs])
    after = np.vstack([confidence.calibrated(probs) for confidence, probs, _, _ in runs])
    print(f"{len(labels):,} test images, top-1 {np.mean(after.argmax(axis=1) == labels):.1%}.")
    errors = (calibration_error(probs, labels) for probs in (before, after))
    print("ECE {:.3f} of the stored probabilities, and {:.3f} of predict's.".format(*errors))
    own = np.concatenate([confidence.unknown(features) for confidence, _, features, _ in runs])
    print(f"Unknown: {own.mean():.1%} of the test images.")
    for folder in arguments.others:
        _, features = run_cell(served.folder, sample_of(folder, arguments.images))
        shares = [confidence.unknown(features).mean() for confidence, *_ in runs]
        print(
            f"Unknown: {np.mean(shares):.1%} of {len(features):,} images of {folder.name}"
            + (f", and {min(shares):.1%} in the worst fold." if folds else ".")
        )


if __name__ == "__main__":
    main()
