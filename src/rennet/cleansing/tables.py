"""The tables that go into and come out of cleansing. This module is quick to import."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from rennet.cleansing.look_alikes import LOOK_ALIKE_PAIRS
from rennet.split.label_fixes import FIXED_REASONS
from rennet.split.units import with_units

DOUBTS_OF_VAL = pl.Schema(
    dict.fromkeys(["path", "md5", "label", "canonical"], pl.String)
    | {"doubt": pl.Float64, "preferred": pl.String}
)


def train_and_val_images(arm: pl.DataFrame, ledger: pl.DataFrame) -> pl.DataFrame:
    """Drop the arm's test rows, and add each image's `path`, `scene`, `unit` and `trusted`.

    Pinned identical files can share an MD5, a label and a fate. Those are matched up in order.
    """
    keys = ["md5", "label", "fate"]
    twin = pl.int_range(pl.len()).over(keys).alias("twin")
    files = with_units(ledger).select(
        *keys, "path", "scene", "unit", twin, trusted=pl.col("reason").is_in(FIXED_REASONS)
    )
    images = arm.filter(pl.col("fate") != "test").with_columns(twin)
    return images.join(files, on=[*keys, "twin"], maintain_order="left").drop("twin")


def with_scenes_without_test(
    images: pl.DataFrame, ledger: pl.DataFrame, links: pl.DataFrame
) -> pl.DataFrame:
    """Recompute each image's `scene` as if there were no test images.

    A scene in the ledger can be named after a test image, or be connected only through one. Either
    would let the test set influence the folds.
    """
    from rennet.copies.groups import name_groups  # It imports Numba, which is slow.

    outside_test = ledger.filter(~(pl.col("fate") == "test").any().over("group"))
    md5s = pl.concat([outside_test.drop_nulls("group")["md5"], images["md5"]]).unique()
    links = links.filter(pl.all_horizontal(pl.col("a", "b").is_in(md5s.implode())))
    scenes = name_groups(md5s.to_frame(), links)
    return images.with_columns(scene=images["md5"].replace_strict(scenes["md5"], scenes["scene"]))


@dataclass(frozen=True)
class Outcome:
    """What the stage writes. `table` has a row per training image, with its `doubt` and `keep`.

    `details` are the metrics that only a real run has, and are None if cleansing was skipped.
    `obstacle` says why it was skipped, if an arm needed it.
    """

    table: pl.DataFrame
    val_doubts: pl.DataFrame
    look_alikes: pl.DataFrame
    details: dict[str, Any] | None
    obstacle: str | None = None

    @staticmethod
    def skipped(images: pl.DataFrame, obstacle: str | None = None) -> "Outcome":
        """Keep every training image, with no doubt computed."""
        table = images.filter(fate="train").select(
            "path", "md5", "label", doubt=pl.lit(None, pl.Float64), keep=True
        )
        return Outcome(table, DOUBTS_OF_VAL.to_frame(), LOOK_ALIKE_PAIRS.to_frame(), None, obstacle)

    def metrics(self) -> dict[str, Any]:
        counts = {"images": len(self.table), "removed": int((~self.table["keep"]).sum())}
        obstacle = {"obstacle": self.obstacle} if self.obstacle else {}
        return {"ran": self.details is not None} | counts | obstacle | (self.details or {})
