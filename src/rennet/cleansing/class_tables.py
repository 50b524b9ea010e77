"""Tables with a row per image and a column per class, which may be too large to hold whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.numerics.slicing import slices

# The most values of a table that are worked on at once, and the most in one that is held whole.
BLOCK, MOST_HELD = 1 << 22, 1 << 25
# A larger table of probabilities keeps this many of each row's. The rest are nearly 0.
LIKELIEST_KEPT = 64


class ByRow(Protocol):
    """A (rows, classes) array, or anything that gives some of its rows."""

    def __getitem__(self, rows: Ints, /) -> Floats: ...


@dataclass(frozen=True)
class OnDemand:
    """A table whose rows are computed each time that they are asked for."""

    compute: Callable[[Ints], Floats]

    def __getitem__(self, rows: Ints) -> Floats:
        return self.compute(rows)


class Likeliest:
    """A table of probabilities that keeps only the highest of each row. All start as 0."""

    def __init__(self, rows: int, classes: int) -> None:
        self._classes = classes
        self._columns = np.zeros((rows, LIKELIEST_KEPT), np.min_scalar_type(classes))
        self._values = np.zeros((rows, LIKELIEST_KEPT), np.float32)

    def __getitem__(self, rows: Ints) -> Floats:
        probs = np.zeros((len(rows), self._classes), np.float32)
        np.put_along_axis(probs, self._columns[rows], self._values[rows], axis=1)
        return probs

    def __setitem__(self, rows: Ints, probs: Floats) -> None:
        best = np.argpartition(probs, -LIKELIEST_KEPT, axis=1)[:, -LIKELIEST_KEPT:]
        self._columns[rows], self._values[rows] = best, np.take_along_axis(probs, best, axis=1)


def blank_probs(rows: int, classes: int) -> Floats | Likeliest:
    """A table of zeros, for probabilities."""
    if rows * classes <= MOST_HELD or classes <= 2 * LIKELIEST_KEPT:
        return np.zeros((rows, classes), np.float32)
    return Likeliest(rows, classes)


def held_if_small(table: ByRow, rows: int, classes: int) -> ByRow:
    """The same table, computed once if it is small enough to hold."""
    if rows * classes > MOST_HELD:
        return table
    return np.vstack([table[block] for block in blocks(np.arange(rows), classes)])


def blocks(rows: Ints, classes: int) -> list[Ints]:
    """Cut these row numbers into blocks whose (rows, classes) arrays have up to `BLOCK` values."""
    return [rows[block] for block in slices(len(rows), BLOCK // classes)]
