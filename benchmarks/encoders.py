"""Accuracy against time, for each choice of the probe's encoders.

`python benchmarks/encoders.py PROJECT...` scores finished projects in six folds of all their
scenes, each fold with a val of its own. An archive with its own test set keeps its split.
`--no-siglip` leaves out the slowest choices.
`python benchmarks/encoders.py --time PROJECT` times each encoder on uncached images.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from rennet.archive.snapshot import Snapshot
from rennet.config import Cleanse, Probe
from rennet.encoders.encoder import frozen_encoder, frozen_features
from rennet.numerics.statistics import share_interval
from rennet.project.fates import KEPT
from rennet.project.paths import FILES, LEDGER, SNAPSHOT, Project
from rennet.split.arms import Task
from rennet.split.balancing import fold_units
from rennet.split.draw import draw_scenes
from rennet.training.probe import tune_probe
from timing import clocked, empty_cache

DINO, SIDE = "vit_small_patch14_dinov2.lvd142m", Cleanse().image_size
ENCODERS = {
    "CLIP": frozen_encoder("ViT-B-32-quickgelu/openai", SIDE),
    "DINOv2": frozen_encoder(DINO, SIDE),
    "DINOv2@224": frozen_encoder(DINO, 224),
    "SigLIP": frozen_encoder("ViT-B-16-SigLIP2/webli", SIDE),
}
# Each choice's encoders, and `probe.blend`.
CHOICES = [
    ("CLIP", False),
    ("CLIP", True),
    ("DINOv2", True),
    ("CLIP DINOv2", False),
    ("CLIP DINOv2", True),
    ("SigLIP", True),
    ("SigLIP DINOv2", True),
    ("SigLIP DINOv2@224", True),
]
FOLDS, TIMED = 6, 48


def embed(name, files):
    return frozen_features(ENCODERS[name], files)[0]


def splits(project, images):
    """Yield a `fate` for each image, once for each fold."""
    if (project.read(FILES)["given"] == "test").any():
        yield images["fate"]
        return
    folds = fold_units(images["scene", "label"], FOLDS, 0)
    for fold in range(FOLDS):
        rest = images.filter(folds != fold)["scene", "label"].iter_rows()
        drawn = draw_scenes(rest, {"val": project.params.split.val}, fold)
        yield images["scene"].replace_strict(drawn, default="test")


def needed(choices):
    return sorted({name for names, _ in choices for name in names.split()})


def accuracies(project, choices):
    """Yield each choice's top-1 and its interval, as text."""
    images = project.read(LEDGER).filter(KEPT).with_columns(target="label")
    files = Snapshot(project / SNAPSHOT).by_md5(images["md5"])
    rows = images["md5"].replace_strict(list(files), range(len(files))).to_numpy()
    encoded = {name: embed(name, files)[rows] for name in needed(choices)}
    tasks = [Task.of(images.with_columns(fate=fates)) for fates in splits(project, images)]
    tested = np.concatenate([task.rows["test"] for task in tasks])
    scenes = images["scene"].rank("dense").to_numpy()[tested]
    for names, blend in choices:
        parts = [encoded[name] for name in names.split()]
        features, widths, right = np.hstack(parts), [part.shape[1] for part in parts], []
        for task in tasks:
            model, _ = tune_probe(features, widths, task, Probe(blend=blend))
            guesses = model.logits(features[task.rows["test"]]).argmax(axis=1)
            right += list(guesses == task.labels("test"))
        low, high = share_interval(np.array(right), np.unique(scenes, return_inverse=True)[1])
        yield f"{100 * np.mean(right):.1f} ({100 * low:.0f} to {100 * high:.0f})"


def rates(project):
    """Images a second, from the difference between two runs, which leaves out loading."""
    md5s = project.read(LEDGER).filter(KEPT)["md5"].unique().sort()
    for name in ENCODERS:
        with empty_cache():
            batches = md5s[:16], md5s[16:32], md5s[32 : 48 + 2 * TIMED]
            times = [
                clocked(embed, name, Snapshot(project / SNAPSHOT).by_md5(b))[1] for b in batches
            ]
        print(f"{name}: {2 * TIMED / (times[2] - times[1]):.1f} images a second", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--time":
        rates(Project(Path(sys.argv[2])))
    else:
        paths = [Path(word) for word in sys.argv[1:] if word != "--no-siglip"]
        choices = [c for c in CHOICES if "--no-siglip" not in sys.argv or "SigLIP" not in c[0]]
        table = {"encoders": [names for names, _ in choices], "blend": [b for _, b in choices]}
        table |= {path.name: list(accuracies(Project(path), choices)) for path in paths}
        with pl.Config(tbl_formatting="MARKDOWN", tbl_width_chars=200, tbl_cols=-1):
            print(pl.DataFrame(table))
