"""Is fine-tuning better than a probe? `python benchmarks/fine_tuning.py FOLDER BACKBONE [SEEDS]`

FOLDER has one subfolder per class. Each seed splits every class 50/15/35, so that test is large
enough to tell the recipes apart. Copies are not removed, which flatters all of them alike.
"""

import sys
from pathlib import Path

import numpy as np

from rennet.config import Train
from rennet.project.checked_files import LocalFile
from rennet.training.finetune import fine_tune

PAPER = {"fit_head_first": False, "layer_decay": 1.0, "keep_best_epoch": False}
PAPER |= {"epochs": 25, "batch_size": 64, "learning_rate": 3e-4}
RECIPES = {"the paper's recipe": PAPER, "frozen probe": {"epochs": 0}, "default": {}}


def split(targets, seed):
    rng, place = np.random.default_rng(seed), np.empty(len(targets))
    for target in np.unique(targets):
        rows = np.flatnonzero(targets == target)
        place[rows] = (rng.permutation(len(rows)) + rng.random()) / len(rows)
    fates = np.digitize(place, [0.5, 0.65])
    return {fate: np.flatnonzero(fates == i) for i, fate in enumerate(("train", "val", "test"))}


def measure(folder, backbone, seed, changes):
    """Train with these `changes` to the default params. Returns the model and its test top-1."""
    paths = sorted(folder.glob("*/*"))
    names, targets = np.unique([path.parent.name for path in paths], return_inverse=True)
    pictures, rows = [LocalFile.at(path) for path in paths], split(targets, seed)
    params = Train().model_copy(update=changes)
    model = fine_tune(pictures, targets, rows, len(names), backbone, seed, params)
    return model, float(np.mean(model.test_probs.argmax(axis=1) == targets[rows["test"]]))


if __name__ == "__main__":
    folder, backbone, seeds = Path(sys.argv[1]), sys.argv[2], int((sys.argv[3:] or [2])[0])
    for name, changes in RECIPES.items():
        top1 = [measure(folder, backbone, seed, changes)[1] for seed in range(1, seeds + 1)]
        print(f"{name}: {np.mean(top1):.1%}", flush=True)
