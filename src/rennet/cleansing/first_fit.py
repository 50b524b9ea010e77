"""The first fit of the noise model, which decides whether the labels show any noise at all.

Labels that agree with a probe 80% of the time may be right labels of classes that overlap, or
partly wrong labels of distinct classes. Either of two things shows that some are wrong: even the
probes' surest answers are often contradicted, or there are gaps between the classes.
It takes less proof if the encoder knows the classes by name. They are then kinds of thing, whose
labels are far more often partly wrong than all right.
"""

from dataclasses import dataclass, replace

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.cleansing.label_noise import LEAST_RATE, Noise, fit_flips, fit_weights
from rennet.numerics.sums import sum_by

# The gain in log-likelihood that proves a model better than chance. A higher rate needs more, since
# luck can pass for a weak signal under much noise. It is interpolated between two rates, as shares
# of that of random labels.
OVER_CHANCE = (0, 1), (6, 12)
# The gain over a model with no wrong labels. One in a hundred sets of overlapping Gaussian classes
# has that much by luck. With known names any gain will do, which one such set in five has.
OVER_CLEAN = 2
# People's errors go to similar classes, which uniform flips fit badly. So a slight gain will do, if
# fitted flips gain much. That alone proves nothing: they also fit classes that merely look alike.
SLIGHT, WITH_FLIPS = 1, 10
# The most examples that lie midway between classes with a gap. That is true of 21% of one Gaussian
# cloud that is cut in two, and of 9% where two centres are four standard deviations apart.
MOST_MIDWAY = 0.12
# The rate stays below this part of what random labels would give.
MOST_OF_CHANCE = 0.85


@dataclass(frozen=True)
class Signal:
    """Whether the labels were `learnt` better than from class sizes alone, and are `noisy`."""

    learnt: bool
    noisy: bool


def fit_first(evidence: Floats, labels: Ints, noisy: bool) -> Noise:
    """Fit the model to evidence that owes nothing to each row's own label."""
    sources, _, classes = evidence.shape
    most_rate = MOST_OF_CHANCE * (1 - 1 / classes) if noisy else LEAST_RATE
    return fit_weights(Noise.first_guess(sources, classes), evidence, labels, most_rate=most_rate)


def find_signal(evidence: Floats, probes: int, labels: Ints, vectors: Floats) -> Signal:
    """Test the labels. `vectors` are the rows' features.

    `evidence` is as for `fit_first`: that of the `probes`, of the names, and of the class sizes.
    """
    noisy, clean = (fit_first(evidence, labels, allowed) for allowed in (True, False))
    start, random_rate = Noise.first_guess(1, evidence.shape[2]), 1 - 1 / evidence.shape[2]
    by_size = evidence[-1:]
    chance = fit_weights(replace(start, weights=np.ones(1)), by_size, labels, most_rate=LEAST_RATE)

    best, share = _log_likelihood(noisy, evidence, labels), noisy.rate / random_rate
    by_chance, by_name = _log_likelihood(chance, by_size, labels), evidence[probes:]
    learnt = best - by_chance >= np.interp(share, *OVER_CHANCE)
    if_named = _log_likelihood(fit_first(by_name, labels, False), by_name, labels)
    known_names = if_named - by_chance >= min(OVER_CHANCE[1])
    if_clean = _log_likelihood(clean, evidence, labels)
    contradicted = best - if_clean > (0 if known_names else OVER_CLEAN) or (
        best - if_clean >= SLIGHT and _with_flips(noisy, evidence, labels) - if_clean >= WITH_FLIPS
    )
    distinct = _share_midway(vectors, noisy.probs(evidence).argmax(axis=1)) <= MOST_MIDWAY
    return Signal(bool(learnt), bool(learnt and (contradicted or distinct)))


def _with_flips(noise: Noise, evidence: Floats, labels: Ints) -> float:
    """The log-likelihood after two rounds of fitting the flips, each row's without that row."""
    flips = None
    for _ in range(2):
        noise, flips = fit_flips(noise, noise.probs(evidence), labels, flips)
        noise = fit_weights(noise, evidence, labels, flips)
    return _log_likelihood(noise, evidence, labels, flips)


def _log_likelihood(
    noise: Noise, evidence: Floats, labels: Ints, flips: Floats | None = None
) -> float:
    joint = noise.joint(noise.probs(evidence.astype(np.float64)), labels, flips)
    return float(np.log(joint.sum(axis=1)).sum())


def _share_midway(vectors: Floats, predicted: Ints) -> float:
    """The share of rows in the middle third between their class's centre and the nearest other."""
    _, own, sizes = np.unique(predicted, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return 1.0
    counts = sizes.astype(np.float32)[:, None]
    centres, others = sum_by(vectors, own, len(sizes)) / counts, counts[own] - 1
    nearness = vectors @ centres.T - np.vecdot(centres, centres) / 2
    nearness[np.arange(len(own)), own] = -np.inf
    rival = centres[nearness.argmax(axis=1)]
    # From the rival's centre to that of the rest of the row's class.
    gap = centres[own] + (centres[own] - vectors) / others.clip(1) - rival
    length = np.vecdot(gap, gap)
    midway = np.abs(np.vecdot(vectors - rival, gap) - length / 2) <= length / 6
    return float(np.mean(midway | (sizes[own] == 1)))
