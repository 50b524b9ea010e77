"""List what a data set lacks: dropped and untested classes, and images lost since the last run."""

import polars as pl

from rennet.archive.inventory import UNLABELLED, UNREADABLE
from rennet.project.fates import KEPT
from rennet.split.units import UNIT, with_units

# The reasons given for a lost image when the present ledger has none for it.
GONE, CHANGED = "not_in_archive", "file_changed"


def departed_images(before: pl.DataFrame, now: pl.DataFrame) -> pl.DataFrame:
    """The images that the ledger `before` kept, and of which `now` keeps no copy.

    The columns are `path`, `label`, `md5`, the split that it `was` in, and the `reason`.
    """
    stays = now.drop_nulls("group").filter(KEPT.any().over("group"))
    left = before.filter(KEPT).join(stays, on="md5", how="anti")
    by_content = now.drop_nulls("md5").sort("path").unique("md5", keep="first")
    by_path = now.select("path", at_path=pl.when(KEPT).then(pl.lit(CHANGED)).otherwise("reason"))
    return (
        left.select("path", "label", "md5", was="fate")
        .join(by_path, on="path", how="left")
        .join(by_content.select("md5", elsewhere="reason"), on="md5", how="left")
        .with_columns(reason=pl.coalesce("at_path", "elsewhere", pl.lit(GONE)))
        .drop("at_path", "elsewhere")
        .sort("path")
    )


def dropped_classes(ledger: pl.DataFrame) -> pl.DataFrame:
    """Each `label` of which no image is kept, with a `reason`.

    That is `small_class` if any of its images has it, and otherwise their commonest reason. A
    folder whose images are all unreadable has no label, so it is listed by its path.
    """
    folder = pl.col("path").str.extract(r"(?s)^(.+)/")
    folder = pl.when(pl.col("label").is_null().all().over(folder)).then(folder)
    named = ledger.with_columns(label=pl.coalesce("label", folder)).drop_nulls("label")
    images = named.filter(
        UNREADABLE, ~pl.col("reason").is_in(UNLABELLED), ~KEPT.any().over("label")
    )
    counts = images.group_by("label", "reason").len()
    is_small = pl.col("reason") == "small_class"
    ranked = counts.sort("label", ~is_small, -pl.col("len").cast(pl.Int64), "reason")
    return ranked.unique("label", keep="first", maintain_order=True).drop("len")


def classes_without(ledger: pl.DataFrame, split: str) -> pl.DataFrame:
    """Each kept `label` that has no image in `split`, with its counts of `scenes` and `units`."""
    lacking = with_units(ledger).filter(KEPT, ~(pl.col("fate") == split).any().over("label"))
    counts = lacking.group_by("label").agg(scenes=pl.n_unique("scene"), units=UNIT.n_unique())
    return counts.sort("label")
