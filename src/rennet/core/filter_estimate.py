"""How well the filter does on labelled images, and what that implies for the archive."""

from dataclasses import dataclass

from rennet.base.arrays import Bools
from rennet.core.statistics import wilson


@dataclass(frozen=True)
class Rate:
    """A proportion, with its 95% Wilson interval. `value` is None when nothing was counted."""

    value: float | None
    low: float
    high: float

    @staticmethod
    def of(outcomes: Bools) -> "Rate":
        hits, trials = int(outcomes.sum()), len(outcomes)
        return Rate(hits / trials if trials else None, *wilson(hits, trials))


@dataclass(frozen=True)
class Estimate:
    """Precision and recall on the labelled images, and what they imply for the whole archive."""

    precision: Rate
    recall: Rate
    prevalence: float | None
    precision_in_use: float | None


def estimate(passed: Bools, wanted: Bools, kept_share: float) -> Estimate:
    """From held-out verdicts. `kept_share` is the share of the whole archive that passes.

    The archive's figures assume that the error rates carry over to it. They are None for a filter
    that does no better than chance.
    """
    tpr, fpr = float(passed[wanted].mean()), float(passed[~wanted].mean())
    prevalence = in_use = None
    if tpr > fpr:
        prevalence = min(max((kept_share - fpr) / (tpr - fpr), 0.0), 1.0)
        in_use = min(prevalence * tpr / kept_share, 1.0) if kept_share else None
    return Estimate(Rate.of(wanted[passed]), Rate.of(passed[wanted]), prevalence, in_use)
