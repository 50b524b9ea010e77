"""The filtered subset: which images stay, and why the others go."""

from collections.abc import Mapping

import polars as pl


def choose_subset(
    images: pl.DataFrame, scores: pl.Series, verdicts: Mapping[str, bool], threshold: float
) -> pl.DataFrame:
    """`path`, `label`, `md5`, `score`, `keep` and, for a dropped image, `detail`.

    The archive's own test set is kept whole. Otherwise the user's verdict on an image comes before
    its score. With neither, it stays.
    """
    verdict = pl.col("md5").replace_strict(verdicts, default=None, return_dtype=pl.Boolean)
    passes = pl.coalesce(verdict, pl.col("score") >= threshold, True)
    why = (
        pl.when(verdict.is_null())
        .then(pl.format(f"its score is {{}}, below {threshold}", pl.col("score").round(3)))
        .otherwise(pl.lit("its filter label says no"))
    )
    return (
        images.with_columns(score=scores)
        .with_columns(keep=passes | pl.col("given").eq_missing("test"))
        .select("path", "label", "md5", "score", "keep", detail=pl.when(~pl.col("keep")).then(why))
    )


def retention(subset: pl.DataFrame) -> pl.DataFrame:
    """For each label, its `images`, how many are `kept`, and their `share`."""
    counts = subset.group_by("label").agg(images=pl.len(), kept=pl.sum("keep")).sort("label")
    return counts.with_columns(share=(pl.col("kept") / pl.col("images")).round(4))
