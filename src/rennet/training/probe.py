"""The linear probe on frozen features.

It is logistic regression, blended with a discriminant (`numerics/discriminant.py`). The blend is
still one linear layer. Val chooses the discriminant's ridge, then how much each encoder counts, and
then C, the blend and the logits' scale.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby, product
from typing import Any

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.base.progress import track
from rennet.config import Probe
from rennet.numerics.class_spread import ClassSpread
from rennet.numerics.discriminant import discriminant
from rennet.numerics.logistic import ABSENT_CLASS_BIAS, Linear, fit_spread, merit
from rennet.numerics.slicing import on_one_core, slices
from rennet.numerics.temperature import fit_temperature, tempered
from rennet.split.arms import Task
from rennet.training.probe_cache import Fitted, cached_fit

# What an encoder's standardized features may be multiplied by. The last leaves it almost no say.
EMPHASES = (1.0, 0.5, 0.2)
# The discriminant's share of the logits, unless val shows that plain logistic regression is better.
BLEND = 0.9
# Its ridges. A few varied images to a class want the first, and many similar ones the last.
RIDGES = (3.0, 1.0, 0.3, 0.1)
# The rows on which a scale for logits is estimated.
SCALING_ROWS = 2000
# More val images than this would not change the tuning, and only take time and memory.
TUNING_ROWS = 25_000


@dataclass(frozen=True, order=True)
class Tuning:
    """What val chooses: each encoder's `emphasis`, C, and the discriminant's share and ridge.

    `logit_scale` multiplies the logits. It changes no prediction, so tunings that differ only in it
    are equal.
    """

    emphasis: tuple[float, ...]
    c: float
    blend: float = 0.0
    ridge: float = RIDGES[0]
    logit_scale: float = field(default=1.0, compare=False)

    @staticmethod
    def of(stored: Mapping[str, Any]) -> "Tuning":
        """Read it from a cell's description, or from a row of cross-validated predictions."""
        numbers = stored["c"], stored["blend"], stored["ridge"], stored.get("logit_scale", 1.0)
        return Tuning(tuple(stored["emphasis"]), *numbers)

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
) -> dict[Tuning, Linear]:
    """Fit a model for each distinct tuning. `widths` are the encoders' numbers of features."""
    wanted = sorted(dict.fromkeys(tunings))
    unscaled = [replace(tuning, logit_scale=1.0) for tuning in wanted]

    def fit() -> Fitted:
        spread = ClassSpread(features, targets, classes)
        return [(asdict(t), model) for t, model in _fit_all(spread, widths, unscaled, balanced)]

    if not len(targets):
        return dict.fromkeys(wanted, _guessing(classes, sum(widths)))
    fitted = cached_fit(fit, [features, targets], list(widths), classes, unscaled, balanced)
    return {t: model.scaled(t.logit_scale) for t, (_, model) in zip(wanted, fitted, strict=True)}


def fit_tuning(
    features: Floats,
    widths: Sequence[int],
    targets: Ints,
    classes: int,
    tuning: Tuning,
    balanced: bool = False,
) -> Linear:
    return fit_tunings(features, widths, targets, classes, [tuning], balanced)[tuning]


def tune_probe(
    features: Floats, widths: Sequence[int], task: Task, params: Probe, balanced: bool = False
) -> tuple[Linear, Tuning]:
    """Fit on the train rows, with the tuning that does best on the val rows.

    Without `params.blend`, best is by top-1, as in the paper. With it, best is by the Brier score
    once calibrated, which is much less noisy on a small val. That ignores the logits' scale, so the
    model then gets the scale that calibrates it, or rescoring would sum flat probabilities.
    """
    val_rows = task.rows["val"]
    if params.blend:
        val_rows = val_rows[:: _stride(len(val_rows), TUNING_ROWS)]
    train, targets, classes = features[task.rows["train"]], task.labels("train"), len(task.classes)
    val, answers = features[val_rows].astype(np.float32), task.targets[val_rows]

    def fit() -> Fitted:
        spread = ClassSpread(train, targets, classes)
        tuning, model = _tune(spread, widths, val, answers, params, balanced)
        return [(asdict(tuning), model)]

    if not len(targets):
        return _guessing(classes, sum(widths)), Tuning((1.0,) * len(widths), min(params.c))
    settings = list(widths), classes, params.c, params.blend, balanced
    [(tuning, model)] = cached_fit(fit, [train, targets, val, answers], *settings)
    return model, Tuning.of(tuning)


