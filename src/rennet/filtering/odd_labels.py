"""Down-weighting the few filter labels that contradict the rest, so they teach the filter little.

People drop a good-looking picture for reasons that its features don't show. With balanced class
weights, three such labels among eight would teach the filter to drop good pictures. Each such
label still decides its own image.
"""

import numpy as np
from scipy.special import expit, logit

from rennet.base.arrays import Bools, Floats

# These were chosen on four filtering tasks: docs/measurements.md has the method.
# The prior probability that a label is odd, and the most labels that can be. More are a pattern.
ODD_SHARE, MOST_ODD = 0.12, 5
# The ridge penalty for each standardized feature.
RIDGE = 0.6
ROUNDS, LEAST_WEIGHT = 4, 1e-3


def label_weights(features: Floats, wanted: Bools) -> Floats:
    """The probability that each label is typical of its kind, given standardized `features`.

    This is EM for label noise. Ridge regression scores each image from the other labels, each
    kind's scores are taken to be normal, and a label that scores like the other kind loses weight.
    """
    axes, lengths, _ = np.linalg.svd(features.astype(np.float64), full_matrices=False)
    design = np.column_stack([axes * lengths, np.ones(len(wanted))])
    penalty = np.diag(np.append(np.full(len(lengths), RIDGE * features.shape[1]), 0.0))
    kinds, signs, weights = wanted.astype(int), np.where(wanted, 1.0, -1.0), np.ones(len(wanted))
    for _ in range(ROUNDS):
        totals = np.bincount(kinds, weights)
        scores = _leave_one_out(design, signs, weights * (totals.mean() / totals)[kinds], penalty)
        means = np.bincount(kinds, weights * scores) / totals
        variance = max(float(np.average((scores - means[kinds]) ** 2, weights=weights)), 1e-9)
        odds = max(means[1] - means[0], 0) * (scores - means.mean()) / variance
        odds += np.log(totals[1] / totals[0])
        weights = expit(signs * odds - logit(ODD_SHARE)).clip(LEAST_WEIGHT)
        weights[np.argsort(weights, kind="stable")[MOST_ODD:]] = 1
    return weights


def _leave_one_out(design: Floats, targets: Floats, weights: Floats, penalty: Floats) -> Floats:
    """What weighted ridge regression predicts for each row when it is fitted on the others."""
    solved = np.linalg.solve((design.T * weights) @ design + penalty, design.T * weights)
    leverage = np.einsum("ij,ji->i", design, solved)
    held_out: Floats = (design @ (solved @ targets) - leverage * targets) / (1 - leverage)
    return held_out
