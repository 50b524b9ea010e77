"""Measure the probe's learning curve, to say whether more images would help, and which classes.

The probe is fitted again on parts of each fold's training images, and scored on that fold. The
answer rests on the last doubling, from half of the images to all. Nothing is extrapolated.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rennet.accuracy.cross_validation import ABOUT_IMAGE, RIGHT
from rennet.accuracy.side_by_side import map_folds
from rennet.base.arrays import Bools, Floats, Ints
from rennet.base.errors import some
from rennet.base.progress import track
from rennet.base.wording import points
from rennet.numerics.paired import discoveries, paired_difference
from rennet.numerics.statistics import share_interval
from rennet.split.scrape import leaking_into
from rennet.split.units import independent_units
from rennet.training.probe import Tuning, fit_tuning
from rennet.training.probe_inputs import ProbeInputs

SHARES = (0.125, 0.25, 0.5, 1.0)
# Folds are used until they have this many training images between them, and one always is. So up
# to 12,500 images all five are, and a large data set costs less than one fit on all of it.
BUDGET = 50_000
# A doubling of the data that surely adds less than one point is not worth the collecting.
WORTH_HAVING = 0.01

CURVE = pl.Schema(
    {"share": pl.Float64, "training_images": pl.Int64}
    | dict.fromkeys(["top1", "top1_low", "top1_high"], pl.Float64)
)
GAINS = pl.Schema(
    {"label": pl.String, "images": pl.Int64}
    | dict.fromkeys(["top1_half", "top1", "gain", "gain_low", "gain_high"], pl.Float64)
    | {"clear": pl.Boolean}
)


@dataclass(frozen=True)
class Curve:
    """How often each of the `scored` images is `right`, by the share of the training images.

    `sizes` is the mean number of training images. A share is left out if it can't be drawn.
    """

    scored: pl.DataFrame
    right: dict[float, Floats]
    sizes: dict[float, int]

    def table(self) -> pl.DataFrame:
        units = independent_units(self.scored)
        rows = [
            (share, self.sizes[share], right.mean(), *share_interval(right, units))
            for share, right in self.right.items()
        ]
        return pl.DataFrame(rows, CURVE, orient="row")

    def gains_by_class(self) -> pl.DataFrame:
        """What each class gained when the training images of all classes were doubled."""
        if 0.5 not in self.right:
            return GAINS.to_frame()
        half, whole, units = self.right[0.5], self.right[1.0], independent_units(self.scored)
        rows, p_values = [], []
        for label, members in self.scored.with_row_index().group_by("target").agg("index").rows():
            gain = paired_difference(whole[members] - half[members], units[members])
            accuracies = half[members].mean(), whole[members].mean()
            rows.append((label, len(members), *accuracies, gain.value, gain.low, gain.high, False))
            p_values.append(gain.p if gain.value > 0 else 1.0)
        table = pl.DataFrame(rows, GAINS, orient="row")
        table = table.with_columns(clear=discoveries(np.array(p_values)))
        return table.sort(-pl.col("gain"), "label")

    def answer(self) -> dict[str, Any]:
        """Whether more images would help, as values for JSON."""
        if 0.5 not in self.right:
            why = "There are too few scenes or groups to tell whether more images would help."
            unknown = dict.fromkeys(["gain", "gain_low", "gain_high"])
            return {"verdict": "unknown", **unknown, "classes": [], "sentence": why}
        gain = paired_difference(self.right[1.0] - self.right[0.5], independent_units(self.scored))
        verdict = "little" if gain.high < WORTH_HAVING else "help" if gain.low > 0 else "unclear"
        by_class = self.gains_by_class()
        classes = by_class.filter("clear")["label"].to_list()
        opening = {
            "help": "More images would probably help",
            "little": "More of the same images would add little",
            "unclear": "It is not clear whether more images would help",
        }[verdict]
        sentence = (
            f"{opening}: going from {self.sizes[0.5]:,} to {self.sizes[1.0]:,} training images "
            f"gave {points(gain.value)} points (95% interval {points(gain.low)} to "
            f"{points(gain.high)})."
        )
        if classes:
            sentence += f" The gain is clear for {some(classes)}."
        elif verdict == "help":
            most = some(by_class.filter(pl.col("gain") > 0)["label"].head(3))
            sentence += f" No one class's gain is clear. The largest, partly by chance: {most}."
        figures = {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high}
        return {"verdict": verdict, **figures, "classes": classes, "sentence": sentence}


def measure_curve(
    predictions: pl.DataFrame,
    space: str,
    files: pl.DataFrame,
    inputs: ProbeInputs,
    seed: int,
    unscored: pl.DataFrame,
) -> Curve:
    """Fit the probe on each share of each fold's training images, in the classes of `space`.

    `files` has each path's `group`, `user_group` and `overlaps`. The `unscored` images, of the
    folds that have no predictions, are only trained on. No image is cleansed, since cleansing every
    part again would cost more than all the fits.
    """
    rows, is_stored = _without_cleansing(predictions, space)
    tuning, scored_folds = Tuning.of(rows.row(0, named=True)), rows["fold"].n_unique()
    rows = pl.concat([rows, unscored.select(*ABOUT_IMAGE, "fold", "target")], how="diagonal")
    rows = rows.join(files, on="path", maintain_order="left")
    classes, targets = np.unique(rows["target"].to_numpy(), return_inverse=True)
    folds, units = rows["fold"].to_numpy(), independent_units(rows)
    per_fold = len(rows) - len(rows) // (folds.max() + 1)
    used = int(np.clip(BUDGET // per_fold, 1, scored_folds))

    def measure(fold: int) -> dict[float, tuple[Floats, list[int]]]:
        """For each share that can be drawn: how often each held image is right, and the sizes."""
        held, measured = folds == fold, {}
        barred = rows["md5"].is_in(leaking_into(rows, pl.col("fold") == fold).implode())
        training, held_out = np.flatnonzero(~barred), inputs.features(rows["md5"].filter(held))
        places = _places(units[training], targets[training], np.random.default_rng([seed, fold]))

        def hits(part: Ints) -> Bools:
            features = inputs.features(rows["md5"].gather(part))
            model = fit_tuning(features, inputs.widths, targets[part], len(classes), tuning)
            return np.asarray(model.predict(held_out) == targets[held])

        for share in SHARES:
            parts = [training[part] for part in _parts(places, share)]
            if share == 1 and is_stored:
                outcomes = [rows.filter(held).select(RIGHT).to_series().to_numpy()]
            elif all(len(np.unique(targets[part])) > 1 for part in parts):
                outcomes = list(map(hits, parts))
            else:
                continue
            measured[share] = np.mean(outcomes, axis=0), list(map(len, parts))
        return measured

    measuring = map_folds(measure, range(used), len(rows))
    by_fold = list(track(measuring, used, "Measuring the learning curve"))
    # `by_fold` has the scored rows fold by fold, and this puts them back in their own order.
    order = np.argsort(np.argsort(folds[folds < used], kind="stable"))
    drawn = {s: [one[s] for one in by_fold] for s in SHARES if all(s in one for one in by_fold)}
    return Curve(
        rows.filter(folds < used),
        {s: np.concatenate([right for right, _ in found])[order] for s, found in drawn.items()},
        {s: round(np.hstack([sizes for _, sizes in found]).mean()) for s, found in drawn.items()},
    )


def _without_cleansing(predictions: pl.DataFrame, space: str) -> tuple[pl.DataFrame, bool]:
    """The rows of the arm that has these classes and trained on every image, and True.

    Its predictions are the curve's last point. With no such arm, the rows of `space`, and False.
    """
    rows = predictions.filter(space=space)
    for plain in (predictions.filter(space=name) for name in ("retrained", "raw")):
        if plain["target"].equals(rows["target"]):
            return plain, True
    return rows, False


def _places(units: Ints, targets: Ints, random: np.random.Generator) -> Floats:
    """Give each unit a random place from 0 to 1, evenly spread within its commonest class.

    So the images below any place are a stratified sample of whole units.
    """
    images = pl.DataFrame({"unit": units, "target": targets})
    table = images.group_by("unit").agg(pl.col("target").mode().min()).sort("unit")
    offsets = random.random(targets.max() + 1)[table["target"].to_numpy()]
    table = table.with_columns(key=random.permutation(len(table)), offset=offsets)
    place = ((pl.col("key").rank() - 1 + pl.col("offset")) / pl.len()).over("target")
    places = images.join(table.select("unit", place=place), on="unit", maintain_order="left")
    return places["place"].to_numpy()


def _parts(places: Floats, share: float) -> Iterator[Ints]:
    """The rows to fit on for one share. Both halves are used, so that no lucky half decides."""
    yield np.flatnonzero(places < share)
    if share == 0.5 and len(places) <= BUDGET:
        yield np.flatnonzero(places >= share)
