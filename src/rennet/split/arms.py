"""Arms: the training conditions. Each is a table of the same images, with its own targets."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Ints
from rennet.numerics.stable_random import stable_random
from rennet.project.fates import KEPT, SPLITS


def arm_tables(ledger: pl.DataFrame, merge_map: pl.DataFrame, seed: int) -> dict[str, pl.DataFrame]:
    """`md5`, `label`, `fate` and `target` for each kept image, in one order for all arms.

    There are no paths and no dropped files, so a renamed or stray file retrains nothing.
    """
    kept = ledger.filter(KEPT).select("md5", "label", "fate")
    kept = kept.sort("label", "md5", "fate")
    canonical = pl.col("label").replace_strict(merge_map["raw"], merge_map["canonical"])
    merged = kept.with_columns(target=canonical)
    return {
        "raw": kept.with_columns(target="label"),
        "canonical": merged,
        "balanced": merged,  # It differs in its loss alone.
        "capped": _capped(merged, seed),
    }


def _capped(arm: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Leave `unused` the training images that make a class larger than the largest raw class."""
    training = pl.col("fate") == "train"
    lots = pl.Series([stable_random(seed, "capped", md5) for md5 in arm["md5"]])
    arm = arm.with_columns(lot=pl.when(training).then(lots))
    place = pl.col("lot").rank("ordinal").over("target")
    over = place > training.sum().over("label").max()
    return arm.with_columns(fate=pl.when(over).then(pl.lit("unused")).otherwise("fate")).drop("lot")


def removal_arms(canonical: pl.DataFrame, keep: Bools, seed: int) -> dict[str, pl.DataFrame]:
    """`keep` has a flag for each training image of the canonical arm."""
    training = np.flatnonzero(canonical["fate"] == "train")
    flags = {"cleansed": keep, "random_removal": as_many_at_random(canonical[training], keep, seed)}
    return {
        arm: canonical.with_columns(canonical["fate"].clone().scatter(training[~kept], "unused"))
        for arm, kept in flags.items()
    }


def as_many_at_random(training: pl.DataFrame, keep: Bools, seed: int) -> Bools:
    """Keep as many images of each `target` as `keep` does, chosen by lot."""
    if keep.all():
        return keep
    lots = pl.Series(
        [stable_random(seed, "removal", *row) for row in training["md5", "label"].iter_rows()]
    )
    table = training.with_columns(lot=lots, keep=keep)
    drawn = pl.col("lot").rank("ordinal").over("target") <= pl.sum("keep").over("target")
    return table.select(drawn).to_series().to_numpy()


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
        rows = {fate: np.flatnonzero(arm["fate"] == fate) for fate in SPLITS}
        return Task(classes, targets, rows)

    def labels(self, fate: str) -> Ints:
        return self.targets[self.rows[fate]]
