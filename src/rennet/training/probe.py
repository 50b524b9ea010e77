"""The linear probe on frozen features."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.base.progress import track
from rennet.numerics.logistic import Linear, fit_path, merit
from rennet.split.arms import Task


def probe_path(
    features: Floats, targets: Ints, classes: int, cs: Sequence[float], balanced: bool = False
) -> Iterator[Linear]:
    """Yield a model for each C. With no images, as a baseline may have, all classes tie."""
    if len(targets):
        return fit_path(features, targets, classes, cs, balanced)
    weight = np.zeros((classes, features.shape[1]), np.float32)
    return iter([Linear(min(cs), weight[0], weight[0] + 1, weight, weight[:, 0])])


def fit_probe(
    features: Floats,
    targets: Ints,
    rows: Mapping[str, Ints],
    classes: int,
    cs: Sequence[float],
    balanced: bool = False,
) -> Linear:
    """Fit on the train rows for each C, and return the model that does best on the val rows."""
    train, val = rows["train"], rows["val"]
    path = probe_path(features[train], targets[train], classes, cs, balanced)
    models = track(path, len(set(cs)), "Fitting the probe")
    return max(models, key=lambda model: merit(model.probs(features[val]), targets[val]))


@dataclass(frozen=True)
class Choice:
    """What is chosen for a probe on held-out images: its C, and each encoder's emphasis."""

    c: float
    emphasis: tuple[float, ...]

    def __str__(self) -> str:
        return f"C = {self.c:g}"


def fit_choice(
    features: Floats, widths: Sequence[int], targets: Ints, classes: int, choice: Choice
) -> Linear:
    """Fit a probe on all of these rows."""
    return next(probe_path(features, targets, classes, [choice.c]))


def tune_probe(
    features: Floats, widths: Sequence[int], task: Task, cs: Sequence[float], balanced: bool = False
) -> tuple[Linear, Choice]:
    """Fit on the train rows, with the choice that does best on the val rows."""
    model = fit_probe(features, task.targets, task.rows, len(task.classes), cs, balanced)
    return model, Choice(model.c, (1.0,) * len(widths))
