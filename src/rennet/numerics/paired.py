"""The mean of paired differences in accuracy, with an interval that holds on few images."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from rennet.base.arrays import Bools, Floats, Ints
from rennet.numerics.statistics import LEVEL, clustered_error


@dataclass(frozen=True)
class Difference:
    """A difference in accuracy, its 95% interval, and the p-value that goes with that interval."""

    value: float
    low: float
    high: float
    p: float


def paired_difference(changes: Floats, units: Ints) -> Difference:
    """Estimate the mean of `changes`, which are 1 for an image won and -1 for one lost.

    This is Bonett and Price's interval, with the standard error taken over whole `units`. It adds
    one image won and one lost, so two models that agree on 20 images are not declared equal, as
    they are by a bootstrap.

    >>> agreeing = paired_difference(np.zeros(20), np.arange(20))
    >>> agreeing.value, round(agreeing.high, 2)
    (0.0, 0.14)
    """
    names, numbers = np.unique(units, return_inverse=True)
    value, count = float(changes.mean()), len(names)
    if count < 2:
        return Difference(value, -1.0, 1.0, 1.0)
    padded = np.append(changes, [1.0, -1.0])
    centre = float(padded.mean())
    error = clustered_error(padded, np.append(numbers, [count, count + 1]))
    half = float(special.stdtrit(count - 1, 1 - LEVEL / 2)) * error
    p = 2 * float(special.stdtr(count - 1, -abs(centre) / error))
    return Difference(value, max(-1.0, centre - half), min(1.0, centre + half), p)


def discoveries(p_values: Floats) -> Bools:
    """Which tests pass Benjamini and Hochberg's procedure, at a false discovery rate of 5%."""
    ordered = np.sort(p_values)
    passing = ordered[ordered <= LEVEL * np.arange(1, len(ordered) + 1) / len(ordered)]
    return np.asarray(p_values <= passing.max(initial=-1))
