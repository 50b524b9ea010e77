"""How labels go wrong, and how far to trust each source of evidence. Both are fitted to the data.

The true class has probabilities softmax(Σ weight · evidence). With probability `rate` the label is
another class, drawn from the true class's row of `flips`.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from rennet.base.arrays import Floats, Ints

# Beyond these, a wrong label can't be told from a classifier's mistake.
LEAST_RATE, MOST_RATE = 0.005, 0.7
# The standard deviation of a normal prior on each weight. On real data, 2 to 10 rank alike.
WEIGHT_SPREAD = 10
# The priors for `flips` to choose from: how many flips one counts for, and how much of it goes to
# the classes that look alike.
STRENGTHS, LIKENESSES = (1, 3, 10, 30, 1000), (0, 0.5, 0.9)
TINY = 1e-30
# L-BFGS stops when the gradient vanishes, which takes about 30 steps.
UNTIL_FLAT = {"ftol": 0, "gtol": 1e-7, "maxiter": 200}


@dataclass(frozen=True)
class Noise:
    """`evidence` is always (sources, rows, classes), and `flips` is (true class, label).

    `usual_flip` is the geometric mean of `flips` over the labels that strayed.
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
        """Of the true class, before the label is seen."""
        return np.asarray(
            softmax(np.tensordot(self.weights.astype(evidence.dtype), evidence, 1), 1)
        )

    def joint(self, probs: Floats, labels: Ints, flips: Floats | None = None) -> Floats:
        """Of each true class together with the label. `flips` may give each row its own."""
        rows = np.arange(len(labels))
        joint = probs * (self.flips.T[labels] if flips is None else flips) * self.rate
        joint[rows, labels] = probs[rows, labels] * (1 - self.rate) + TINY
        return joint

    def doubt(self, probs: Floats, labels: Ints) -> Floats:
        """The probability that each label is wrong.

        A flip to a look-alike resembles a classifier's own mistake, so it would rank mistakes high.
        Every flip therefore gets one chance: midway, in logs, from uniform to the `usual_flip`.
        """
        own, others = (np.arange(len(labels)), labels), probs.astype(np.float64)
        right, others[own] = others[own] * (1 - self.rate) + TINY, 0
        wrong = (
            self.rate * others.sum(axis=1) * (self.usual_flip / max(1, len(self.flips) - 1)) ** 0.5
        )
        return np.asarray(wrong / (wrong + right))


def fit_weights(start: Noise, evidence: Floats, labels: Ints, flips: Floats | None = None) -> Noise:
    """The most probable weights and rate, given the labels.

    The search runs to the peak in float64, so that a CPU's rounding does not decide where it stops.
    """
    rows, evidence = np.arange(len(labels)), evidence.astype(np.float64)
    own_flips = start.flips.T[labels] if flips is None else flips

    def loss(values: Floats) -> tuple[float, Floats]:
        noise = replace(start, weights=values[:-1], rate=float(values[-1]))
        probs = noise.probs(evidence)
        joint = noise.joint(probs, labels, own_flips)
        likelihood = joint.sum(axis=1, keepdims=True)
        posterior = joint / likelihood
        wrong = len(labels) - posterior[rows, labels].sum()
        by_rate = (noise.rate * len(labels) - wrong) / (noise.rate * (1 - noise.rate))
        by_weight = np.tensordot(evidence, probs - posterior, 2)
        penalty, by_prior = _penalty(noise)
        value = penalty - float(np.log(likelihood).sum())
        return value / len(labels), (np.append(by_weight, by_rate) + by_prior) / len(labels)

    bounds = [(0.0, None)] * len(evidence) + [(LEAST_RATE, MOST_RATE)]
    first = np.append(start.weights, start.rate)
    *weights, rate = minimize(loss, first, jac=True, bounds=bounds, options=UNTIL_FLAT).x
    return replace(start, weights=np.array(weights), rate=float(rate))


def _penalty(noise: Noise) -> tuple[float, Floats]:
    """Minus the log of a weak prior on the weights and the rate, and its gradient.

    Where classes lie far apart, a sure classifier with wrong labels and an unsure one with none
    explain the labels equally well, and so do ever larger weights. The prior settles that. It adds
    one wrong and one right label (Laplace's rule), grows with the sum of the weights other than the
    last, which is for the classes' sizes, and is normal in each weight.
    """
    weights, variance = noise.weights, noise.rate * (1 - noise.rate)
    sureness, by_weight = 1 + weights[:-1].sum(), weights / WEIGHT_SPREAD**2
    value = weights @ by_weight / 2 - np.log(sureness) - np.log(variance)
    by_weight[:-1] -= 1 / sureness
    return float(value), np.append(by_weight, (2 * noise.rate - 1) / variance)


def fit_flips(
    noise: Noise, probs: Floats, labels: Ints, flips: Floats | None
) -> tuple[Noise, Floats]:
    """Count where each class's labels stray to. Also returns each row's flips, less its own count.

    Those choose the prior, so that a stray label can't make itself look usual.
    """
    rows, classes = np.arange(len(labels)), probs.shape[1]
    strayed = noise.joint(probs, labels, flips)
    strayed /= strayed.sum(axis=1, keepdims=True)
    strayed[rows, labels] = 0
    counts = strayed.T @ np.eye(classes, dtype=np.float32)[labels]
    uniform = Noise.first_guess(1, classes).flips
    alike = (probs.T @ probs + 1e-9) * uniform
    alike /= alike.sum(axis=1, keepdims=True) + TINY

    def under(strength: float, likeness: float) -> tuple[float, Noise, Floats]:
        smoothed = counts + strength * (likeness * alike + (1 - likeness) * uniform)
        totals = counts.sum(axis=1) + strength
        own = (smoothed.T[labels] - strayed).clip(0) / (totals - strayed)
        likelihood = np.log(noise.joint(probs, labels, own).sum(axis=1)).sum()
        usual = float(np.exp((strayed * np.log(own + TINY)).sum() / (strayed.sum() + TINY)))
        fitted = replace(noise, flips=smoothed / totals[:, None], usual_flip=usual)
        return float(likelihood), fitted, own

    return max((under(*prior) for prior in product(STRENGTHS, LIKENESSES)), key=lambda o: o[0])[1:]
