"""A linear probe by least squares. It has a closed form, so hundreds of fits cost little."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from rennet.base.arrays import Floats, Ints

# A fit's cost grows with the square of the directions that are kept.
DIRECTIONS = 256


def compact(features: Floats, fitted_on: Ints | slice = slice(None)) -> Floats:
    """Centred float32 features along their strongest directions, with a mean square of 1."""
    centred = features.astype(np.float32)
    centred -= centred[fitted_on].mean(axis=0)
    own = centred[fitted_on]
    variances, axes = np.linalg.eigh(own.T @ own / len(own))
    scale = max(float(variances[-DIRECTIONS:].mean()), 1e-12) ** 0.5
    return np.asarray(centred @ (axes[:, -DIRECTIONS:] / scale), np.float32)


def sum_by(values: Floats, ids: Ints, count: int) -> Floats:
    """The sum of the rows of `values` that have each id."""
    members = csr_array(
        (np.ones(len(ids), np.float32), (ids, np.arange(len(ids)))), (count, len(ids))
    )
    return np.asarray(members @ values)


@dataclass(frozen=True)
class Whitener:
    """The inverse root of some rows' scatter, plus a ridge. It does not depend on any label.

    With whitened rows z and targets Q, the ridge regression's scores are z @ (zᵀQ).
    """

    mean: Floats
    spectrum: Floats
    axes: Floats
    rows: int

    @staticmethod
    def of(rows: Floats) -> "Whitener":
        mean = rows.mean(axis=0)
        spectrum, axes = np.linalg.eigh((centred := rows - mean).T @ centred)
        return Whitener(mean, spectrum.clip(0), axes, len(rows))

    def __call__(self, features: Floats, ridge: float = 0.5) -> Floats:
        """`ridge` is in units of the average direction's variance, and is more with few rows."""
        shrunk = np.sqrt(self.spectrum + ridge * max(self.rows, len(self.mean)))
        return np.asarray((features - self.mean) @ (self.axes / shrunk), np.float32)


def evened(scores: Floats, class_sizes: Floats) -> Floats:
    """Least squares scores a class in proportion to its size, which would bury the small ones."""
    return np.asarray(scores / np.sqrt(class_sizes + 1), np.float32)
