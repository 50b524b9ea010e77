"""Logistic regression on standardized features, shared by the filter and the probe.

The objective is scikit-learn's. L-BFGS minimises it along the principal axes of the spread within a
class, where each class's Hessian is nearly a diagonal plus the outer product of the class's mean.
Preconditioned by that, it takes a small fraction of the steps.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from rennet.base.arrays import Floats, Ints
from rennet.base.workers import one_blas_thread
from rennet.numerics.class_spread import BLOCK, ClassSpread
from rennet.numerics.lbfgs import Objective, minimize
from rennet.numerics.slicing import map_slices, stack_slices

# The bias of a class with no training image. Its probability is exactly 0, and its column stays.
ABSENT_CLASS_BIAS = -1e30
# Lower logits are raised to this, or they would give subnormal floats, which are slow to multiply.
MIN_LOGIT = -40.0
# The rows that a class is unsure of lie about its own mean, or about the other classes' means. This
# is the share of the first kind. From 0.5 to 0.8 took equally many steps.
NEAR_OWN_MEAN = 0.5
# A fit passes through these values of C on the way to a higher one, each to a loose tolerance. From
# a cold start at a high C the steps overshoot, so it takes longer, and can stall far from the end.
ON_THE_WAY, LOOSE = (0.001, 0.01, 0.1, 1.0), 0.03


@dataclass(frozen=True)
class Linear:
    """A fitted model: softmax(((features - mean) / scale) @ weight.T + bias).

    `weight` has a row per class. `c` is the inverse regularisation strength, scikit-learn's C.
    """

    c: float
    mean: Floats
    scale: Floats
    weight: Floats
    bias: Floats

    def logits(self, features: Floats) -> Floats:
        return self._by_block(features, lambda logits: logits)

    def probs(self, features: Floats) -> Floats:
        return self._by_block(features, partial(softmax, axis=1))

    def predict(self, features: Floats) -> Ints:
        """Each row's likeliest class."""
        return np.asarray(self._by_block(features, partial(np.argmax, axis=1)))

    def scaled(self, factor: float) -> "Linear":
        """The model whose logits are `factor` times these."""
        return replace(self, weight=self.weight * factor, bias=self.bias * factor)

    def _by_block(self, features: Floats, finish: Callable[[Floats], Any]) -> Floats:
        def output(rows: slice) -> Any:
            standard = (features[rows].astype(np.float32) - self.mean) / self.scale
            return finish((standard @ self.weight.T + self.bias).astype(np.float32, copy=False))

        return stack_slices(output, len(features), BLOCK)


def fit_path(
    features: Floats, targets: Ints, classes: int, cs: Sequence[float], balanced: bool = False
) -> Iterator[Linear]:
    """Yield a fitted model for each value of C in `cs`, from the smallest to the largest.

    Each fit is warm-started from the ones before. With `balanced`, every class has the same total
    weight in the loss.
    """
    emphasis = np.ones(features.shape[1], np.float32)
    yield from fit_spread(ClassSpread(features, targets, classes), emphasis, cs, balanced)


def fit_spread(
    spread: ClassSpread, emphasis: Floats, cs: Sequence[float], balanced: bool, rough: bool = False
) -> Iterator[Linear]:
    """`fit_path` for a `spread` that is at hand. A `rough` fit stops sooner.

    `emphasis` multiplies each standardized feature, so a low one is penalised more.
    """
    loss, present = _Loss(spread, emphasis, balanced), spread.present
    solution = loss.start()
    # A model with more weights has more sampling error, so it needs a less exact optimum.
    tolerance = min(1e-7 * solution.size, 1e-2) if rough else min(1e-9 * solution.size, 1e-3)
    path, previous = sorted({*cs, *(c for c in ON_THE_WAY if c < max(cs))}), solution
    for i, c in enumerate(path):
        start = solution
        if i > 1:  # Extrapolate, since the weights grow about linearly with log C.
            stride = np.log(c / path[i - 1]) / np.log(path[i - 1] / path[i - 2])
            start = solution + min(float(stride), 1) * (solution - previous)
        # With two classes scikit-learn fits a single row of weights, which doubles the penalty.
        penalty = np.full(solution.shape[1], (1 + (len(present) == 2)) / (c * spread.size), "f4")
        penalty[-1] = 0
        enough = tolerance if c in cs else LOOSE
        with one_blas_thread():
            previous, solution = solution, minimize(partial(loss.at, penalty), start, enough)
        if c not in cs:
            continue
        weight = np.zeros((spread.classes, len(emphasis)), np.float32)
        bias = np.full(spread.classes, ABSENT_CLASS_BIAS, np.float32)
        with one_blas_thread():
            weight[present], bias[present] = solution[:, :-1] @ loss.axes.T, solution[:, -1]
        yield Linear(c, spread.mean, spread.scale, weight, bias)


