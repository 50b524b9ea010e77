"""Labelled features, standardized, with their class means and their covariance within a class.

Logistic regression and the discriminant both start from these, so they are computed once.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh, qr

from rennet.base.arrays import Floats, Ints
from rennet.numerics.slicing import map_slices, on_one_core, slices
from rennet.numerics.sums import sum_by

# Rows are taken in blocks of one size and summed in order, so no result depends on the cores.
BLOCK = 1024
# Up to this many standardized values are kept, which is half a GB. More are made anew for each use.
MOST_KEPT = 1 << 27


class ClassSpread:
    """`mean` and `scale` standardize the `features`, which may be float16 and are not copied whole.

    Of `classes` in all, those `present` have a row in `means` and in `counts`. `class_of` numbers
    each row's class among those. `within` is the covariance within a class.
    """

    def __init__(self, features: Floats, targets: Ints, classes: int) -> None:
        self.features, self.classes, self.size = features, classes, len(targets)
        self.present, self.class_of, self.counts = np.unique(
            targets, return_inverse=True, return_counts=True
        )
        self._kept: dict[int, Floats] = {}
        if features.size <= MOST_KEPT:
            self._kept = {rows.start: self._copy(rows) for rows in slices(self.size, BLOCK)}
        total = sum(block.sum(axis=0, dtype=np.float64) for block in self._blocks())
        self.mean = np.divide(total, self.size).astype(np.float32)
        squares = sum(np.square(block - self.mean).sum(axis=0) for block in self._blocks())
        self.scale = np.sqrt(np.divide(squares, self.size))
        self.scale[self.scale == 0] = 1
        for block in self._kept.values():
            self._standardize(block)

        sums = sum(map_slices(self._class_sums, self.size, BLOCK))
        self.means = np.divide(sums, self.counts[:, None], dtype=np.float32)
        self.within = np.divide(sum(map_slices(self._scatter, self.size, BLOCK)), self.size)

    def standard(self, rows: slice) -> Floats:
        """One `BLOCK` of the standardized features, as float32. Don't write to it."""
        return self._kept[rows.start] if self._kept else self._standardize(self._copy(rows))

    @on_one_core
    def axes(self, emphasis: Floats) -> tuple[Floats, Floats]:
        """The variances within a class along its principal axes, and those axes, as columns.

        They are of the standardized features times `emphasis`. The axes are orthonormal, and span
        all rows. So few rows need only as few axes, which are much quicker to find.
        """
        within = self.within * np.outer(emphasis, emphasis)
        # NumPy's routines would work in float64, and take twice as long.
        if self.size > 0.6 * len(within):
            variances, axes = eigh(within, driver="evd")
        else:
            rows = np.vstack([self.standard(rows) for rows in slices(self.size, BLOCK)])
            span = qr((rows * emphasis).T, mode="economic")[0]
            variances, turn = eigh(span.T @ within @ span, driver="evd")
            axes = span @ turn
        return variances.clip(0), axes

    def _copy(self, rows: slice) -> Floats:
        return self.features[rows].astype(np.float32, order="C")

    def _blocks(self) -> Iterator[Floats]:
        return iter(self._kept.values() or map(self._copy, slices(self.size, BLOCK)))

    def _standardize(self, block: Floats) -> Floats:
        block -= self.mean
        block /= self.scale
        return block

    def _scatter(self, rows: slice) -> Floats:
        residuals = self.standard(rows) - self.means[self.class_of[rows]]
        return np.asarray(residuals.T @ residuals)

    def _class_sums(self, rows: slice) -> Floats:
        return sum_by(self.standard(rows), self.class_of[rows], len(self.present))
