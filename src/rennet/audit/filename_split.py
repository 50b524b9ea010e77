"""What a split by filename would have leaked, and the accuracy that it would have claimed."""

from typing import Any

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Floats
from rennet.config import Audit, Split
from rennet.numerics.logistic import fit_path
from rennet.split.arms import Task
from rennet.split.draw import draw_scenes


def audit_filename_split(
    images: pl.DataFrame, features: Floats, split: Split, params: Audit
) -> dict[str, Any]:
    """Split the files at random with no regard for copies, and score a probe on that test set.

    `images` has the `path`, `label`, `md5` and `group` of each row of `features`. A test file has a
    twin if a training file is in its group.
    """
    images = redrawn(images, "path", split, params.seed)
    train, test = (images.filter(fate=fate) for fate in ("train", "test"))

    def in_train(column: str) -> Bools:
        return test[column].is_in(train[column].implode()).to_numpy()

    right = probe_hits(images, features, params.c)
    twin = in_train("group")
    return {
        "test_images": len(test),
        "identical_twin_share": _mean(in_train("md5")),
        "twin_share": _mean(twin),
        "top1": _mean(right),
        "top1_with_twin": _mean(right[twin]),
        "top1_without_twin": _mean(right[~twin]),
    }


def redrawn(images: pl.DataFrame, by: str, split: Split, seed: int) -> pl.DataFrame:
    """Draw each image's `fate` again, keeping together only those that share the column `by`."""
    pairs = images.select(by, "label").iter_rows()
    drawn = draw_scenes(pairs, {"val": split.val, "test": split.test}, seed)
    return images.with_columns(fate=pl.col(by).replace_strict(drawn))


def probe_hits(images: pl.DataFrame, features: Floats, c: float) -> Bools:
    """Fit a probe to the raw labels of train, and say which test images it gets right."""
    task = Task.of(images.with_columns(target="label"))
    train, test = task.rows["train"], task.rows["test"]
    [model] = fit_path(features[train], task.targets[train], len(task.classes), [c])
    return np.asarray(model.predict(features[test]) == task.targets[test])


def _mean(outcomes: Bools) -> float | None:
    return float(np.mean(outcomes)) if len(outcomes) else None
