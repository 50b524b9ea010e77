"""Confidence intervals and paired tests, all at 95% and two-sided.

The Wilson interval, the t-test and McNemar's test are short formulas over `scipy.special`, and the
tests compare them with `scipy.stats`. That module is not used here because importing it would add
0.36 CPU seconds to each command and stage that needs an interval. Its t-test also gives a p-value
of NaN when all differences are zero, as they are for a map that merges nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from rennet.base.arrays import Bools, Floats, Ints
from rennet.base.errors import RennetError
from rennet.numerics.slicing import on_one_core

# The significance level, and the number of random draws in the sign-flip test.
LEVEL = 0.05
FLIPS = 10_000


def auroc(positives: Floats, negatives: Floats) -> float:
    """The share of pairs in which the positive has the higher score. A tie counts half."""
    ranked = np.sort(negatives)
    below = sum(np.searchsorted(ranked, positives, side).sum() for side in ("left", "right"))
    return float(below / 2 / len(positives) / len(negatives))


def wilson(successes: float, trials: float) -> tuple[float, float]:
    """The Wilson interval of a proportion. With no trials it is all of 0 to 1.

    >>> [round(bound, 3) for bound in wilson(94, 104)]
    [0.832, 0.947]
    """
    if trials == 0:
        return 0.0, 1.0
    z = float(special.ndtri(1 - LEVEL / 2))
    centre = successes + z * z / 2
    half = z * (successes * (trials - successes) / trials + z * z / 4) ** 0.5
    low, high = (float(end / (trials + z * z)) for end in (centre - half, centre + half))
    return low if successes else 0.0, high if successes < trials else 1.0


def clustered_error(values: Floats, units: Ints) -> float:
    """The standard error of the mean of `values`, by a jackknife over whole units.

    Unlike the usual sandwich estimate, it is not too small when one unit holds many of the values.
    With a single unit it is infinite.
    """
    sizes = np.bincount(units)
    sums, sizes = np.bincount(units, weights=values)[sizes > 0], sizes[sizes > 0]
    if len(sizes) < 2:
        return float("inf")
    shifts = (sums.sum() - sums) / (sizes.sum() - sizes) - sums.sum() / sizes.sum()
    return float(np.sqrt(np.square(shifts).sum() * (len(sizes) - 1) / len(sizes)))


def share_interval(outcomes: Bools | Floats, units: Ints | None) -> tuple[float, float]:
    """The Wilson interval of the share of `outcomes` that are true.

    With `units`, outcomes in one unit are not independent, so the interval is that of the effective
    sample size, scaled for the number of units as by Korn and Graubard. If all outcomes are alike,
    their spread says nothing, and each unit is taken to be right or wrong as a whole.
    """
    if units is None:
        return wilson(int(outcomes.sum()), len(outcomes))
    effective = effective_size(outcomes, units)
    return wilson(float(outcomes.mean()) * effective, effective)


def effective_size(outcomes: Bools | Floats, units: Ints) -> float:
    """The number of independent outcomes that these are worth, as `share_interval` describes."""
    sizes = np.unique(units, return_counts=True)[1]
    if len(sizes) < 2:
        return 0.0
    share, variance = float(outcomes.mean()), clustered_error(outcomes.astype(float), units) ** 2
    effective = len(outcomes) ** 2 / float(np.square(sizes).sum())
    if 0 < share < 1:
        effective = share * (1 - share) / max(variance, share * (1 - share) / len(outcomes))
    quantile = 1 - LEVEL / 2
    scale = float(special.ndtri(quantile) / special.stdtrit(len(sizes) - 1, quantile)) ** 2
    return effective * scale


def mcnemar(lost: int, won: int) -> float:
    """Return the p-value of McNemar's exact test.

    `lost` counts the images that only the first model gets right, and `won` those that only the
    second does.

    >>> round(mcnemar(322, 363), 3)
    0.126
    """
    if min(lost, won) < 0 or lost % 1 or won % 1:
        raise RennetError(f"lost is {lost} and won is {won}.", "Give two counts of images.")
    return min(1.0, 2 * float(special.bdtr(min(lost, won), lost + won, 0.5)))


@dataclass(frozen=True)
class AcrossSeeds:
    """A one-sample t-test on one paired difference per seed. `positive` counts those above 0."""

    mean: float
    sd: float
    low: float
    high: float
    p: float
    positive: int
    seeds: int


def across_seeds(differences: Floats) -> AcrossSeeds | None:
    """Test whether the mean of the seeds' `differences` is zero. Returns None for one seed."""
    seeds = len(differences)
    if seeds < 2:
        return None
    mean, sd = float(differences.mean()), float(differences.std(ddof=1))
    error = sd / seeds**0.5
    half = float(special.stdtrit(seeds - 1, 1 - LEVEL / 2)) * error
    p = 2 * float(special.stdtr(seeds - 1, -abs(mean) / error)) if error else float(mean == 0)
    return AcrossSeeds(mean, sd, mean - half, mean + half, p, int((differences > 0).sum()), seeds)