def _guessing(classes: int, width: int) -> Linear:
    """The model for no images, as a baseline may have. All classes tie."""
    weight = np.zeros((classes, width), np.float32)
    return Linear(0.0, weight[0], weight[0] + 1, weight, np.zeros(classes, np.float32))


def _fit_all(
    spread: ClassSpread, widths: Sequence[int], tunings: Sequence[Tuning], balanced: bool
) -> Iterator[tuple[Tuning, Linear]]:
    """Yield a model for each of the sorted `tunings`. Those with one emphasis share their work."""
    sample = spread.features[:: _stride(spread.size, SCALING_ROWS)].astype(np.float32)
    for emphasis, alike in groupby(tunings, key=lambda tuning: tuning.emphasis):
        group, columns = list(alike), _by_column(emphasis, widths)
        ridges = {tuning.ridge for tuning in group if tuning.blend}
        partners = {ridge: discriminant(spread, columns, ridge) for ridge in ridges}
        cs = [tuning.c for tuning in group]
        rough = all(tuning.blend for tuning in group)  # It is then only a tenth of the logits.
        for model in fit_spread(spread, columns, cs, balanced, rough):
            for tuning in (tuning for tuning in group if tuning.c == model.c):
                if tuning.blend:
                    yield tuning, _blended(model, partners[tuning.ridge], tuning.blend, sample)
                else:
                    yield tuning, model


def _tune(
    spread: ClassSpread,
    widths: Sequence[int],
    val: Floats,
    answers: Ints,
    params: Probe,
    balanced: bool,
) -> tuple[Tuning, Linear]:
    emphasis, ridge = (1.0,) * len(widths), RIDGES[0]
    if params.blend or len(widths) > 1:
        emphasis, ridge = _tune_discriminant(spread, widths, val, answers)

    blends = (0.0, BLEND) if params.blend else (0.0,)
    tunings = sorted({Tuning(emphasis, c, share, ridge) for c, share in product(params.c, blends)})
    models = _fit_all(spread, widths, tunings, balanced)
    fitted = dict(track(models, len(tunings), "Fitting the probe"))
    if not params.blend:
        return max(fitted.items(), key=lambda pair: merit(pair[1].probs(val), answers))
    losses = {tuning: _brier(model, val, answers) for tuning, model in fitted.items()}
    plain, blended = (
        min((one for one in losses if one.blend == share), key=lambda one: losses[one].mean())
        for share in blends
    )
    best = plain if _clearly_less(losses[plain], losses[blended]) else blended
    scale = float(f"{1 / fit_temperature(fitted[best].logits(val), answers):.4g}")
    return replace(best, logit_scale=scale), fitted[best].scaled(scale)


def _tune_discriminant(
    spread: ClassSpread, widths: Sequence[int], val: Floats, answers: Ints
) -> tuple[tuple[float, ...], float]:
    """Return the encoders' emphasis and the ridge that suit val.

    One encoder is lowered at a time, if that helps by more than a standard error. The discriminant
    stands in for the probe here, since each new emphasis costs it only one solve.
    """

    def losses(emphasis: tuple[float, ...], ridge: float) -> Floats:
        return _brier(discriminant(spread, _by_column(emphasis, widths), ridge), val, answers)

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
    few = slice(None, None, _stride(len(targets), SCALING_ROWS))
    temperature, scores = fit_temperature(logits[few], targets[few]), np.empty(len(targets))
    for rows in slices(len(targets), SCALING_ROWS):
        errors = tempered(logits[rows], temperature)
        errors[np.arange(len(errors)), targets[rows]] -= 1
        scores[rows] = np.square(errors).sum(axis=1)
    return scores


def _stride(rows: int, most: int) -> int:
    """The step that takes at most `most` of `rows`."""
    return max(1, -(-rows // most))


@on_one_core
def _blended(model: Linear, partner: Linear, share: float, sample: Floats) -> Linear:
    """Mix the two classifiers' logits, at the scale that `model`'s have on `sample`."""
    present = model.bias > ABSENT_CLASS_BIAS / 2
    ours, theirs = (one.logits(sample)[:, present].var(axis=1).mean() for one in (model, partner))
    factor = share * float(np.sqrt(ours / theirs)) if theirs else 0.0
    bias = np.where(present, (1 - share) * model.bias + factor * partner.bias, model.bias)
    weight = (1 - share) * model.weight + factor * partner.weight
    return replace(model, weight=weight, bias=bias)


def _by_column(emphasis: Sequence[float], widths: Sequence[int]) -> Floats:
    return np.repeat(np.array(emphasis, np.float32), widths)
