"""Logistic regression on standardized features, shared by the filter and the probe.

The objective is scikit-learn's. It is minimised along the features' principal axes, where the
Hessian is nearly diagonal, so it takes a fraction of the steps.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax

from rennet.base.arrays import Floats, Ints
from rennet.base.workers import one_blas_thread
from rennet.numerics.lbfgs import Objective, minimize
from rennet.numerics.slicing import map_slices
from rennet.numerics.whitening import principal_axes

# The bias of a class with no training image. Its probability is exactly 0, and its column stays.
ABSENT_CLASS_BIAS = -1e30
# Rows are taken in blocks of one size and summed in order, so no result depends on the cores.
BLOCK = 1024
# Lower logits are raised to this, or they would give subnormal floats, which are slow to multiply.
MIN_LOGIT = -40.0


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

    def _by_block(self, features: Floats, finish: Callable[[Floats], Floats]) -> Floats:
        outputs = np.empty((len(features), len(self.bias)), np.float32)

        def fill(rows: slice) -> None:
            standard = (features[rows].astype(np.float32) - self.mean) / self.scale
            outputs[rows] = finish(standard @ self.weight.T + self.bias)

        list(map_slices(fill, len(features), BLOCK))
        return outputs


def fit_path(
    features: Floats,
    targets: Ints,
    classes: int,
    cs: Sequence[float],
    balanced: bool = False,
    emphasis: Floats | None = None,
) -> Iterator[Linear]:
    """Yield a fitted model for each value of C in `cs`, from the smallest to the largest.

    Each fit is warm-started from the ones before. With `balanced`, every class has the same total
    weight in the loss. `emphasis` multiplies each standardized feature, so a low one is penalised
    more.
    """
    mean, scale, axes, inputs = _standardize_and_rotate(features, emphasis)
    present, class_of, counts = np.unique(targets, return_inverse=True, return_counts=True)
    class_weights = (
        1 / (len(present) * counts) if balanced else np.full(len(present), 1 / len(targets))
    )
    variances = np.einsum("ij,ij->j", inputs, inputs) / len(inputs)
    loss = partial(_loss, inputs, variances, class_of, class_weights[class_of].astype(np.float32))

    solution: Floats = np.zeros((len(present), inputs.shape[1]), np.float32)
    solution[:, -1] = np.log(class_weights * counts)
    # A model with more weights has more sampling error, so it needs a less exact optimum.
    tolerance = float(np.clip(1e-9 * solution.size, 1e-6, 1e-3))
    path, previous = sorted(set(cs)), solution
    for i, c in enumerate(path):
        start = solution
        if i > 1:  # Extrapolate, since the weights grow about linearly with log C.
            stride = np.log(c / path[i - 1]) / np.log(path[i - 1] / path[i - 2])
            start = solution + min(float(stride), 1) * (solution - previous)
        # With two classes scikit-learn fits a single row of weights, which doubles the penalty.
        penalty = np.full(inputs.shape[1], (1 + (len(present) == 2)) / (c * len(inputs)), "f4")
        penalty[-1] = 0
        weight = np.zeros((classes, len(mean)), np.float32)
        bias = np.full(classes, ABSENT_CLASS_BIAS, np.float32)
        with one_blas_thread():
            previous, solution = solution, minimize(partial(loss, penalty), start, tolerance)
            weight[present], bias[present] = solution[:, :-1] @ axes.T, solution[:, -1]
        yield Linear(c, mean, scale, weight, bias)


def standardize(features: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each feature's mean and standard deviation, and the standardized float32 features."""
    standard = features.astype(np.float32)
    mean = standard.mean(axis=0, dtype=np.float64).astype(np.float32)
    standard -= mean
    scale = np.sqrt(np.einsum("ij,ij->j", standard, standard) / len(standard))
    scale[scale == 0] = 1
    standard /= scale
    return mean, scale, standard


def _standardize_and_rotate(
    features: Floats, emphasis: Floats | None
) -> tuple[Floats, Floats, Floats, Floats]:
    """Standardize the features, multiply them by `emphasis`, and rotate them onto their axes.

    Returns the mean, the scale, the matrix that does the rest, and the rotated features with a last
    column of ones for the bias.
    """
    mean, scale, standard = standardize(features)
    if emphasis is not None:
        standard *= emphasis
    inputs = np.ones((len(standard), len(mean) + 1), np.float32)
    _, axes = principal_axes(standard)
    list(map_slices(lambda r: np.matmul(standard[r], axes, inputs[r, :-1]), len(inputs), BLOCK))
    return mean, scale, axes if emphasis is None else axes * emphasis[:, None], inputs


def _loss(
    inputs: Floats,
    variances: Floats,
    targets: Ints,
    row_weights: Floats,
    penalty: Floats,
    weights: Floats,
) -> Objective:
    """Compute the weighted cross-entropy of `weights`, plus their L2 `penalty`.

    The Hessian's diagonal is estimated as each class's weighted sum of p(1 - p), times each input's
    variance.
    """

    def part(rows: slice) -> tuple[float, Floats, Floats]:
        logits, row_weight = inputs[rows] @ weights.T, row_weights[rows]
        logits -= logits.max(axis=1, keepdims=True)
        at_target = np.arange(len(logits)), targets[rows]
        target_logits = logits[at_target]
        errors = np.exp(np.maximum(logits, MIN_LOGIT, out=logits), out=logits)
        totals = errors.sum(axis=1)
        errors *= (row_weight / totals)[:, None]
        block_variances = errors.sum(axis=0) - np.einsum(
            "ij,ij,i->j", errors, errors, 1 / row_weight
        )
        errors[at_target] -= row_weight
        return (
            float(row_weight @ (np.log(totals, dtype="f8") - target_logits)),
            errors.T @ inputs[rows],
            block_variances,
        )

    gradient, class_variances = (
        penalty * weights,
        np.full(len(weights), 1e-6 / len(weights), np.float32),
    )
    value = float(np.vdot(gradient, weights)) / 2
    for block_value, block_gradient, block_variances in map_slices(part, len(inputs), BLOCK):
        value += block_value
        gradient += block_gradient
        class_variances += block_variances.clip(0)
    return Objective(value, gradient, np.outer(class_variances, variances) + penalty)


def merit(probs: Floats, targets: Ints) -> tuple[float, float]:
    """Score a model for the choice of C: top-1 accuracy, then mean log-likelihood for ties."""
    likelihood = probs[np.arange(len(targets)), targets].clip(1e-12)
    return float(np.mean(probs.argmax(axis=1) == targets)), float(np.log(likelihood).mean())