@on_one_core
def bootstrap(values: Floats, scenes: Ints, resamples: int, seed: int) -> tuple[float, float]:
    """Return the percentile interval of the mean of `values`, by a cluster bootstrap of scenes.

    Scenes with the same size and the same sum are interchangeable, and there are few such kinds. So
    a multinomial draw of how many of each kind a resample holds has the same distribution as
    drawing the scenes one by one.
    """
    kinds, counts = _kinds_of_scene(values, scenes)
    drawn = np.random.default_rng(seed).multinomial(counts.sum(), counts / counts.sum(), resamples)
    sums, images = (drawn @ kinds).T
    low, high = np.quantile(sums / images, [LEVEL / 2, 1 - LEVEL / 2])
    return float(low), float(high)


def sign_flips(values: Floats, scenes: Ints, seed: int) -> float:
    """Return the p-value of the sum of `values` in a sign-flip permutation test.

    All of a scene's values are flipped together. With one seed and one image per scene, this is
    McNemar's test.
    """
    kinds, counts = _kinds_of_scene(values, scenes)
    sums, times = kinds[kinds[:, 0] != 0, 0], counts[kinds[:, 0] != 0]
    unflipped = np.random.default_rng(seed).binomial(times, 0.5, (FLIPS, len(times)))
    as_large = np.abs((2 * unflipped - times) @ sums) >= abs(times @ sums) - 1e-6
    return (1 + int(as_large.sum())) / (1 + FLIPS)


def _kinds_of_scene(values: Floats, scenes: Ints) -> tuple[Floats, Ints]:
    """Each distinct (sum, size) of a scene, and how many scenes have it."""
    sizes = np.bincount(scenes)
    sum_and_size = np.stack([np.bincount(scenes, weights=values).round(9), sizes], axis=1)[
        sizes > 0
    ]
    return np.unique(sum_and_size, axis=0, return_counts=True)


@dataclass(frozen=True)
class Gain:
    """A paired difference in top-1, averaged over seeds.

    `low` and `high` are from resampling scenes. `lost`, `won` and McNemar's `p` are the first
    seed's. The gain is `clear` of zero only if that interval, the sign-flip test over scenes
    (`scene_p`) and any test across seeds all say so: on a few scenes a bootstrap is overconfident.

    If `by_group`, the user's groups take the place of scenes, and `p` is from a sign-flip test over
    them, since McNemar's test needs independent images.
    """

    value: float
    low: float
    high: float
    lost: int
    won: int
    p: float
    scene_p: float
    across_seeds: AcrossSeeds | None
    clear: bool
    by_group: bool = False


def paired_gain(
    before: Bools, after: Bools, scenes: Ints, resamples: int, seed: int, units: Ints | None = None
) -> Gain:
    """Estimate and test the change in top-1 between two models on the same test images.

    `before` and `after` are (seeds, images), and say whether each prediction is right. `units`
    is given if the user has named groups, and then takes the place of `scenes`.
    """
    by_group, scenes = units is not None, scenes if units is None else units
    change = after.astype(np.float64) - before
    low, high = bootstrap(change.mean(axis=0), scenes, resamples, seed)
    lost, won = int((change[0] < 0).sum()), int((change[0] > 0).sum())
    p = sign_flips(change[0], scenes, seed) if by_group else mcnemar(lost, won)
    seeds = across_seeds(change.mean(axis=1))
    scene_p = sign_flips(change.mean(axis=0), scenes, seed)
    clear = (low > 0 or high < 0) and max(scene_p, seeds.p if seeds else 0) < LEVEL
    return Gain(float(change.mean()), low, high, lost, won, p, scene_p, seeds, clear, by_group)
