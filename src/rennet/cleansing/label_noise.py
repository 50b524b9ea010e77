"""A model of label noise, fitted together with a weight for each source of evidence.

The true class has probabilities softmax(Σ weight · evidence). With probability `rate` the label is
another class, drawn from the true class's row of `flips`.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import expit, logit, softmax

from rennet.base.arrays import Floats, Ints
from rennet.numerics.newton import Local, minimize_in_box
from rennet.numerics.sums import sum_by

# Bounds on the share of wrong labels. Beyond them, one can't be told from a classifier's mistake.
LEAST_RATE, MOST_RATE = 0.005, 0.7
# The standard deviation of a normal prior on each weight. On real data, 2 to 10 rank alike.
WEIGHT_SPREAD = 10
# The Dirichlet priors on `flips` to choose from: a prior's strength in pseudo-counts, and the share
# of those that goes to classes that look alike.
STRENGTHS, LIKENESSES = (1, 3, 10, 30, 1000), (0, 0.5, 0.9)
TINY = 1e-30
# The search for the weights ends with a step that gains less log-likelihood than this.
LEAST_GAIN = 1e-6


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
    count, at_label = len(labels), (labels, np.arange(len(labels)))
    # With a row per class, NumPy's reductions are faster.
    sources = evidence.transpose(0, 2, 1).astype(np.float64, order="C")
    flat, own = sources.reshape(len(sources), -1), sources[:, *at_label]
    into_label = (start.flips.T[labels] if flips is None else flips).T.astype(np.float64, order="C")

    def model(values: Floats) -> Noise:
        return replace(start, weights=values[:-1], rate=float(expit(values[-1])))

    def loss(values: Floats) -> Local:
        """The negative log posterior. `values` are the weights, then the log-odds of the rate."""
        noise = model(values)
        probs = softmax(np.tensordot(noise.weights, sources, 1), 0)
        joint = probs * into_label * noise.rate
        joint[at_label] = probs[at_label] * (1 - noise.rate) + TINY
        likelihood = joint.sum(axis=0)
        penalty, gradient, hessian = _penalty(noise)

        def derivatives() -> tuple[Floats, Floats]:
            """Each is a mean or a covariance of the evidence, before the label less after it."""
            posterior = joint / likelihood
            right = posterior[at_label]
            before, after = (np.einsum("scr,cr->sr", sources, p) for p in (probs, posterior))
            gradient[:-1] += (before - after).sum(axis=1)
            gradient[-1] += right.sum() - count * (1 - noise.rate)
            moments = (flat * (probs - posterior).ravel()) @ flat.T
            hessian[:-1, :-1] += moments - before @ before.T + after @ after.T
            hessian[:-1, -1] = hessian[-1, :-1] = (own - after) @ right
            hessian[-1, -1] += count * noise.rate * (1 - noise.rate) - right @ (1 - right)
            return gradient, hessian

        return penalty - float(np.log(likelihood).sum()), derivatives

    low = np.append(np.zeros(len(sources)), logit(LEAST_RATE))
    high = np.append(low[:-1] + np.inf, logit(np.clip(most_rate, LEAST_RATE, MOST_RATE)))
    first = np.append(start.weights, logit(start.rate))
    return model(minimize_in_box(loss, first, low, high, LEAST_GAIN))


def _penalty(noise: Noise) -> tuple[float, Floats, Floats]:
    """Return the negative log of a weak prior, and its gradient and Hessian, as in `fit_weights`.

    Where classes are well separated, a confident classifier with some wrong labels explains the
    data as well as an unconfident one with none, and ever larger weights do too. The prior breaks
    the tie. It adds one wrong and one right label (Laplace's rule), grows with the sum of the
    weights (except the last, which is for the class sizes), and is normal in each weight.
    """
    weights, variance = noise.weights, noise.rate * (1 - noise.rate)
    confidence, by_weight = 1 + weights[:-1].sum(), weights / WEIGHT_SPREAD**2
    value = weights @ by_weight / 2 - np.log(confidence) - np.log(variance)
    by_weight[:-1] -= 1 / confidence
    hessian = np.diag(np.append(np.full(len(weights), WEIGHT_SPREAD**-2.0), 2 * variance))
    hessian[:-2, :-2] += 1 / confidence**2
    return float(value), np.append(by_weight, 2 * noise.rate - 1), hessian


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
    counts = sum_by(wrong_from, labels, classes).T
    uniform = Noise.first_guess(1, classes).flips
    alike = (probs.T @ probs + 1e-9) * uniform
    alike /= alike.sum(axis=1, keepdims=True) + TINY

    sizes, others = counts.sum(axis=1), counts.T[labels] - wrong_from
    row_alike, row_uniform = alike.T[labels], uniform.T[labels]

    def left_out(strength: float, likeness: float) -> Floats:
        prior = strength * likeness * row_alike + strength * (1 - likeness) * row_uniform
        return np.asarray((others + prior).clip(0) / (sizes + strength - wrong_from))

    def log_likelihood(prior: tuple[float, float]) -> float:
        joint = noise.joint(probs, labels, left_out(*prior))
        return float(np.log(np.einsum("rc->r", joint)).sum(dtype=np.float64))

    strength, likeness = max(product(STRENGTHS, LIKENESSES), key=log_likelihood)
    smoothed = counts + strength * (likeness * alike + (1 - likeness) * uniform)
    row_flips = left_out(strength, likeness)
    usual = float(np.exp((wrong_from * np.log(row_flips + TINY)).sum() / (wrong_from.sum() + TINY)))
    return replace(noise, flips=smoothed / (sizes + strength)[:, None], usual_flip=usual), row_flips
