"""Temperature scaling: calibrating a classifier by dividing its logits by one number.

It changes no ranking, and so no accuracy.
"""

import numpy as np
from scipy.special import softmax

from rennet.base.arrays import Floats, Ints
from rennet.numerics.slicing import slices

# A strongly regularised probe has tiny logits, so the search reaches far below 1.
COLDEST, HOTTEST = 1e-3, 1e2
# Each round tries this many temperatures, between the neighbours of the last round's best.
ROUNDS, STEPS = 3, 21
# More held-out images than this would not change the temperature, and only take time.
MOST_ROWS = 10_000
# A block of this many logits stays in a core's cache. Lower ones would give slow, subnormal floats.
BLOCK_VALUES, LEAST_LOGIT = 1 << 16, -80.0


def log_probs(probs: Floats) -> Floats:
    """Logits for stored probabilities. A probability of 0 stays 0 at any temperature."""
    with np.errstate(divide="ignore"):
        return np.log(probs, dtype=np.float64)


def tempered(logits: Floats, temperature: float) -> Floats:
    """The probabilities of (images, classes) `logits` at this temperature."""
    return np.asarray(softmax(logits.astype(np.float64) / temperature, axis=1))


def fit_temperature(logits: Floats, targets: Ints) -> float:
    """The temperature at which the top probability best says whether the top class is right.

    `logits` must be of held-out images. With none, the temperature is 1.

    The loss is the Brier score of the top probability. The usual log-likelihood of the label
    follows a few wrong labels far, and is infinite for a class that the model never saw. As in
    Platt scaling, the targets are kept off 0 and 1, so that a few images, all right, don't make
    the model certain.
    """
    if not len(targets):
        return 1.0
    every = -(-len(targets) // MOST_ROWS)
    logits, targets = logits[::every], targets[::every]
    right = logits.argmax(axis=1) == targets
    wanted = (right * len(right) + 1) / (len(right) + 2)
    gaps = (logits - logits.max(axis=1, keepdims=True)).astype(np.float32)

    low, high = COLDEST, HOTTEST
    for _ in range(ROUNDS):
        tried = np.geomspace(low, high, STEPS)
        losses = np.zeros(STEPS)
        for rows in slices(len(gaps), BLOCK_VALUES // gaps.shape[1]):
            losses += [_loss(gaps[rows], wanted[rows], t) for t in tried.tolist()]
        best = int(np.argmin(losses))
        low, high = tried[max(best - 1, 0)], tried[min(best + 1, STEPS - 1)]
    return float(f"{tried[best]:.4g}")


def temperature_of(probs: Floats, targets: Ints) -> float:
    """`fit_temperature` for probabilities. It takes the logarithm of only the rows that it uses."""
    every = max(1, -(-len(targets) // MOST_ROWS))
    return fit_temperature(log_probs(probs[::every]), targets[::every])


def _loss(gaps: Floats, wanted: Floats, temperature: float) -> float:
    terms = np.maximum(gaps * (1 / temperature), LEAST_LOGIT)
    return float(np.square(1 / np.exp(terms, out=terms).sum(axis=1) - wanted).sum())


def calibration_error(probs: Floats, targets: Ints, bins: int = 10) -> float:
    """The expected calibration error (ECE) of the top probability, in `bins` of equal width.

    Chance alone makes it about 0.08 for a perfectly calibrated model on 100 images.

    >>> round(calibration_error(np.array([[0.9, 0.1], [0.9, 0.1]]), np.array([0, 1])), 2)
    0.4
    """
    top, right = probs.max(axis=1), probs.argmax(axis=1) == targets
    bin_of = np.minimum((top * bins).astype(np.int64), bins - 1)
    return float(np.abs(np.bincount(bin_of, weights=top - right)).sum() / len(targets))
