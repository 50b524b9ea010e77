"""What a model knows of its own limits: a temperature, and a test for images of no class.

Both are fitted on held-out images, and never on test. An image is `unknown` if its features are
further from every class's centre than those of all but `FALSE_ALARMS` of the held-out images.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Floats, Ints
from rennet.numerics.logistic import Linear
from rennet.numerics.temperature import log_probs, temperature_of, tempered
from rennet.split.arms import Task
from rennet.training.class_centres import ClassCentres

FALSE_ALARMS = 0.05
# With fewer val images than this, folds of train add to them. A val of 100 alone would leave the
# mean probability uncertain by 4 points, and the false alarms anywhere from 2% to 10%.
ENOUGH_VAL, FOLDS = 500, 5
# A probe that is refitted on fewer images than this is too unlike the one that is stored.
LEAST_TO_REFIT = 20
# Folds are left out if they are this many standard errors easier than val: a one-sided test at 5%.
EASIER = 1.645

# Fits the probe again, on (features, targets).
Refit = Callable[[Floats, Ints], Linear]


@dataclass(frozen=True)
class Confidence:
    """An image is unknown if its distance to the `centres` is above `threshold`."""

    temperature: float
    centres: ClassCentres
    threshold: float

    def calibrated(self, probs: Floats) -> Floats:
        return tempered(log_probs(probs), self.temperature)

    def unknown(self, features: Floats) -> Bools:
        return self.centres.distances(features) > self.threshold


def features_by_fate(arm: pl.DataFrame, features: Floats) -> dict[str, Floats]:
    """Split a row of features for each of the arm's images as `fit_confidence` takes them."""
    return {fate: features[(arm["fate"] == fate).to_numpy()] for fate in ("train", "unused", "val")}


def fit_confidence(
    arm: pl.DataFrame, features: Mapping[str, Floats], val_probs: Floats, refit: Refit | None = None
) -> Confidence:
    """Fit on val, and on folds of train if val is small.

    `features` are the head's inputs by fate: `train`, `val`, and any `unused` ones, which are the
    hard images that cleansing took out. Without `refit`, the temperature rests on val alone.

    An arm names no scenes, so a fold may share one with the others, and a fine-tuned network has
    seen every fold. Either makes the folds easier than val, and then they are left out.
    """
    every_target = Task.of(arm).targets
    targets = {fate: every_target[(arm["fate"] == fate).to_numpy()] for fate in features}
    centres = ClassCentres.fit(features["train"], targets["train"])
    far, probs, labels = centres.distances(features["val"]), val_probs, targets["val"]
    if len(labels) < ENOUGH_VAL:
        folds = list(_folds(features, targets))
        more_far = np.concatenate([ClassCentres.fit(*rest).distances(x) for rest, (x, _) in folds])
        if not _is_lower(more_far, far):
            far = np.concatenate([far, more_far])
        if refit and len(targets["train"]) >= LEAST_TO_REFIT:
            more_probs = np.concatenate([refit(*rest).probs(x) for rest, (x, _) in folds])
            more_labels = np.concatenate([y for _, (_, y) in folds])
            if not _is_lower(more_probs.argmax(1) != more_labels, probs.argmax(1) != labels):
                probs, labels = np.vstack([probs, more_probs]), np.hstack([labels, more_labels])
    # This kind of quantile is exceeded by just that share of new images, on average.
    threshold = float(np.quantile(far, 1 - FALSE_ALARMS, method="weibull"))
    return Confidence(temperature_of(probs, labels), centres, round(threshold, 6))


def _folds(
    features: Mapping[str, Floats], targets: Mapping[str, Ints]
) -> Iterator[tuple[tuple[Floats, Ints], tuple[Floats, Ints]]]:
    """Yield the (features, targets) to fit on, and those held out. Rows are sorted by label."""
    fates = [fate for fate in ("train", "unused") if fate in features]
    x, y = np.vstack([features[f] for f in fates]), np.hstack([targets[f] for f in fates])
    rows = np.arange(len(y))
    for fold in range(FOLDS):
        held = rows % FOLDS == fold
        fitted = ~held & (rows < len(targets["train"]))
        yield (x[fitted], y[fitted]), (x[held], y[held])


def _is_lower(folds: Floats | Bools, val: Floats | Bools) -> bool:
    """Whether the folds' mean is clearly below val's, by a two-sample z-test."""
    if not (len(folds) and len(val)):
        return False
    error = np.concatenate([folds, val]).std() * np.sqrt(1 / len(folds) + 1 / len(val))
    return bool(val.mean() - folds.mean() > EASIER * error)
