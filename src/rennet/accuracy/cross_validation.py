"""Score the probe on every train and val image once, by models that never saw its scene or group.

That is over five times as many images as the test set has, so the intervals are much narrower.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from rennet.base.arrays import Floats, Ints
from rennet.config import Evaluate
from rennet.encoders.feature_table import features_of
from rennet.gain.breakdown import break_down
from rennet.gain.class_map import ClassMap
from rennet.gain.evaluation import RAW_SPACES, Scored, predict_spaces
from rennet.gain.predictions import predictions_table
from rennet.gain.rescoring import pool
from rennet.gain.results import Results
from rennet.numerics.logistic import fit_path
from rennet.split.units import number_units

CV_SCHEMA = pl.Schema(
    dict.fromkeys(["space", "path", "md5", "label", "fate", "scene", "unit"], pl.String)
    | {"fold": pl.Int64}
    | dict.fromkeys(["names", "target", "predicted"], pl.String)
    | {"probability": pl.Float32}
)


def predict_folds(
    images: pl.DataFrame,
    training: Iterable[Mapping[str, pl.DataFrame]],
    features: pl.DataFrame,
    merge_map: pl.DataFrame,
    cs: Mapping[str, float],
) -> pl.DataFrame:
    """Predict each image in each label space, as rows of `CV_SCHEMA`.

    `images` and `training` are from `Folds`, and `cs` has each arm's C. An arm with the same images
    as an earlier one shares its model, so the gain between them is exactly zero.
    """
    classes = images["label"].unique().sort().to_list()
    class_map, parts = ClassMap.of(classes, merge_map), []
    for fold, tables in enumerate(training):
        held = images.filter(fold=fold).select(CV_SCHEMA.names()[1:8])
        inputs, fitted = features_of(features, held["md5"]), {}
        for arm, table in tables.items():
            names = classes if arm in RAW_SPACES else class_map.names
            targets = table["target"].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
            key = table["md5"].str.join().item(), targets.tobytes(), len(names), arm == "balanced"
            if key not in fitted:
                seen = features_of(features, table["md5"])
                fitted[key] = next(fit_path(seen, targets, len(names), [cs[arm]], key[-1]))
            parts.append(_predictions(held, arm, fitted[key].probs(inputs), classes, class_map))
    return pl.concat(parts).sort("space", "path").cast(CV_SCHEMA)


def _predictions(
    held: pl.DataFrame, arm: str, probs: Floats, classes: list[str], class_map: ClassMap
) -> pl.DataFrame:
    predicted = predict_spaces({arm: probs}, class_map.canonical_of)
    sure = [
        (pool(probs, class_map.canonical_of) if space == "rescored" else probs).max(axis=1)
        for space in predicted
    ]
    table = predictions_table(held, predicted, classes, class_map)
    return table.with_columns(probability=np.concatenate(sure).astype(np.float32))


def summarise_folds(predictions: pl.DataFrame, params: Evaluate) -> dict[str, Any]:
    """The accuracies in each label space, and the paired gains, as values for JSON."""
    spaces = {
        str(key[0]): rows for key, rows in predictions.partition_by("space", as_dict=True).items()
    }
    images = next(iter(spaces.values()))
    right = {
        name: (rows["predicted"] == rows["target"]).to_numpy() for name, rows in spaces.items()
    }
    scored = Scored({name: _accuracies(rows) for name, rows in spaces.items()}, right)
    labels, scenes = (_numbers(images[column]) for column in ("label", "scene"))
    runs: dict[str, dict[int | None, Scored]] = {"probe": {None: scored}}
    results = Results(runs, {}, labels, scenes, params, units=number_units(images))
    over_random = results.gain(("probe", "random_removal"), ("probe", "cleansed"))
    steps = [asdict(step) for step in break_down(results, "probe")]
    return {
        "why_not": None,
        "images": len(images),
        "folds": images["fold"].n_unique(),
        "by_group": results.units is not None,
        "probe": results.summary("probe"),
        "breakdown": [{key: step[key] for key in step if key != "images"} for step in steps],
        "over_random_removal": over_random and asdict(over_random),
    }


def without_folds(why: str) -> dict[str, Any]:
    """What `summarise_folds` gives, where there can be no folds."""
    keys = "images", "folds", "by_group", "probe", "breakdown", "over_random_removal"
    return {"why_not": why} | dict.fromkeys(keys)


def _accuracies(rows: pl.DataFrame) -> dict[str, float]:
    right = pl.col("predicted") == pl.col("target")
    by_class = rows.group_by("target").agg(recall=right.mean(), images=pl.len()).sort("target")
    return {
        "top1": rows.select(right.mean()).item(),
        "macro_recall": float(by_class["recall"].to_numpy().mean()),
        "largest_class_top1": int(by_class["images"].to_numpy().max()) / len(rows),
    }


def _numbers(names: pl.Series) -> Ints:
    return names.rank("dense").to_numpy().astype(np.int64) - 1
