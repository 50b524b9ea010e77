"""Intervals."""

from scipy.stats import binomtest


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson interval of a proportion. With no trials it is all of 0 to 1.

    >>> [round(bound, 3) for bound in wilson(94, 104)]
    [0.832, 0.947]
    """
    if trials == 0:
        return 0.0, 1.0
    interval = binomtest(successes, trials).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)
