"""Connected components of a graph that is given as pairs of rows."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rennet.base.arrays import Ints


def first_of(count: int, pairs: Ints) -> Ints:
    """For each of `count` rows, the first row that a path of `pairs` joins it to."""
    a, b = pairs.reshape(-1, 2).T
    graph = coo_array((np.ones(len(a), dtype=bool), (a, b)), shape=(count, count))
    ids = connected_components(graph, directed=False)[1]
    first: Ints = np.unique(ids, return_index=True)[1][ids]
    return first
