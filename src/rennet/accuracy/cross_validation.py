"""Score the probe on every train and val image once, by models that never saw its scene or group.

That is over five times as many images as the test set has, so the intervals are much narrower.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from rennet.base.arrays import Floats, Ints
from rennet.config import Evaluate
from rennet.gain.breakdown import break_down
from rennet.gain.class_map import ClassMap
from rennet.gain.evaluation import RAW_SPACES, Scored, predict_spaces
from rennet.gain.predictions import predictions_table
from rennet.gain.rescoring import pool
from rennet.gain.results import Results
from rennet.split.units import number_units
from rennet.training.probe import probe_path
from rennet.training.probe_inputs import ProbeInputs

ABOUT_IMAGE = ("path", "md5", "label", "fate", "scene", "unit")
RIGHT = pl.col("predicted") == pl.col("target")
CV_SCHEMA = pl.Schema(
    dict.fromkeys(["space", *ABOUT_IMAGE], pl.String)
    | {"fold": pl.Int64}
    | dict.fromkeys(["names", "target", "predicted"], pl.String)
    | {"probability": pl.Float32, "c": pl.Float64}
)


def predict_folds(
    images: pl.DataFrame,
    training: Iterable[Mapping[str, pl.DataFrame]],
    features: ProbeInputs,
    merge_map: pl.DataFrame,
    cs: Sequence[float],
) -> pl.DataFrame:
    """Predict each image in each label space, as rows of `CV_SCHEMA`.

    `images` and `training` are from `Folds`. An arm with the same images as another shares its
    model, so the gain between them is exactly zero.

    `cs` are the values of C that the arms chose on val, and are often one value. Every arm tries
    them all, and keeps the best over the folds. With its own C alone, an arm that chose badly on a
    small val would show a clear loss that its images did not cause.
    """
    classes = images["label"].unique().sort().to_list()
    class_map = ClassMap.of(classes, merge_map)
    parts: dict[str, list[pl.DataFrame]] = defaultdict(list)
    for fold, tables in enumerate(training):
        held = images.filter(fold=fold).select(*ABOUT_IMAGE, "fold")
        inputs, fitted = features.features(held["md5"]), {}
        for arm, table in tables.items():
            names = classes if arm in RAW_SPACES else class_map.names
            targets = table["target"].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
            key = table["md5"].str.join().item(), targets.tobytes(), len(names), arm == "balanced"
            if key not in fitted:
                seen = features.features(table["md5"])
                fitted[key] = list(probe_path(seen, targets, len(names), cs, arm == "balanced"))
            for model in fitted[key]:
                rows = _predictions(held, arm, model.probs(inputs), classes, class_map)
                parts[arm].append(rows.with_columns(c=pl.lit(model.c, pl.Float64)))
    best = (_with_best_c(pl.concat(rows)) for rows in parts.values())
    return pl.concat(best).sort("space", "path").cast(CV_SCHEMA)


def _with_best_c(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the rows of the C that gets most right in the arm's own labels, the least on a tie."""
    right = rows.filter(space=rows["space"][0]).group_by("c").agg(right=RIGHT.sum())
    return rows.filter(c=right.sort(-pl.col("right").cast(pl.Int64), "c")["c"][0])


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
    by_class = rows.group_by("target").agg(recall=RIGHT.mean(), images=pl.len()).sort("target")
    return {
        "top1": rows.select(RIGHT.mean()).item(),
        "macro_recall": float(by_class["recall"].to_numpy().mean()),
        "largest_class_top1": int(by_class["images"].to_numpy().max()) / len(rows),
    }


def _numbers(names: pl.Series) -> Ints:
    return names.rank("dense").to_numpy().astype(np.int64) - 1
