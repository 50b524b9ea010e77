"""Logistic regression on standardized features, shared by the filter and the probe."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from rennet.base.arrays import Floats, Ints

# The bias of a class with no training image. Its probability is exactly 0, and its column stays.
NEVER = -1e30


@dataclass(frozen=True)
class Linear:
    """softmax(((features - mean) / scale) @ weight.T + bias), with a `weight` row per class."""

    c: float
    mean: Floats
    scale: Floats
    weight: Floats
    bias: Floats

    def probs(self, features: Floats) -> Floats:
        standard = (features.astype(np.float32) - self.mean) / self.scale
        probs: Floats = softmax(standard @ self.weight.T + self.bias, axis=1)
        return probs


def fit_path(
    features: Floats, targets: Ints, classes: int, cs: Sequence[float], balanced: bool = False
) -> Iterator[Linear]:
    """One model for each inverse strength in `cs`, in rising order, each started from the last."""
    # scikit-learn takes a second to import, which a stage that fits nothing should not wait for.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler()
    standard = scaler.fit_transform(features.astype(np.float32))
    mean, scale = scaler.mean_.astype(np.float32), scaler.scale_.astype(np.float32)
    present = np.unique(targets)
    solver = LogisticRegression(
        max_iter=1000, warm_start=True, class_weight="balanced" if balanced else None
    )
    for c in sorted(set(cs)):
        weight = np.zeros((classes, features.shape[1]), dtype=np.float32)
        bias = np.full(classes, NEVER, dtype=np.float32)
        bias[present] = 0
        if len(present) > 1:
            with warnings.catch_warnings():
                # A fit that stops early is still a model, and held-out images judge it.
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "The number of unique classes")
                solver.set_params(C=c).fit(standard, targets)
            # With two classes scikit-learn gives one row: the second's odds against the first.
            fitted = present[-len(solver.coef_) :]
            weight[fitted], bias[fitted] = solver.coef_, solver.intercept_
        yield Linear(c, mean, scale, weight, bias)


def merit(probs: Floats, targets: Ints) -> tuple[float, float]:
    """What C is chosen on: top-1 accuracy, and between equals the mean log-likelihood."""
    likelihood = probs[np.arange(len(targets)), targets].clip(1e-12)
    return float(np.mean(probs.argmax(axis=1) == targets)), float(np.log(likelihood).mean())
