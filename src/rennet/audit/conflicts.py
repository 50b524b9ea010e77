"""Photographs that sit under several labels, and the merges that they suggest."""

import polars as pl

# One shared photograph is the usual noise of a scrape.
LEAST_SHARED = 2


def conflicting_images(images: pl.DataFrame) -> pl.DataFrame:
    """Each file of a group that spans labels. `images` also has their `canonical` and `fate`."""
    counted = images.with_columns(labels=pl.col("label").n_unique().over("group"))
    spanning = counted.filter(pl.col("labels") > 1).sort(
        "labels", "group", "path", descending=[True, False, False]
    )
    return spanning.select("group", "labels", "label", "canonical", "path", "fate")


def label_pairs(images: pl.DataFrame) -> pl.DataFrame:
    """The photographs that each `label` has `shared` with an `other` that is at least as large.

    `share` is that count over the label's own photographs. The pairs that share most come first.
    """
    held = images.select("group", "label", "canonical").unique()
    held = held.with_columns(size=pl.len().over("label"))
    order = held.select("label", "size").unique().sort("size", "label").with_row_index("rank")
    held = held.join(order.select("label", "rank"), on="label")
    held = held.filter(pl.len().over("group") > 1)
    return (
        held.join(held, on="group")
        .filter(pl.col("rank") < pl.col("rank_right"))
        .group_by("label", other="label_right")
        .agg(
            shared=pl.len(),
            share=(pl.len() / pl.first("size")).round(4),
            merged=pl.first("canonical") == pl.first("canonical_right"),
        )
        .sort("shared", "share", "label", "other", descending=[True, True, False, False])
    )


def merge_suggestions(images: pl.DataFrame, look_alikes: pl.DataFrame) -> pl.DataFrame:
    """Rows for `curation/merges.csv`. No held-out image is read, so they leak nothing.

    `look_alikes` are pairs of canonical classes, and each label of the first gets a row.
    """
    held_out = pl.col("fate").is_in(["val", "test"]).any().over("group")
    in_conflict = (pl.col("reason") == "label_conflict") & ~held_out
    pairs = label_pairs(images.filter((pl.col("fate") == "train") | in_conflict))
    names = images.select("label", "canonical").unique().sort("label")
    sharing = (
        pairs.filter(~pl.col("merged"), pl.col("shared") >= LEAST_SHARED)
        .join(names, left_on="other", right_on="label", maintain_order="left")
        .select(pl.col("label").alias("raw"), "canonical", "shared", "share")
    )
    confused = look_alikes.join(
        names.select(raw="label", label="canonical"), on="label", maintain_order="left_right"
    ).select("raw", "confused", "auroc", canonical="other", origin=pl.lit("confusions"))
    both = pl.concat([sharing, confused], how="diagonal")
    rows = both.group_by("raw", "canonical", maintain_order=True).max()
    first = "raw", "canonical", "kind", "origin"
    return rows.with_columns(kind=pl.lit(None, pl.String)).select(*first, pl.exclude(first))
