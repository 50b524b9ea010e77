"""The linear probe on frozen features.

It is logistic regression, blended with a discriminant (`numerics/discriminant.py`). The blend is
still one linear layer. Val chooses the discriminant's ridge, then how much each encoder counts, and
then C and the blend.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product
from typing import Any

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.base.progress import track
from rennet.config import Probe
from rennet.numerics.discriminant import ClassSpread
from rennet.numerics.logistic import ABSENT_CLASS_BIAS, Linear, fit_path, merit
from rennet.numerics.slicing import on_one_core
from rennet.numerics.temperature import fit_temperature, tempered
from rennet.split.arms import Task

# What an encoder's standardized features may be multiplied by. The last leaves it almost no say.
EMPHASES = (1.0, 0.5, 0.2)
# The discriminant's share of the logits, unless val shows that plain logistic regression is better.
BLEND = 0.9
# Its ridges. A few varied images to a class want the first, and many similar ones the last.
RIDGES = (3.0, 1.0, 0.3, 0.1)
# The rows on which a scale for logits is estimated.
SCALING_ROWS = 2000


@dataclass(frozen=True, order=True)
class Tuning:
    """What val chooses: each encoder's `emphasis`, C, and the discriminant's share and ridge."""

    emphasis: tuple[float, ...]
    c: float
    blend: float = 0.0
    ridge: float = RIDGES[0]

    @staticmethod
    def of(stored: Mapping[str, Any]) -> "Tuning":
        """Read it from a cell's description, or from a row of cross-validated predictions."""
        return Tuning(tuple(stored["emphasis"]), stored["c"], stored["blend"], stored["ridge"])

    def __str__(self) -> str:
        weights = " : ".join(f"{weight:g}" for weight in self.emphasis)
        encoders = f", with its encoders weighted {weights}" if len(self.emphasis) > 1 else ""
        return f"C = {self.c:g}{encoders}"


