"""Sums of rows by class, scene or any other id."""

import numpy as np
from scipy.sparse import csr_array

from rennet.base.arrays import Floats, Ints


def sum_by(values: Floats, ids: Ints, count: int, weights: Floats | None = None) -> Floats:
    """Sum the rows of `values` by their id, each times its weight. The result has `count` rows."""
    factors = np.ones(len(ids), np.float32) if weights is None else weights.astype(np.float32)
    members = csr_array((factors, (ids, np.arange(len(ids)))), (count, len(ids)))
    return np.asarray(members @ values)
