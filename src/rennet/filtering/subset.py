"""Deciding which images the filter keeps, and recording why it drops the others."""

from collections.abc import Mapping

import polars as pl

from rennet.config import OffTopic
from rennet.images.checks import SCORES
from rennet.images.quality import Quality, quality_flags

# In Sports, most images between this `off_topic` score and 0.5 are junk or debatable.
SUSPECT_SCORE = 0.25
# How the `detail` of an image that `overrule` dropped begins.
BY_HAND, BY_RULE = "you dropped it", "it is like the examples of your rule"
OVERRULED = pl.col("detail").str.contains(f"^({BY_HAND}|{BY_RULE})").fill_null(False)


def choose_subset(
    images: pl.DataFrame,
    scores: pl.Series,
    answers: Mapping[str, bool],
    threshold: float,
    quality: Quality,
) -> pl.DataFrame:
    """Each image's `score`, `flags`, `keep` and, if dropped, `reason` and `detail`.

    `answers` holds the user's filter labels by MD5, and they always decide. Any other image is
    dropped if it scores below `threshold` or has a flag in `quality.drop`, unless it is in the
    archive's own test set. An image with no score is judged by its flags alone.
    """
    answer = pl.col("md5").replace_strict(answers, default=None, return_dtype=pl.Boolean)
    faults = pl.col("flags").list.filter(pl.element().is_in(quality.drop))
    low_quality = answer.is_null() & (faults.list.len() > 0)
    in_test = pl.col("given").eq_missing("test")
    passes = pl.coalesce(answer, in_test | (~low_quality & (pl.col("score") >= threshold)), True)
    why = (
        pl.when(low_quality)
        .then(faults.list.join(", "))
        .when(answer.is_null())
        .then(pl.format(f"its score is {{}}, below {threshold}", pl.col("score").round(3)))
        .otherwise(pl.lit("its filter label says no"))
    )
    reason = pl.when(low_quality).then(pl.lit("low_quality")).otherwise(pl.lit("filtered"))
    dropped = pl.when(~pl.col("keep"))
    return (
        images.with_columns(score=scores, flags=quality_flags(quality))
        .with_columns(keep=passes)
        .with_columns(reason=dropped.then(reason), detail=dropped.then(why))
        .select("path", "label", "md5", "score", "flags", "keep", "reason", "detail")
    )


def drop_off_topic(
    subset: pl.DataFrame, images: pl.DataFrame, answers: Mapping[str, bool], params: OffTopic
) -> pl.DataFrame:
    """Drop the clearly off-topic images that `subset` still keeps, and add every image's score.

    `images` are the same rows, from `find_off_topic`. As with the filter, the user's `answers`
    decide their own images, and the archive's own test set stays whole.
    """
    spared = images["md5"].is_in(list(answers)) | images["given"].eq_missing("test")
    clear = (images["off_topic"] >= params.threshold) & ~spared & params.drop
    leaves = pl.lit(clear & subset["keep"])
    why = pl.format("its score is {}", images["off_topic"].round(2))
    return subset.with_columns(
        keep=pl.col("keep") & ~leaves,
        reason=pl.when(leaves).then(pl.lit("off_topic")).otherwise("reason"),
        detail=pl.when(leaves).then(why).otherwise("detail"),
        off_topic=images["off_topic"],
    )


def overrule(
    subset: pl.DataFrame, images: pl.DataFrame, answers: Mapping[str, bool], matches: pl.DataFrame
) -> pl.DataFrame:
    """Apply the user's rules, and then the `answers` that decide single images.

    This comes last, so neither changes any other image's fate. `matches` is from `first_matches`.
    No rule drops an image of the archive's own test set, which `images` tells by `given`.
    The column `by_rule` marks what a rule drops, whatever other reason it has.
    """
    in_test = images.filter(given="test")["path"].implode()
    answer = pl.col("md5").replace_strict(answers, default=None, return_dtype=pl.Boolean)
    by_rule = pl.col("rule").is_not_null() & ~pl.col("path").is_in(in_test)
    keep = pl.coalesce(answer, pl.col("keep") & ~by_rule)
    why = (
        pl.when(answer.is_null())
        .then(pl.format(f"{BY_RULE} {{}}, with likeness {{}}", "rule", "likeness"))
        .otherwise(pl.lit(BY_HAND))
    )
    return (
        subset.join(matches, on="md5", how="left", maintain_order="left")
        .with_columns(
            keep=keep,
            reason=pl.when(~keep).then(pl.col("reason").fill_null("filtered")),
            detail=pl.when(~keep).then(pl.coalesce("detail", why)),
        )
        .select(pl.col(subset.columns).exclude("by_rule"), by_rule=by_rule & answer.is_null())
    )


def retention(subset: pl.DataFrame) -> pl.DataFrame:
    """For each label, its `images`, how many are `kept`, and their `share`."""
    counts = subset.group_by("label").agg(images=pl.len(), kept=pl.sum("keep")).sort("label")
    return counts.with_columns(share=(pl.col("kept") / pl.col("images")).round(4))


def flagged_images(subset: pl.DataFrame, images: pl.DataFrame) -> pl.DataFrame:
    """The images that have a flag, with their scores."""
    flagged = subset.filter(pl.col("flags").list.len() > 0)
    return flagged.select("path", pl.col("flags").list.join(" "), "keep").join(
        images.select("path", *SCORES, "width", "height"), on="path", maintain_order="left"
    )


def count_suspects(filtered: pl.DataFrame, paths: pl.Series) -> int:
    """Count the images among `paths` that may be off topic, and that the user has not labelled."""
    suspect = (pl.col("off_topic") >= SUSPECT_SCORE) & pl.col("verdict").is_null()
    return len(filtered.filter(suspect, pl.col("path").is_in(paths.implode())))