def fit_tunings(
    features: Floats,
    widths: Sequence[int],
    targets: Ints,
    classes: int,
    tunings: Iterable[Tuning],
    balanced: bool = False,
) -> Iterator[tuple[Tuning, Linear]]:
    """Yield a model for each distinct tuning. `widths` are the encoders' numbers of features.

    With no images, as a baseline may have, all classes tie.
    """
    wanted = sorted(set(tunings))
    if not len(targets):
        weight = np.zeros((classes, features.shape[1]), np.float32)
        yield from (
            (t, Linear(t.c, weight[0], weight[0] + 1, weight, weight[:, 0])) for t in wanted
        )
        return
    spread = ClassSpread.of(features, targets, classes) if any(t.blend for t in wanted) else None
    sample = features[:: -(-len(features) // SCALING_ROWS)]
    for emphasis, alike in groupby(wanted, key=lambda tuning: tuning.emphasis):
        group, columns = list(alike), _by_column(emphasis, widths)
        ridges = {tuning.ridge for tuning in group if tuning.blend}
        discriminants = {ridge: spread.discriminant(columns, ridge) for ridge in ridges if spread}
        cs = [tuning.c for tuning in group]
        for model in fit_path(features, targets, classes, cs, balanced, columns):
            for tuning in (tuning for tuning in group if tuning.c == model.c):
                if tuning.blend:
                    yield tuning, _blended(model, discriminants[tuning.ridge], tuning.blend, sample)
                else:
                    yield tuning, model


def fit_tuning(
    features: Floats,
    widths: Sequence[int],
    targets: Ints,
    classes: int,
    tuning: Tuning,
    balanced: bool = False,
) -> Linear:
    [(_, model)] = fit_tunings(features, widths, targets, classes, [tuning], balanced)
    return model


def tune_probe(
    features: Floats, widths: Sequence[int], task: Task, params: Probe, balanced: bool = False
) -> tuple[Linear, Tuning]:
    """Fit on the train rows, with the tuning that does best on the val rows.

    Without `params.blend`, best is by top-1, as in the paper. With it, best is by the Brier score
    once calibrated, which is much less noisy on a small val.
    """
    train, val, classes = features[task.rows["train"]], features[task.rows["val"]], task.classes
    targets, answers = task.labels("train"), task.labels("val")
    emphasis, ridge = (1.0,) * len(widths), RIDGES[0]
    if len(targets) and (params.blend or len(widths) > 1):
        spread = ClassSpread.of(train, targets, len(classes))
        emphasis, ridge = _tune_discriminant(spread, widths, val, answers)

    blends = (0.0, BLEND) if params.blend else (0.0,)
    tunings = {Tuning(emphasis, c, share, ridge) for c, share in product(params.c, blends)}
    models = fit_tunings(train, widths, targets, len(classes), tunings, balanced)
    fitted = dict(track(models, len(tunings), "Fitting the probe"))
    if params.blend:
        losses = {tuning: _brier(model, val, answers) for tuning, model in fitted.items()}
        plain, blended = (
            min((one for one in losses if one.blend == share), key=lambda one: losses[one].mean())
            for share in blends
        )
        best = plain if _clearly_less(losses[plain], losses[blended]) else blended
    else:
        best = max(fitted, key=lambda tuning: merit(fitted[tuning].probs(val), answers))
    return fitted[best], best


def _tune_discriminant(
    spread: ClassSpread, widths: Sequence[int], val: Floats, answers: Ints
) -> tuple[tuple[float, ...], float]:
    """Return the encoders' emphasis and the ridge that suit val.

    One encoder is lowered at a time, if that helps by more than a standard error. The discriminant
    stands in for the probe here, since each new emphasis costs it only one solve.
    """

    def losses(emphasis: tuple[float, ...], ridge: float) -> Floats:
        return _brier(spread.discriminant(_by_column(emphasis, widths), ridge), val, answers)

    best = (1.0,) * len(widths)
    by_ridge = {ridge: losses(best, ridge) for ridge in RIDGES}
    ridge = min(by_ridge, key=lambda ridge: by_ridge[ridge].mean())
    least = by_ridge[ridge]
    while True:
        tried = {
            lowered: losses(lowered, ridge)
            for i, weight in product(range(len(best)), EMPHASES)
            if weight < best[i] and max(lowered := (*best[:i], weight, *best[i + 1 :])) == 1
        }
        better = [emphasis for emphasis, loss in tried.items() if _clearly_less(loss, least)]
        if not better:
            return best, ridge
        best = min(better, key=lambda emphasis: tried[emphasis].mean())
        least = tried[best]


def _clearly_less(losses: Floats, others: Floats) -> bool:
    """Whether the mean of `losses` is below that of the paired `others` by a standard error."""
    saved = others - losses
    return bool(saved.mean() > saved.std() / len(saved) ** 0.5)


def _brier(model: Linear, features: Floats, targets: Ints) -> Floats:
    """Each image's Brier score, at the temperature that suits these images."""
    logits = model.logits(features)
    few = slice(None, None, -(-len(targets) // SCALING_ROWS))
    errors = tempered(logits, fit_temperature(logits[few], targets[few]))
    errors[np.arange(len(targets)), targets] -= 1
    return np.asarray(np.square(errors).sum(axis=1))


@on_one_core
def _blended(model: Linear, discriminant: Linear, share: float, sample: Floats) -> Linear:
    """Mix the two classifiers' logits, at the scale that `model`'s have on `sample`."""
    present = model.bias > ABSENT_CLASS_BIAS / 2
    ours, theirs = (
        one.logits(sample)[:, present].var(axis=1).mean() for one in (model, discriminant)
    )
    factor = share * float(np.sqrt(ours / theirs)) if theirs else 0.0
    bias = np.where(present, (1 - share) * model.bias + factor * discriminant.bias, model.bias)
    weight = (1 - share) * model.weight + factor * discriminant.weight
    return replace(model, weight=weight, bias=bias)


def _by_column(emphasis: Sequence[float], widths: Sequence[int]) -> Floats:
    return np.repeat(np.array(emphasis, np.float32), widths)
