"""A filter that starts from words and learns from labels, and which labels would teach it most."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import scipy
from scipy.special import expit

from rennet.base.arrays import Floats, Ints
from rennet.numerics.logistic import Linear
from rennet.numerics.slicing import on_one_core

# At this many labels the prompts count for half.
HALF_TRUST = 20
# The C until there are labels enough to choose one. 512 features then move the log-odds by about 2,
# and the intercept is expected to move them as far.
FIRST_C, INTERCEPT = 0.01, 2.0
# Ranking compares every pair of this many images.
POOL = 1000


def with_prompts(features: Floats, odds: Floats | None) -> Floats:
    """Standardized features, and last the prompts' log-odds, which are 0 if there are none."""
    inputs = np.empty((len(features), features.shape[1] + 1), np.float32)
    inputs[:, :-1] = features
    inputs[:, -1] = 0 if odds is None else odds
    inputs[:, :-1] -= inputs[:, :-1].mean(axis=0)
    inputs[:, :-1] /= inputs[:, :-1].std(axis=0).clip(1e-6)
    return inputs


def fit_from_prompts(
    inputs: Floats, targets: Ints, cs: Sequence[float], weights: Floats | None = None
) -> Iterator[Linear]:
    """Balanced logistic regression on top of the prompts' log-odds, which fade as labels come.

    With no labels it is the prompts. Enough labels overrule them, even if they are backwards.
    `weights` says how much each label counts.
    """
    width, counts = inputs.shape[1], np.bincount(targets, weights, minlength=2) + 1
    balance = (counts.mean() / counts)[targets] * (1 if weights is None else weights)
    trust = HALF_TRUST / (HALF_TRUST + len(targets))

    def loss(change: Floats, design: Floats) -> tuple[float, Floats]:
        odds = trust * inputs[:, -1] + design @ change
        value = balance @ (np.logaddexp(0, odds) - targets * odds) + change @ change / 2
        return float(value), design.T @ (balance * (expit(odds) - targets)) + change

    for c in sorted(set(cs)):
        change = scipy.optimize.minimize(
            loss, np.zeros(width), (_design(inputs, c),), "L-BFGS-B", jac=True
        ).x
        weight = np.array([np.zeros(width), [*(c**0.5 * change[:-1]), trust]], np.float32)
        bias = np.array([0, INTERCEPT * change[-1]], np.float32)
        yield Linear(c, np.zeros(width, np.float32), np.ones(width, np.float32), weight, bias)


@on_one_core
def ask(inputs: Floats, told: Mapping[int, bool], passed: Ints, count: int) -> tuple[Ints, Floats]:
    """The rows whose labels would teach most, and their scores. `told` holds the labels so far.

    Each is the one that most lowers the uncertainty about the doubtful images, given those before
    it. So it is doubtful itself, is like many others, and is unlike any that has been asked about.
    The rows that were `passed` over are not asked about again.
    """
    known = np.array(sorted(told), np.int64)
    targets = np.array([told[row] for row in known], np.int64)
    [model] = fit_from_prompts(inputs[known], targets, [FIRST_C])
    scores = expit(inputs @ model.weight[1] + model.bias[1])
    doubt = (scores * (1 - scores)).clip(1e-3)
    unknown = np.flatnonzero(~np.isin(np.arange(len(inputs)), [*known, *passed]))
    luck = np.random.default_rng(0).exponential(size=len(unknown))
    pool = unknown[np.argsort(luck / doubt[unknown] ** 2)[:POOL]]

    labelled, asked = _design(inputs[known], FIRST_C), _design(inputs[pool], FIRST_C)
    precision = np.eye(labelled.shape[1]) + (labelled.T * doubt[known]) @ labelled
    covariance = (asked @ np.linalg.solve(precision, asked.T)).astype(np.float32)
    weights, order = doubt[pool], list[int]()
    for _ in range(min(count, len(pool))):
        noisy = covariance.diagonal() + 1 / weights
        worth = np.square(covariance) @ weights / noisy
        worth[order] = -1
        order.append(best := int(worth.argmax()))
        covariance -= np.outer(covariance[best], covariance[best] / noisy[best])
    return pool[order], scores[pool[order]]


def _design(inputs: Floats, c: float) -> Floats:
    """The features and a constant, scaled so that each coefficient's prior is standard normal."""
    return np.column_stack([c**0.5 * inputs[:, :-1], np.full(len(inputs), INTERCEPT)])