@dataclass(frozen=True)
class _ByClass(Objective):
    """Each class's Hessian is taken to be its `curvature` plus the outer product of its `spike`."""

    spike: Floats

    def precondition(self, direction: Floats) -> Floats:
        """Solve by the Sherman-Morrison formula, and keep the classes' weights summing to 0.

        They do at the optimum. Only the penalty would pull them back there, and that is slow.
        """
        bent = self.spike / self.curvature
        along = np.vecdot(bent, direction) / (1 + np.vecdot(bent, self.spike))
        solved = direction / self.curvature - bent * along[:, None]
        return np.asarray(solved - solved.mean(axis=0))


class _Loss:
    """The weighted cross-entropy. A class's row of weights has one for each axis, then the bias."""

    def __init__(self, spread: ClassSpread, emphasis: Floats, balanced: bool) -> None:
        counts = spread.counts
        self.spread = spread
        self.shares = np.full(len(counts), 1 / len(counts)) if balanced else counts / spread.size
        self.row_weights = (self.shares / counts).astype(np.float32)[spread.class_of]
        within, axes = spread.axes(emphasis)
        self.axes = axes * emphasis[:, None]
        with one_blas_thread():
            self.means = np.pad(spread.means @ self.axes, ((0, 0), (0, 1)), constant_values=1)
            between = self.shares.astype(np.float32) @ np.square(self.means)
        self.variances = np.pad(within, (0, 1)) + (1 - NEAR_OWN_MEAN) * between

    def start(self) -> Floats:
        """The best weights that ignore the features."""
        weights = np.zeros_like(self.means)
        weights[:, -1] = np.log(self.shares) - np.log(self.shares).mean()
        return weights

    def at(self, penalty: Floats, weights: Floats) -> Objective:
        """The loss plus an L2 `penalty`. A class's Hessian scales with its sum of p(1 - p)."""
        part = partial(self._part, weights[:, :-1] @ self.axes.T, weights[:, -1])
        parts = map_slices(part, self.spread.size, BLOCK)
        totals = next(parts)
        for more in parts:
            totals = [total + one for total, one in zip(totals, more, strict=True)]
        value, by_weight, by_bias, unsure = totals
        shrinking, unsure = penalty * weights, unsure[:, None] + 1e-6 / len(weights)
        return _ByClass(
            float(value) + float(np.vdot(shrinking, weights)) / 2,
            np.column_stack([by_weight @ self.axes, by_bias]) + shrinking,
            unsure * self.variances + penalty,
            np.sqrt(NEAR_OWN_MEAN * unsure) * self.means,
        )

    def _part(self, weight: Floats, bias: Floats, rows: slice) -> list[Floats]:
        """One block's loss, its gradients by `weight` and by `bias`, and its sums of p(1 - p)."""
        inputs, row_weight = self.spread.standard(rows), self.row_weights[rows]
        logits = weight @ inputs.T  # With a row per class, NumPy's reductions are faster.
        logits += bias[:, None]
        logits -= logits.max(axis=0)
        at_target = self.spread.class_of[rows], np.arange(len(inputs))
        target_logits = logits[at_target]
        errors = np.exp(np.maximum(logits, MIN_LOGIT, out=logits), out=logits)
        totals = errors.sum(axis=0)
        errors *= row_weight / totals
        unsure = errors.sum(axis=1) - np.einsum("ij,ij,j->i", errors, errors, 1 / row_weight)
        errors[at_target] -= row_weight
        value = row_weight @ (np.log(totals, dtype="f8") - target_logits)
        return [value, errors @ inputs, errors.sum(axis=1), unsure.clip(0)]


def merit(probs: Floats, targets: Ints) -> tuple[float, float]:
    """Score a model for the choice of C: top-1 accuracy, then mean log-likelihood for ties."""
    likelihood = probs[np.arange(len(targets)), targets].clip(1e-12)
    return float(np.mean(probs.argmax(axis=1) == targets)), float(np.log(likelihood).mean())
