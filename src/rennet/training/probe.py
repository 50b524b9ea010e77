"""The linear probe on frozen features."""

from collections.abc import Mapping, Sequence

from rennet.base.arrays import Floats, Ints
from rennet.base.progress import track
from rennet.numerics.logistic import Linear, fit_path, merit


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
    path = fit_path(features[train], targets[train], classes, cs, balanced)
    models = track(path, len(set(cs)), "Fitting the probe")
    return max(models, key=lambda model: merit(model.probs(features[val]), targets[val]))
