"""Score the probe on the train and val images, by models that never saw their scene or group.

That is up to five times as many images as the test set has, which narrows the intervals.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from rennet.accuracy.side_by_side import map_folds
from rennet.base.arrays import Floats, Ints
from rennet.base.progress import track
from rennet.config import Evaluate
from rennet.gain.breakdown import break_down
from rennet.gain.class_map import ClassMap
from rennet.gain.evaluation import ONE_ENCODER, RAW_SPACES, Scored, predict_spaces
from rennet.gain.predictions import predictions_table
from rennet.gain.rescoring import pool
from rennet.gain.results import Results
from rennet.numerics.slicing import slices
from rennet.numerics.temperature import fit_temperature, tempered
from rennet.split.units import number_units
from rennet.training.probe import Tuning, fit_tunings
from rennet.training.probe_inputs import ProbeInputs

ABOUT_IMAGE = ("path", "md5", "label", "fate", "scene", "unit")
# The held-out images whose probabilities are in memory at once.
ROWS_AT_ONCE = 4096
RIGHT = pl.col("predicted") == pl.col("target")
CV_SCHEMA = pl.Schema(
    [
        *((name, pl.String) for name in ("space", *ABOUT_IMAGE)),
        ("fold", pl.Int64),
        *((name, pl.String) for name in ("names", "target", "predicted")),
        ("probability", pl.Float32),
        ("emphasis", pl.List(pl.Float64)),
        *((name, pl.Float64) for name in ("c", "blend", "ridge")),
    ]
)


def predict_folds(
    images: pl.DataFrame,
    training: Iterable[Mapping[str, pl.DataFrame]],
    features: ProbeInputs,
    merge_map: pl.DataFrame,
    tunings: Sequence[Tuning],
) -> pl.DataFrame:
    """Predict each scored image in each label space, as rows of `CV_SCHEMA`.

    `images` and `training` are from `Folds`. An arm with the same images as another gets the
    same model, so the gain between them is exactly zero.

    `tunings` are those that the arms chose on val, and are often one. Every arm tries them all, and
    keeps the best over the folds. With its own alone, an arm that chose badly on a small val would
    show a clear loss that its images did not cause. The probability of each prediction is
    calibrated in its fold.
    """
    classes = images["label"].unique().sort().to_list()
    class_map = ClassMap.of(classes, merge_map)

    def predict(
        numbered: tuple[int, Mapping[str, pl.DataFrame]],
    ) -> list[tuple[str, Tuning, pl.DataFrame]]:
        fold, tables = numbered
        held, predicted = images.filter(fold=fold).select(*ABOUT_IMAGE, "fold"), []
        for arm, table in tables.items():
            names = classes if arm in RAW_SPACES else class_map.names
            seen = features.first_alone() if arm == ONE_ENCODER else features
            tried = [tuning for tuning in tunings if len(tuning.emphasis) == len(seen.widths)]
            labels = _numbers_in(names, table["target"]), len(names)
            models = fit_tunings(
                seen.features(table["md5"]), seen.widths, *labels, tried, arm == "balanced"
            )
            inputs = seen.features(held["md5"])
            predicted += [
                (arm, tuning, _predictions(held, arm, model.logits(inputs), classes, class_map))
                for tuning, model in models.items()
            ]
        return predicted

    parts: dict[str, dict[Tuning, list[pl.DataFrame]]] = defaultdict(lambda: defaultdict(list))
    folds = map_folds(predict, enumerate(training), len(images))
    count = images.filter("scored")["fold"].n_unique()
    for predicted in track(folds, count, "Cross-validating the probe"):
        for arm, tuning, rows in predicted:
            parts[arm][tuning].append(rows)
    best = pl.concat(map(_with_best_tuning, parts.values()))
    return best.sort("space", "path").cast(CV_SCHEMA)


def _numbers_in(names: Sequence[str], labels: pl.Series) -> Ints:
    return labels.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)


def _with_best_tuning(folds: Mapping[Tuning, list[pl.DataFrame]]) -> pl.DataFrame:
    """The rows of the tuning that gets most right in the arm's own labels, the least on a tie."""
    rows = {tuning: pl.concat(folds[tuning]) for tuning in sorted(folds)}
    best = max(rows, key=lambda t: len(rows[t].filter(RIGHT, space=rows[t]["space"][0])))
    return rows[best].with_columns(
        emphasis=list(best.emphasis), c=best.c, blend=best.blend, ridge=best.ridge
    )


def _predictions(
    held: pl.DataFrame, arm: str, logits: Floats, classes: list[str], class_map: ClassMap
) -> pl.DataFrame:
    """One model's rows, in each of its label spaces. Rescoring sums its own probabilities."""
    raw, canonical_of = _numbers_in(classes, held["label"]), class_map.canonical_of
    temperature = fit_temperature(logits, raw if arm in RAW_SPACES else canonical_of[raw])
    tables = []
    for rows in slices(len(held), ROWS_AT_ONCE):
        probs, calibrated = (tempered(logits[rows], t).astype(np.float32) for t in (1, temperature))
        predicted = predict_spaces({arm: probs}, canonical_of)
        sure = [
            pool(calibrated, canonical_of)[np.arange(len(best)), best]
            if space == "rescored"
            else calibrated.max(axis=1)
            for space, best in predicted.items()
        ]
        table = predictions_table(held[rows], predicted, classes, class_map)
        tables.append(table.with_columns(probability=np.concatenate(sure).astype(np.float32)))
    return pl.concat(tables)


def summarise_folds(predictions: pl.DataFrame, params: Evaluate) -> dict[str, Any]:
    """The accuracies in each label space, and the paired gains, as values for JSON."""
    spaces = {
        str(key[0]): rows for key, rows in predictions.partition_by("space", as_dict=True).items()
    }
    images = next(iter(spaces.values()))
    right = {
        name: (rows["predicted"] == rows["target"]).to_numpy() for name, rows in spaces.items()
    }
    sure = {name: rows["probability"].to_numpy() for name, rows in spaces.items()}
    scored = Scored({name: _accuracies(rows) for name, rows in spaces.items()}, right, sure=sure)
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
