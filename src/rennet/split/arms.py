"""Build the arms, which are the training conditions that Rennet compares.

Every arm is a table of the same images. Arms differ in each image's `target` class, and in which
training images are left `unused`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Ints
from rennet.numerics.stable_random import stable_random
from rennet.project.fates import KEPT, SPLITS


def arm_tables(ledger: pl.DataFrame, merge_map: pl.DataFrame, seed: int) -> dict[str, pl.DataFrame]:
    """Each arm's table by name: `md5`, `label`, `fate` and `target`, in one order for all.

    The tables hold no paths and no dropped files, so that a renamed or stray file retrains nothing.
    """
    kept = ledger.filter(KEPT).select("md5", "label", "fate")
    kept = kept.sort("label", "md5", "fate")
    canonical = pl.col("label").replace_strict(merge_map["raw"], merge_map["canonical"])
    merged = kept.with_columns(target=canonical)
    return {
        "raw": kept.with_columns(target="label"),
        "canonical": merged,
        "balanced": merged,  # It differs in its loss alone.
        "capped": capped_arm(merged, seed),
    }


def capped_arm(arm: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Mark random training images `unused`, until no class is larger than the largest raw class."""
    training = pl.col("fate") == "train"
    random_keys = pl.Series([stable_random(seed, "capped", md5) for md5 in arm["md5"]])
    arm = arm.with_columns(random_key=pl.when(training).then(random_keys))
    rank = pl.col("random_key").rank("ordinal").over("target")
    over_cap = rank > training.sum().over("label").max()
    fate = pl.when(over_cap).then(pl.lit("unused")).otherwise("fate")
    return arm.with_columns(fate=fate).drop("random_key")


def removal_arms(canonical: pl.DataFrame, keep: Bools, seed: int) -> dict[str, pl.DataFrame]:
    """Build the `cleansed` arm, and its control, which removes as many images at random.

    `keep` says for each training image of the `canonical` arm whether cleansing keeps it.
    """
    training = np.flatnonzero(canonical["fate"] == "train")
    flags = {
        "cleansed": keep,
        "random_removal": RandomRemoval(canonical[training], seed).like(keep),
    }
    return {
        arm: canonical.with_columns(canonical["fate"].clone().scatter(training[~kept], "unused"))
        for arm, kept in flags.items()
    }


@dataclass(frozen=True)
class RandomRemoval:
    """Random samples of the `training` images. A smaller one is part of a larger one."""

    training: pl.DataFrame
    seed: int

    def like(self, keep: Bools) -> Bools:
        """The sample with as many images of each `target` as `keep` has."""
        if keep.all():
            return keep
        drawn = pl.col("rank") <= pl.sum("keep").over("target")
        return self._ranks.with_columns(keep=keep).select(drawn).to_series().to_numpy()

    @cached_property
    def _ranks(self) -> pl.DataFrame:
        rows = self.training["md5", "label"].iter_rows()
        keys = pl.Series([stable_random(self.seed, "removal", *row) for row in rows])
        table = self.training.select("target", key=keys)
        return table.select("target", rank=pl.col("key").rank("ordinal").over("target"))


def images_before_cleansing(arm: pl.DataFrame) -> int:
    """How many images an epoch of a cleansing arm shows, so that only its data differs."""
    return int(arm["fate"].is_in(["train", "unused"]).sum())


def same_training(arm: pl.DataFrame, other: pl.DataFrame) -> bool:
    return arm.filter(fate="train").equals(other.filter(fate="train"))


@dataclass(frozen=True)
class Change:
    """The numbers of training images `before` and `after` a step, and what it did to them."""

    before: int
    after: int
    removed: int
    added: int
    relabelled: int

    @property
    def any(self) -> bool:
        return bool(self.removed or self.added or self.relabelled)


def count_changes(before: pl.DataFrame, after: pl.DataFrame) -> Change:
    """Compare two arms' training images. Identical files each count."""
    old, new = (arm.filter(fate="train")["md5", "target"] for arm in (before, after))
    both = pl.concat([old.with_columns(net=-1), new.with_columns(net=1)])
    net = pl.col("net")
    by_picture = (
        both.group_by("md5", "target")
        .agg(net.sum())
        .group_by("md5")
        .agg(lost=(-net).clip(0).sum(), gained=net.clip(0).sum())
    )
    moved = by_picture.select(pl.min_horizontal("lost", "gained").sum()).item()
    lost, gained = (int(by_picture[column].sum()) for column in ("lost", "gained"))
    return Change(len(old), len(new), lost - moved, gained - moved, moved)


@dataclass(frozen=True)
class Task:
    """An arm as arrays: each row's class number in `targets`, and the `rows` of each split.

    Classes are numbered in the order of their first raw label, so that a merge map that merges
    nothing trains the same model as the raw arm.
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
