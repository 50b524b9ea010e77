"""Principal component analysis (PCA) and whitening of feature vectors.

The neighbour search, logistic regression and cleansing's ridge probes all use it. It is written
here, and not taken from scikit-learn, so that the number of cores changes no bit of the result.
"""

from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Floats
from rennet.base.workers import one_blas_thread
from rennet.numerics.slicing import map_slices, stack_slices

# The scatter matrix is summed over blocks of this many rows, in order.
BLOCK = 1024


def principal_axes(
    rows: Floats, divisor: int = 1, mean: Floats | None = None
) -> tuple[Floats, Floats]:
    """Return the eigenvalues and eigenvectors (columns) of `rows.T @ rows / divisor`.

    The rows must be centred, unless their `mean` is given. The weakest axis comes first. With the
    number of rows as `divisor`, eigenvalues are variances.
    """

    def scatter_of(block: slice) -> Floats:
        centred = rows[block] if mean is None else rows[block] - mean
        return np.asarray(centred.T @ centred)

    scatter = sum(map_slices(scatter_of, len(rows), BLOCK))
    with one_blas_thread():
        eigenvalues, axes = np.linalg.eigh(np.divide(scatter, divisor))
    return eigenvalues.clip(0), axes


@dataclass(frozen=True)
class Whitening:
    """PCA whitening, fitted to some rows: their `mean` and their `principal_axes`.

    Rows may be float16, and are never copied whole.

    >>> rows = np.random.default_rng(0).normal(size=(500, 2)) * [1, 30]
    >>> Whitening.fit(rows, divisor=500).apply(rows, ridge=0).std(axis=0).round(3).tolist()
    [1.0, 1.0]
    """

    mean: Floats
    eigenvalues: Floats
    axes: Floats

    @staticmethod
    def fit(rows: Floats, divisor: int = 1) -> "Whitening":
        mean = rows.mean(axis=0, dtype=np.float64).astype(np.promote_types(rows.dtype, np.float32))
        return Whitening(mean, *principal_axes(rows, divisor, mean))

    def matrix(self, ridge: float) -> Floats:
        """Return the matrix that whitens centred rows. `ridge` is added to each eigenvalue."""
        return np.asarray(self.axes / np.sqrt(self.eigenvalues + ridge))

    def apply(self, features: Floats, ridge: float) -> Floats:
        """Centre and whiten `features`, and return them as float32."""
        matrix = self.matrix(ridge)

        def whiten(rows: slice) -> Floats:
            return np.asarray((features[rows] - self.mean) @ matrix, np.float32)

        return stack_slices(whiten, len(features), 4 * BLOCK)
