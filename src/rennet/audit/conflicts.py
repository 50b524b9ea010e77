"""Photographs that appear under several labels, and the merges that they suggest."""

import polars as pl

# Two labels must share this many photographs for a suggestion. One is normal noise in a scrape.
LEAST_SHARED = 2


def count_conflicts(images: pl.DataFrame) -> dict[str, int]:
    """Count the groups of copies that have several labels, overall and within the test set."""
    filtered = images.filter("keep")

    def spanning(rows: pl.DataFrame, column: str) -> pl.DataFrame:
        return rows.filter(pl.col(column).n_unique().over("group") > 1)

    in_test = spanning(images.filter(fate="test"), "canonical")
    return {
        "groups_across_raw_labels": spanning(filtered, "label")["group"].n_unique(),
        "groups_across_canonical_labels": spanning(filtered, "canonical")["group"].n_unique(),
        "test_groups_across_canonical_labels": in_test["group"].n_unique(),
        "test_images_in_them": len(in_test),
    }


def conflicting_images(images: pl.DataFrame) -> pl.DataFrame:
    """List every file whose group has several labels, the groups with most labels first."""
    counted = images.with_columns(labels=pl.col("label").n_unique().over("group"))
    spanning = counted.filter(pl.col("labels") > 1).sort(
        "labels", "group", "path", descending=[True, False, False]
    )
    return spanning.select("group", "labels", "label", "canonical", "path", "fate")


def label_pairs(images: pl.DataFrame) -> pl.DataFrame:
    """Count the photographs `shared` by each pair of labels, the highest count first.

    `label` is the smaller of the two, and `other` the larger. `share` is the count divided by the
    number of `label`'s photographs.
    """
    photographs = images.select("group", "label", "canonical").unique()
    photographs = photographs.with_columns(size=pl.len().over("label"))
    order = (
        photographs.select("label", "size").unique().sort("size", "label").with_row_index("rank")
    )
    photographs = photographs.join(order.select("label", "rank"), on="label")
    photographs = photographs.filter(pl.len().over("group") > 1)
    return (
        photographs.join(photographs, on="group")
        .filter(pl.col("rank") < pl.col("rank_right"))
        .group_by("label", other="label_right")
        .agg(
            shared=pl.len(),
            share=pl.len() / pl.first("size"),
            merged=pl.first("canonical") == pl.first("canonical_right"),
        )
        .sort("shared", "share", "label", "other", descending=[True, True, False, False])
    )


def merge_suggestions(images: pl.DataFrame, look_alikes: pl.DataFrame) -> pl.DataFrame:
    """Suggest rows for `curation/merges.csv`, from shared photographs and look-alike classes.

    No val or test image is used, so the suggestions leak nothing. `look_alikes` are pairs of
    canonical classes, and each raw label of a pair's first class gets a row.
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
