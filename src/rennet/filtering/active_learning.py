"""Active learning for the filter: a model that starts from prompts, and what to label next."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from scipy.special import expit

from rennet.base.arrays import Floats, Ints
from rennet.numerics.class_spread import BLOCK
from rennet.numerics.lbfgs import Objective, minimize
from rennet.numerics.logistic import Linear
from rennet.numerics.slicing import on_one_core, slices

# At this many labels the prompts count for half.
HALF_TRUST = 20
# FIRST_C is the inverse regularization strength until there are enough labels to choose one. With
# it, 512 features move the log-odds by about 2. INTERCEPT, the standard deviation of the
# intercept's prior, is set to match.
FIRST_C, INTERCEPT = 0.01, 2.0
# `ask` ranks a sample of this many images, since it compares every pair of them.
POOL = 1000


def with_prompts(features: Floats, odds: Floats | None, rows: Ints | None = None) -> Floats:
    """Standardized features, and last the prompts' log-odds, which are 0 if there are none.

    It takes only these `rows` of both, if they are given.
    """
    rows = np.arange(len(features)) if rows is None else rows
    inputs = np.empty((len(rows), features.shape[1] + 1), np.float32)
    standard = inputs[:, :-1]
    for block in slices(len(rows), BLOCK):
        standard[block] = features[rows[block]]
    inputs[:, -1] = 0 if odds is None else odds[rows]
    standard -= standard.mean(axis=0, dtype=np.float64).astype(np.float32)
    standard /= np.sqrt(np.einsum("ij,ij->j", standard, standard) / len(rows)).clip(1e-6)
    return inputs


def fit_from_prompts(
    inputs: Floats, targets: Ints, cs: Sequence[float], weights: Floats | None = None
) -> Iterator[Linear]:
    """Yield a class-balanced logistic regression for each C, with the prompts' log-odds as offset.

    The offset shrinks as labels are added. With no labels the model is the prompts alone, and
    enough labels overrule them, even if they are backwards. `weights` are sample weights.
    """
    width, counts = inputs.shape[1], np.bincount(targets, weights, minlength=2) + 1
    balance = (counts.mean() / counts)[targets] * (1 if weights is None else weights)
    trust = HALF_TRUST / (HALF_TRUST + len(targets))

    def loss(design: Floats, change: Floats) -> Objective:
        odds = trust * inputs[:, -1] + design @ change
        value = balance @ (np.logaddexp(0, odds) - targets * odds) + change @ change / 2
        gradient = design.T @ (balance * (expit(odds) - targets)) + change
        return Objective(float(value), gradient, np.ones(width))

    for c in sorted(set(cs)):
        change = minimize(partial(loss, _design(inputs, c)), np.zeros(width), 1e-9)
        weight = np.array([np.zeros(width), [*(c**0.5 * change[:-1]), trust]], np.float32)
        bias = np.array([0, INTERCEPT * change[-1]], np.float32)
        yield Linear(c, np.zeros(width, np.float32), np.ones(width, np.float32), weight, bias)


@on_one_core
def ask(
    inputs: Floats, answers: Mapping[int, bool], skipped: Ints, count: int
) -> tuple[Ints, Floats]:
    """Choose the `count` rows to label next, and return them with their current scores.

    This is greedy variance reduction under a Laplace approximation. Each row is the one that most
    lowers the variance of the uncertain images' scores, given the rows before it. So it is
    uncertain itself, resembles many others, and is unlike any that is already chosen.

    `answers` holds the labels so far, by row. `skipped` rows are not offered again.
    """
    known = np.array(sorted(answers), np.int64)
    targets = np.array([answers[row] for row in known], np.int64)
    [model] = fit_from_prompts(inputs[known], targets, [FIRST_C])
    scores = expit(inputs @ model.weight[1] + model.bias[1])
    uncertainty = (scores * (1 - scores)).clip(1e-3)
    unknown = np.flatnonzero(~np.isin(np.arange(len(inputs)), [*known, *skipped]))
    # A weighted random sample without replacement, which favours uncertain images.
    draws = np.random.default_rng(0).exponential(size=len(unknown))
    pool = unknown[np.argsort(draws / uncertainty[unknown] ** 2)[:POOL]]

    labelled, candidates = _design(inputs[known], FIRST_C), _design(inputs[pool], FIRST_C)
    precision = np.eye(labelled.shape[1]) + (labelled.T * uncertainty[known]) @ labelled
    covariance = candidates @ np.linalg.solve(precision, candidates.T)
    order = _most_informative(covariance, uncertainty[pool].astype(np.float64), count)
    return pool[order], scores[pool[order]]


def _most_informative(covariance: Floats, weights: Floats, count: int) -> list[int]:
    """Choose rows one by one, each to lower the weighted sum of the variances most.

    Each choice takes the outer product of one of `updates` from the covariance. That is never
    formed: its diagonal, and its `squares` times the weights, are updated in its place.
    """
    updates, order = np.zeros((min(count, len(weights)), len(weights))), list[int]()
    noisy, squares = covariance.diagonal() + 1 / weights, np.square(covariance) @ weights
    for step in range(len(updates)):
        reduction, earlier = squares / noisy, updates[:step]
        reduction[order] = -1
        order.append(best := int(reduction.argmax()))
        update = updates[step] = (covariance[best] - earlier[:, best] @ earlier) / noisy[
            best
        ] ** 0.5
        weighted = update * weights
        moved = covariance @ weighted - (earlier @ weighted) @ earlier
        squares += update * (update * (update @ weighted) - 2 * moved)
        noisy -= np.square(update)
    return order


def _design(inputs: Floats, c: float) -> Floats:
    """The features and a constant, scaled so that each coefficient's prior is standard normal."""
    return np.column_stack([c**0.5 * inputs[:, :-1], np.full(len(inputs), INTERCEPT)])
