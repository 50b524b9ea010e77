"""Logistic regression on standardized features, shared by the filter and the probe.

The objective is scikit-learn's. It is minimised along the features' principal axes, where the
Hessian is nearly diagonal, so it takes a fraction of the steps.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax

from rennet.base.arrays import Floats, Ints
from rennet.base.workers import one_blas_thread
from rennet.numerics.lbfgs import Slope, minimize
from rennet.numerics.slicing import map_slices

# The bias of a class with no training image. Its probability is exactly 0, and its column stays.
NEVER = -1e30
# Rows are taken in blocks of one size and summed in order, so no result depends on the cores.
BLOCK = 1024
# Probabilities below e to this would end as subnormal numbers, which are slow to multiply.
LEAST_LOGIT = -40.0


@dataclass(frozen=True)
class Linear:
    """softmax(((features - mean) / scale) @ weight.T + bias), with a `weight` row per class."""

    c: float
    mean: Floats
    scale: Floats
    weight: Floats
    bias: Floats

    def probs(self, features: Floats) -> Floats:
        probs = np.empty((len(features), len(self.bias)), np.float32)

        def fill(rows: slice) -> None:
            standard = (features[rows].astype(np.float32) - self.mean) / self.scale
            probs[rows] = softmax(standard @ self.weight.T + self.bias, axis=1)

        list(map_slices(fill, len(features), BLOCK))
        return probs


def fit_path(
    features: Floats, targets: Ints, classes: int, cs: Sequence[float], balanced: bool = False
) -> Iterator[Linear]:
    """One model for each inverse strength in `cs`, in rising order, each started from the last."""
    mean, scale, axes, inputs = _principal(features)
    present, answers, counts = np.unique(targets, return_inverse=True, return_counts=True)
    shares = 1 / (len(present) * counts) if balanced else np.full(len(present), 1 / len(targets))
    variances = np.einsum("ij,ij->j", inputs, inputs) / len(inputs)
    loss = partial(_loss, inputs, variances, answers, shares[answers].astype(np.float32))

    found: Floats = np.zeros((len(present), inputs.shape[1]), np.float32)
    found[:, -1] = np.log(shares * counts)
    # The more weights there are, the further the best ones lie from the truth by chance alone.
    tolerance = float(np.clip(1e-9 * found.size, 1e-6, 1e-3))
    path, before = sorted(set(cs)), found
    for place, c in enumerate(path):
        start = found
        if place > 1:  # The weights grow about evenly with log C.
            stride = np.log(c / path[place - 1]) / np.log(path[place - 1] / path[place - 2])
            start = found + min(float(stride), 1) * (found - before)
        # With two classes scikit-learn fits one row of odds, which doubles the penalty.
        penalty = np.full(inputs.shape[1], (1 + (len(present) == 2)) / (c * len(inputs)), "f4")
        penalty[-1] = 0
        weight = np.zeros((classes, len(mean)), np.float32)
        bias = np.full(classes, NEVER, np.float32)
        with one_blas_thread():
            before, found = found, minimize(partial(loss, penalty), start, tolerance)
            weight[present], bias[present] = found[:, :-1] @ axes.T, found[:, -1]
        yield Linear(c, mean, scale, weight, bias)


def _principal(features: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The mean, the scale, the principal axes, and the features along those, with a last 1."""
    standard = features.astype(np.float32)
    mean = standard.mean(axis=0, dtype=np.float64).astype(np.float32)
    standard -= mean
    scale = np.sqrt(np.einsum("ij,ij->j", standard, standard) / len(standard))
    scale[scale == 0] = 1
    standard /= scale
    inputs = np.ones((len(standard), len(mean) + 1), np.float32)
    squares = sum(map_slices(lambda rows: standard[rows].T @ standard[rows], len(inputs), BLOCK))
    with one_blas_thread():
        axes = np.linalg.eigh(squares)[1]
    list(map_slices(lambda r: np.matmul(standard[r], axes, inputs[r, :-1]), len(inputs), BLOCK))
    return mean, scale, axes, inputs


def _loss(
    inputs: Floats, variances: Floats, answers: Ints, shares: Floats, penalty: Floats, at: Floats
) -> Slope:
    """The cross-entropy of the weights `at`, each row counting for its share, and the penalty."""

    def part(rows: slice) -> tuple[float, Floats, Floats]:
        logits, share = inputs[rows] @ at.T, shares[rows]
        logits -= logits.max(axis=1, keepdims=True)
        own = np.arange(len(logits)), answers[rows]
        right = logits[own]
        errors = np.exp(np.maximum(logits, LEAST_LOGIT, out=logits), out=logits)
        totals = errors.sum(axis=1)
        errors *= (share / totals)[:, None]
        doubt = errors.sum(axis=0) - np.einsum("ij,ij,i->j", errors, errors, 1 / share)
        errors[own] -= share
        return float(share @ (np.log(totals, dtype="f8") - right)), errors.T @ inputs[rows], doubt

    gradient, doubts = penalty * at, np.full(len(at), 1e-6 / len(at), np.float32)
    value = float(np.vdot(gradient, at)) / 2
    for own_value, own_gradient, doubt in map_slices(part, len(inputs), BLOCK):
        value += own_value
        gradient += own_gradient
        doubts += doubt.clip(0)
    return Slope(value, gradient, np.outer(doubts, variances) + penalty)


def merit(probs: Floats, targets: Ints) -> tuple[float, float]:
    """What C is chosen on: top-1 accuracy, and between equals the mean log-likelihood."""
    likelihood = probs[np.arange(len(targets)), targets].clip(1e-12)
    return float(np.mean(probs.argmax(axis=1) == targets)), float(np.log(likelihood).mean())
