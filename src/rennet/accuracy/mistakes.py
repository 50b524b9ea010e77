"""Tabulate where a model fails: by class, by pair of classes, and image by image.

The functions take one label space's rows of the cross-validated predictions, so that studying the
mistakes does not use up the test set.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from rennet.accuracy.cross_validation import RIGHT
from rennet.numerics.statistics import share_interval
from rennet.split.units import independent_units

BY_CLASS = pl.Schema(
    {"label": pl.String, "images": pl.Int64, "right": pl.Int64}
    | dict.fromkeys(["top1", "top1_low", "top1_high", "precision"], pl.Float64)
    | {"confused_with": pl.String, "confused_images": pl.Int64}
)
CONFUSIONS = pl.Schema(
    dict.fromkeys(["label", "predicted"], pl.String)
    | {"images": pl.Int64, "share": pl.Float64, "reverse": pl.Int64}
)
CONFIDENT = pl.Schema(
    dict.fromkeys(["path", "md5", "label", "predicted"], pl.String) | {"probability": pl.Float32}
)


def rows_that_predict_uses(predictions: pl.DataFrame, arms: Sequence[str]) -> pl.DataFrame:
    """The rows of the probe's cleansed arm, or else of its raw one, or else of its first."""
    spaces = ["cleansed", "raw", *("retrained" if arm == "canonical" else arm for arm in arms)]
    present = (space for space in spaces if space in predictions["space"])
    return predictions.filter(space=next(present, "raw"))


def accuracy_by_class(rows: pl.DataFrame) -> pl.DataFrame:
    """Each class's accuracy with its interval, worst first, and the class it is most taken for."""
    right, units = rows.select(RIGHT).to_series().to_numpy(), independent_units(rows)
    classes = rows.with_row_index().group_by(label="target").agg("index")
    bounds = [share_interval(right[members], units[members]) for members in classes["index"]]
    low, high = np.reshape(bounds, (-1, 2)).T
    counts = rows.group_by(label="target").agg(images=pl.len(), right=RIGHT.sum())
    precision = rows.group_by(label="predicted").agg(precision=RIGHT.mean())
    commonest = confusions(rows).unique("label", keep="first")
    commonest = commonest.select("label", confused_with="predicted", confused_images="images")
    table = classes.with_columns(top1_low=low, top1_high=high)
    for other in (counts, precision, commonest):
        table = table.join(other, on="label", how="left")
    table = table.with_columns(
        pl.col("confused_images").fill_null(0), top1=pl.col("right") / pl.col("images")
    )
    return table.select(BY_CLASS.names()).cast(BY_CLASS).sort("top1", "top1_high", "label")


def confusions(rows: pl.DataFrame) -> pl.DataFrame:
    """Count the images of each `label` that were `predicted` as another class, most first.

    `share` is of the label's images. `reverse` counts the mistakes the other way round.
    """
    pairs = rows.group_by("predicted", label="target").len("images")
    pairs = pairs.with_columns(share=pl.col("images") / pl.sum("images").over("label"))
    pairs = pairs.filter(pl.col("label") != pl.col("predicted"))
    back = pairs.select(label="predicted", predicted="label", reverse="images")
    pairs = pairs.join(back, on=["label", "predicted"], how="left").fill_null(0)
    pairs = pairs.select(CONFUSIONS.names()).cast(CONFUSIONS)
    return pairs.sort(-pl.col("images"), -pl.col("share"), "label", "predicted")


def confident_mistakes(rows: pl.DataFrame) -> pl.DataFrame:
    """Every mistake, the most confident first. The first ones are often wrong labels."""
    wrong = rows.filter(~RIGHT).with_columns(label="target")
    return wrong.select(CONFIDENT.names()).cast(CONFIDENT).sort(-pl.col("probability"), "path")


def summarise_mistakes(
    rows: pl.DataFrame, by_class: pl.DataFrame, pairs: pl.DataFrame
) -> dict[str, Any]:
    """The counts, the worst class and the commonest confusion, as values for JSON."""
    worst = by_class["label", "top1", "top1_low", "top1_high"].row(0, named=True)
    commonest = next(pairs["label", "predicted", "images"].iter_rows(named=True), None)
    return {
        "why_not": None,
        "space": rows["space"][0],
        "images": len(rows),
        "mistakes": int(pairs["images"].sum()),
        "by_group": rows["unit"].is_not_null().any(),
        "worst_class": worst,
        "most_confused": commonest,
    }


def without_predictions() -> dict[str, Any]:
    """The stage's metrics where there are no folds."""
    why = "There are no cross-validated predictions. metrics/cross_validation.json says why."
    keys = "space", "images", "mistakes", "by_group", "worst_class", "most_confused", "more_images"
    return {"why_not": why} | dict.fromkeys(keys)
