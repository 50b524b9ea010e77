"""The scrape as it came, and what is left of it after each step of the cleaning.

A *baseline* is an arm that trains on one of those sets, under the folders' own labels. All have
the raw arm's val and test images, so their models can be compared in pairs.
"""

from contextlib import suppress

import polars as pl

from rennet.archive.inventory import best_first
from rennet.base.errors import RennetError
from rennet.config import Split
from rennet.project.fates import KEPT
from rennet.split.influence import without_decisions
from rennet.split.ledger import ALIVE, drop_before_draw, with_classes
from rennet.split.units import tying_files, with_units

# The baselines, in the order of the cleaning. Each is part of the one before.
BASELINES = ("scraped", "deduplicated", "on_topic", "under_cap")
# The first baseline that lacks a file, by the reason for which Rennet alone would drop it.
GONE_FROM = {
    **dict.fromkeys(
        ["duplicate", "copy_of_val", "label_conflict", "placeholder", "in_many_user_groups"],
        "deduplicated",
    ),
    **dict.fromkeys(["filtered", "off_topic"], "on_topic"),
    "over_cap": "under_cap",
}


def scrape_table(
    ledger: pl.DataFrame, files: pl.DataFrame, merge_map: pl.DataFrame, params: Split
) -> pl.DataFrame:
    """List the labelled images of the kept classes, less the test set and what would leak into it.

    `files` is from `describe_files`. The columns are `md5`, the folder's `label`, `gone_from`, the
    first baseline that lacks the file, and `trains`. That is false for val and what would leak
    into it, which only cross-validation may train on. As in an arm, there are no paths.
    """
    outcome = with_units(ledger).select("path", "fate", "unit", dropped_for="reason")
    images = _drop_unaided(files, merge_map, params).join(outcome, on="path").drop_nulls("group")
    fate, assigned = pl.col("fate"), pl.coalesce("pin", "given", pl.lit("train"))

    def apart_from(split: str) -> pl.Expr:
        leaks = pl.col("md5").is_in(leaking_into(images, fate == split).implode())
        return pl.when(KEPT).then(fate != split).otherwise(~leaks & (assigned != split))

    return (
        images.with_columns(trains=apart_from("val"))
        .filter(
            apart_from("test"),
            pl.col("label").is_in(ledger.filter(KEPT)["label"].unique().implode()),
            # Every other reason is a leak, or is about a class that the user's decisions saved.
            ALIVE | pl.col("reason").is_in([*GONE_FROM, "small_class"]),
            pl.col("dropped_for") != "overlaps_other_split",
        )
        .select("md5", "label", "gone_from", "trains")
        .sort(pl.all())
    )


def _drop_unaided(files: pl.DataFrame, merge_map: pl.DataFrame, params: Split) -> pl.DataFrame:
    """Give `files` the `reason` that each would have with no decision on images, and `gone_from`.

    The pipeline filters before it drops copies, and the baselines go the other way round. So a
    filtered image that is also a spare copy or a conflict counts as one of those.
    """
    unaided = without_decisions(files)
    # If there is no data set without the decisions, they get the credit for dropping copies.
    with suppress(RennetError):
        unaided = drop_before_draw(unaided, merge_map, params)
    filtered = pl.col("reason").is_in(["filtered", "off_topic"]).fill_null(False)
    reason = pl.col("reason").replace_strict(GONE_FROM, default=None, return_dtype=pl.String)
    unaided = best_first(with_classes(unaided, merge_map)).with_columns(gone_from=reason)
    in_play = pl.col("gone_from").ne_missing("deduplicated")
    spare = ~pl.struct("group", "label", in_play).is_first_distinct()
    if params.conflicts == "drop":
        spare |= pl.col("class").n_unique().over("group") > 1
    unaided = unaided.sort(filtered, maintain_order=True).select(
        "path",
        "reason",
        gone_from=pl.when(filtered & spare).then(pl.lit("deduplicated")).otherwise("gone_from"),
    )
    return files.drop("reason").join(unaided, on="path")


def leaking_into(files: pl.DataFrame, held: pl.Expr) -> pl.Series:
    """The MD5s of the files that share a scene, a collage or a user group with a `held` file.

    `files` has the ledger's columns, `unit` and `overlaps`. The held files are among the result.
    """

    def shares(column: str, others: pl.DataFrame) -> pl.Expr:
        return pl.col(column).is_in(others[column].drop_nulls().implode()).fill_null(False)

    held_out = files.filter(held)
    leaks = shares("scene", held_out) | shares("unit", held_out)
    if held_out["unit"].is_not_null().any():
        # A dropped image has no unit, unless its scene has a kept one.
        of_held_group = shares("user_group", tying_files(files, KEPT).filter(leaks))
        leaks |= of_held_group.any().over("scene")
    parts = pl.col("group").is_in(held_out["overlaps"].explode().drop_nulls().implode())
    return files.filter(leaks | parts)["md5"].unique()


def baseline_images(scrape: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each baseline's rows of `scrape`. `under_cap` is left out if `split.cap` drops nothing."""
    images = {}
    for name in BASELINES if "under_cap" in scrape["gone_from"] else BASELINES[:-1]:
        images[name] = scrape = scrape.filter(pl.col("gone_from").ne_missing(name))
    return images


def baseline_arms(scrape: pl.DataFrame, raw: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each baseline's table. The raw arm's training images stay in it, `unused`, as its classes."""
    others = raw.with_columns(pl.col("fate").replace("train", "unused"))
    return {
        name: pl.concat(
            [others, images.filter("trains").select("md5", "label", fate=pl.lit("train"))],
            how="diagonal",
        )
        .with_columns(target="label")
        .sort("label", "md5", "fate")
        for name, images in baseline_images(scrape).items()
    }
