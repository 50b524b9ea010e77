"""A model of label noise, fitted together with a weight for each source of evidence.

The true class has probabilities softmax(Σ weight · evidence). With probability `rate` the label is
another class, drawn from the true class's row of `flips`.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from rennet.base.arrays import Floats, Ints

# Bounds on the share of wrong labels. Beyond them, one can't be told from a classifier's mistake.
LEAST_RATE, MOST_RATE = 0.005, 0.7
# The standard deviation of a normal prior on each weight. On real data, 2 to 10 rank alike.
WEIGHT_SPREAD = 10
# The Dirichlet priors on `flips` to choose from: a prior's strength in pseudo-counts, and the share
# of those that goes to classes that look alike.
STRENGTHS, LIKENESSES = (1, 3, 10, 30, 1000), (0, 0.5, 0.9)
TINY = 1e-30
# L-BFGS stops when the gradient vanishes, which takes about 30 steps.
UNTIL_FLAT = {"ftol": 0, "gtol": 1e-7, "maxiter": 200}


@dataclass(frozen=True)
class Noise:
    """The model's parameters. `flips` is the transition matrix of wrong labels: (true, label).

    `usual_flip` is the geometric mean of `flips` over the wrong labels. In every method, `evidence`
    is (sources, rows, classes).
    """

    weights: Floats
    rate: float
    flips: Floats
    usual_flip: float = 1.0

    @staticmethod
    def first_guess(sources: int, classes: int) -> "Noise":
        uniform = (1 - np.eye(classes, dtype=np.float32)) / max(1, classes - 1)
        return Noise(np.full(sources, 1.5 / sources), 0.1, uniform)

    def probs(self, evidence: Floats) -> Floats:
        """Return the probabilities of the true class, from the evidence without the label."""
        return np.asarray(
            softmax(np.tensordot(self.weights.astype(evidence.dtype), evidence, 1), 1)
        )

    def joint(self, probs: Floats, labels: Ints, flips: Floats | None = None) -> Floats:
        """Return P(true class, given label) for each row and class.

        `flips`, if given, has each row's own transition probabilities into its label.
        """
        rows = np.arange(len(labels))
        joint = probs * (self.flips.T[labels] if flips is None else flips) * self.rate
        joint[rows, labels] = probs[rows, labels] * (1 - self.rate) + TINY
        return joint

    def doubt(self, probs: Floats, labels: Ints) -> Floats:
        """Return the probability that each label is wrong.

        A label flipped to a similar class looks like a classifier's own mistake, so using `flips`
        here would rank those mistakes high. Every flip gets the same probability instead: the
        geometric mean of a uniform flip and the `usual_flip`.
        """
        at_label, others = (np.arange(len(labels)), labels), probs.astype(np.float64)
        right, others[at_label] = others[at_label] * (1 - self.rate) + TINY, 0
        wrong = (
            self.rate * others.sum(axis=1) * (self.usual_flip / max(1, len(self.flips) - 1)) ** 0.5
        )
        return np.asarray(wrong / (wrong + right))


def fit_weights(
    start: Noise,
    evidence: Floats,
    labels: Ints,
    flips: Floats | None = None,
    most_rate: float = MOST_RATE,
) -> Noise:
    """Fit the weights and the rate to the labels, by maximum a posteriori estimation.

    The search runs to the peak in float64, so that a CPU's rounding does not decide where it stops.
    """
    rows, evidence = np.arange(len(labels)), evidence.astype(np.float64)
    row_flips = start.flips.T[labels] if flips is None else flips

    def loss(values: Floats) -> tuple[float, Floats]:
        noise = replace(start, weights=values[:-1], rate=float(values[-1]))
        probs = noise.probs(evidence)
        joint = noise.joint(probs, labels, row_flips)
        likelihood = joint.sum(axis=1, keepdims=True)
        posterior = joint / likelihood
        wrong = len(labels) - posterior[rows, labels].sum()
        by_rate = (noise.rate * len(labels) - wrong) / (noise.rate * (1 - noise.rate))
        by_weight = np.tensordot(evidence, probs - posterior, 2)
        penalty, by_prior = _penalty(noise)
        value = penalty - float(np.log(likelihood).sum())
        return value / len(labels), (np.append(by_weight, by_rate) + by_prior) / len(labels)

    bounds = [(0.0, None)] * len(evidence) + [
        (LEAST_RATE, float(np.clip(most_rate, LEAST_RATE, MOST_RATE)))
    ]
    first = np.append(start.weights, start.rate)
    *weights, rate = minimize(loss, first, jac=True, bounds=bounds, options=UNTIL_FLAT).x
    return replace(start, weights=np.array(weights), rate=float(rate))


def _penalty(noise: Noise) -> tuple[float, Floats]:
    """Return the negative log of a weak prior on the weights and the rate, and its gradient.

    Where classes are well separated, a confident classifier with some wrong labels explains the
    data as well as an unconfident one with none, and ever larger weights do too. The prior breaks
    the tie. It adds one wrong and one right label (Laplace's rule), grows with the sum of the
    weights (except the last, which is for the class sizes), and is normal in each weight.
    """
    weights, variance = noise.weights, noise.rate * (1 - noise.rate)
    confidence, by_weight = 1 + weights[:-1].sum(), weights / WEIGHT_SPREAD**2
    value = weights @ by_weight / 2 - np.log(confidence) - np.log(variance)
    by_weight[:-1] -= 1 / confidence
    return float(value), np.append(by_weight, (2 * noise.rate - 1) / variance)


def fit_flips(
    noise: Noise, probs: Floats, labels: Ints, flips: Floats | None
) -> tuple[Noise, Floats]:
    """Estimate the transition matrix from the expected counts of wrong labels.

    Also returns each row's leave-one-out transition probabilities. The prior is chosen on those, so
    that a wrong label can't make its own flip look common.
    """
    rows, classes = np.arange(len(labels)), probs.shape[1]
    wrong_from = noise.joint(probs, labels, flips)
    wrong_from /= wrong_from.sum(axis=1, keepdims=True)
    wrong_from[rows, labels] = 0
    counts = wrong_from.T @ np.eye(classes, dtype=np.float32)[labels]
    uniform = Noise.first_guess(1, classes).flips
    alike = (probs.T @ probs + 1e-9) * uniform
    alike /= alike.sum(axis=1, keepdims=True) + TINY

    def fit_with_prior(strength: float, likeness: float) -> tuple[float, Noise, Floats]:
        smoothed = counts + strength * (likeness * alike + (1 - likeness) * uniform)
        totals = counts.sum(axis=1) + strength
        row_flips = (smoothed.T[labels] - wrong_from).clip(0) / (totals - wrong_from)
        likelihood = np.log(noise.joint(probs, labels, row_flips).sum(axis=1)).sum()
        usual = float(
            np.exp((wrong_from * np.log(row_flips + TINY)).sum() / (wrong_from.sum() + TINY))
        )
        fitted = replace(noise, flips=smoothed / totals[:, None], usual_flip=usual)
        return float(likelihood), fitted, row_flips

    fits = (fit_with_prior(*prior) for prior in product(STRENGTHS, LIKENESSES))
    return max(fits, key=lambda fit: fit[0])[1:]
