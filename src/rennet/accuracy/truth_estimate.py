"""Estimate the mean of an outcome over the test set, from the true labels of a sample.

This is stratified prediction-powered inference (arXiv 2406.04291) for a finite population. Every
image has a predicted outcome, and the sample measures how far off those are in each stratum.
"""

from dataclasses import dataclass
from math import hypot

import numpy as np
from scipy import special

from rennet.accuracy.truth_sample import Sample
from rennet.base.arrays import Bools, Floats, Ints
from rennet.config import Evaluate
from rennet.numerics.statistics import LEVEL, bootstrap, effective_size, wilson

# The estimate's correction is about a shift in log-odds, and this is the precision of its prior:
# one surprise among few answers should not move it far. The interval has no such prior.
RIDGE = 0.3
# No prediction is taken to be surer than about 99%.
LEAST_VARIANCE = 0.01


@dataclass(frozen=True)
class Outcomes:
    """Each test image's outcome, such as 1 if a model is right about it.

    It is `by_label` if the given label is right, and the judge has `predicted` it. It lies from
    `least` to `most` whatever the true class is. It is `observed` where an answer settles it, and
    elsewhere that is NaN.
    """

    by_label: Floats
    predicted: Floats
    least: Floats
    most: Floats
    observed: Floats

    def negated(self) -> "Outcomes":
        return Outcomes(-self.by_label, -self.predicted, -self.most, -self.least, -self.observed)


@dataclass(frozen=True)
class Estimate:
    """A mean over the test images, and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class PopulationEstimate(Estimate):
    """The second interval is for all images of the test set's source, of which it is a sample."""

    population_low: float
    population_high: float


def estimate_accuracy(outcomes: Outcomes, sample: Sample, units: Ints) -> PopulationEstimate:
    """Estimate a mean of outcomes from 0 to 1. `units` numbers each image's scene or group."""
    estimate = estimate_mean(outcomes, sample)
    size = effective_size(_best_guesses(outcomes) > 0.5, units)
    low, high = wilson(estimate.value * size, size)
    return _with_margins(estimate, estimate.value - low, high - estimate.value, least=0.0)


def estimate_gain(
    outcomes: Outcomes, sample: Sample, units: Ints, params: Evaluate
) -> PopulationEstimate:
    """Like `estimate_accuracy`, for the differences between two models' outcomes."""
    guesses = _best_guesses(outcomes)
    low, high = bootstrap(guesses, units, params.resamples, params.seed)
    mean = float(guesses.mean())
    return _with_margins(estimate_mean(outcomes, sample), mean - low, high - mean, least=-1.0)


def _best_guesses(outcomes: Outcomes) -> Floats:
    """Stand-ins for the true outcomes that vary about as much, which the predictions would not."""
    return np.where(np.isnan(outcomes.observed), outcomes.predicted.round(), outcomes.observed)


def _with_margins(
    estimate: Estimate, below: float, above: float, least: float
) -> PopulationEstimate:
    """Add the margins of sampling the test set. They add as squares, as in Newcombe's interval."""
    value, low, high = estimate.value, estimate.low, estimate.high
    wider = value - hypot(value - low, below), value + hypot(high - value, above)
    return PopulationEstimate(value, low, high, max(wider[0], least), min(wider[1], 1.0))


def estimate_mean(outcomes: Outcomes, sample: Sample) -> Estimate:
    """Estimate the mean outcome. It is exact if every outcome is observed."""
    # Two models that agree on an image gain nothing there, so its answer says nothing of a gain.
    varies = outcomes.most > outcomes.least
    strata = [varies & (sample.strata == stratum) for stratum in np.unique(sample.strata)]
    low = _lower_bound(outcomes, strata, sample.drawn)
    high = -_lower_bound(outcomes.negated(), strata, sample.drawn)
    total = min(max(_corrected_total(outcomes, strata, sample.drawn), low), high)
    return Estimate(*(end / len(varies) + 0.0 for end in (total, low, high)))  # Never -0.0.


def _corrected_total(outcomes: Outcomes, strata: list[Bools], drawn: Bools) -> float:
    """Add up the observed outcomes, and the others' predictions as the sample corrects them.

    A judge that trusts the labels too much, or too little, errs in opposite directions where they
    call a model right and wrong. So each stratum corrects those apart, by a ridge regression on the
    predictions' variance.
    """
    predicted, least, most = outcomes.predicted, outcomes.least, outcomes.most
    unknown, residuals = np.isnan(outcomes.observed), outcomes.observed - predicted
    variances = (predicted - least) * (most - predicted) + LEAST_VARIANCE
    values = np.where(unknown, predicted, outcomes.observed)
    sides = [outcomes.by_label.round() == side for side in (-1, 0, 1)]
    for cell in (stratum & side for stratum in strata for side in sides):
        seen, rest = cell & drawn & ~unknown, cell & unknown
        values[rest] += variances[rest] * residuals[seen].sum() / (variances[seen].sum() + RIDGE)
    return float(values.clip(least, most).sum())


def _lower_bound(outcomes: Outcomes, strata: list[Bools], drawn: Bools) -> float:
    """A one-sided 97.5% bound on the outcomes' total. `strata` leave out the constant outcomes.

    A normal interval is too narrow while a stratum has shown few surprises, or none. So one more
    answer is imagined that is as bad as can be, as in the Clopper-Pearson interval. As in Fay and
    Feuer's, it goes to the one stratum where it does most harm. A drawn image with no answer, and a
    stratum with no drawn image, count at their worst.
    """
    # Everything is measured from the least outcome, so that it is 0 at worst.
    room, predicted = outcomes.most - outcomes.least, outcomes.predicted - outcomes.least
    observed = np.nan_to_num(outcomes.observed - outcomes.least)
    moments, harms, span = np.zeros(2), [], 0.0
    for stratum in strata:
        residuals, rest = (observed - predicted)[stratum & drawn], stratum & ~drawn
        if len(residuals) and rest.any():
            plain = _moments_of_rest(residuals, predicted[rest], room[rest])
            padded = np.append(residuals, -predicted[rest].max())
            harms.append(_moments_of_rest(padded, predicted[rest], room[rest]) - plain)
            moments, span = moments + plain, span + room[rest].sum()
    bounds = (_beta_quantile(moments + harm, span) for harm in harms)
    bound = observed[drawn].sum() + min(bounds, default=0.0)
    # It is rounded down to whole images, and can't be less than what the answers prove.
    return float(outcomes.least.sum() + max(np.floor(bound + 1e-9), observed.sum()))


def _moments_of_rest(residuals: Floats, predicted: Floats, room: Floats) -> Floats:
    """The mean and variance of the total of a stratum's undrawn images, given the `residuals`.

    They are those of further draws from Polya's urn. A few residuals may be alike by chance, so
    their variance is taken to be at least the predicted one.
    """
    count, others = len(residuals), len(predicted)
    variance = max(residuals.var(), float(np.mean(predicted * (room - predicted))))
    mean = predicted.sum() + others * residuals.mean()
    return np.array([mean, variance * others * (others + count) / (count + 1)])


def _beta_quantile(moments: Floats, span: float) -> float:
    """The 2.5% point of the beta distribution on 0 to `span` with this mean and variance."""
    variance = max(moments[1] / span**2, 1e-18)
    # A correction can carry the mean past the top, where no distribution has that variance.
    mean = min(moments[0] / span, 1 - variance**0.5)
    size = mean * (1 - mean) / variance - 1
    if size <= 0:
        return 0.0
    return span * float(special.betaincinv(size * mean, size * (1 - mean), LEVEL / 2))
