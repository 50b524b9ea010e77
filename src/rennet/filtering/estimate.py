"""How well the filter does on labelled images, and what that implies for the archive."""

from dataclasses import dataclass

from rennet.base.arrays import Bools, Ints
from rennet.numerics.statistics import share_interval


@dataclass(frozen=True)
class Rate:
    """A proportion, with its 95% Wilson interval. `value` is None when nothing was counted."""

    value: float | None
    low: float
    high: float

    @staticmethod
    def of(outcomes: Bools, among: Bools, groups: Ints | None) -> "Rate":
        outcomes, groups = outcomes[among], None if groups is None else groups[among]
        value = float(outcomes.mean()) if len(outcomes) else None
        return Rate(value, *share_interval(outcomes, groups))


@dataclass(frozen=True)
class Estimate:
    """Precision and recall on the labelled images, and what they imply for the whole archive."""

    precision: Rate
    recall: Rate
    prevalence: float | None
    precision_in_use: float | None


def estimate(
    passed: Bools, wanted: Bools, kept_share: float | None, groups: Ints | None = None
) -> Estimate:
    """Estimate the filter's quality from its held-out decisions, `passed`, and the true `wanted`.

    `kept_share` is the share of the whole archive that passes. The figures for the archive assume
    that the error rates carry over to it, which holds only if a random sample of each kind was
    labelled: give no `kept_share` otherwise. They are also None where the rates contradict that
    share, as for a filter that does no better than chance. With the user's `groups`, the intervals
    are by group.
    """
    tpr, fpr = float(passed[wanted].mean()), float(passed[~wanted].mean())
    prevalence = in_use = None
    if kept_share is not None and fpr < kept_share < tpr:
        prevalence = (kept_share - fpr) / (tpr - fpr)
        in_use = prevalence * tpr / kept_share
    precision, recall = Rate.of(wanted, passed, groups), Rate.of(passed, wanted, groups)
    return Estimate(precision, recall, prevalence, in_use)
