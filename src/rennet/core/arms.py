"""Arms: the training conditions. Each is a table of the same images, with its own targets."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Ints


def arm_tables(ledger: pl.DataFrame, merge_map: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """`md5`, `label`, `fate` and `target` for each kept image, in one order for all arms.

    There are no paths and no dropped files, so a renamed or stray file retrains nothing.
    """
    kept = ledger.filter(pl.col("fate") != "dropped").select("md5", "label", "fate")
    kept = kept.sort("label", "md5")
    canonical = pl.col("label").replace_strict(merge_map["raw"], merge_map["canonical"])
    return {
        "raw": kept.with_columns(target="label"),
        "canonical": kept.with_columns(target=canonical),
    }


@dataclass(frozen=True)
class Task:
    """An arm as arrays: each row's class in `targets`, and the `rows` of train, val and test.

    Classes are in order of their first label, so a map that merges nothing trains the same model.
    """

    classes: list[str]
    targets: Ints
    rows: Mapping[str, Ints]

    @staticmethod
    def of(arm: pl.DataFrame) -> "Task":
        classes = arm["target"].unique(maintain_order=True).to_list()
        targets = arm["target"].cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.int64)
        rows = {fate: np.flatnonzero(arm["fate"] == fate) for fate in ("train", "val", "test")}
        return Task(classes, targets, rows)
