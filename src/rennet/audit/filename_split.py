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
    files = images.select("path", "label").iter_rows()
    drawn = draw_scenes(files, {"val": split.val, "test": split.test}, params.seed)
    images = images.with_columns(fate=pl.col("path").replace_strict(drawn), target="label")
    task = Task.of(images)
    train, test = task.rows["train"], task.rows["test"]

    def in_train(column: str) -> Bools:
        return images[column][test].is_in(images[column][train].to_list()).to_numpy()

    [model] = fit_path(features[train], task.targets[train], len(task.classes), [params.c])
    right = model.probs(features[test]).argmax(axis=1) == task.targets[test]
    twin = in_train("group")
    return {
        "test_images": len(test),
        "identical_twin_share": _mean(in_train("md5")),
        "twin_share": _mean(twin),
        "top1": _mean(right),
        "top1_with_twin": _mean(right[twin]),
        "top1_without_twin": _mean(right[~twin]),
    }


def _mean(outcomes: Bools) -> float | None:
    return float(np.mean(outcomes)) if len(outcomes) else None
