"""Connected components of a graph. A component's root is always its lowest row.

This needs only NumPy. Numba or SciPy's `connected_components` would take longer to import than
most graphs take to solve.
"""

import numpy as np

from rennet.base.arrays import Ints


def component_roots(count: int, pairs: Ints) -> Ints:
    """For each of `count` rows, the lowest row of its connected component. `pairs` are the edges.

    Each round hooks every root under the lowest root that it has an edge to, and then shortens the
    paths by pointer jumping, as in the Shiloach-Vishkin algorithm.

    >>> component_roots(5, np.array([[3, 1], [4, 3]])).tolist()
    [0, 1, 2, 1, 1]
    """
    edges = np.asarray(pairs, dtype=np.int64).reshape(-1, 2)
    if edges.size and not 0 <= edges.min() <= edges.max() < count:
        raise IndexError(f"A pair names a row outside 0 to {count - 1}.")
    parent, (a, b) = np.arange(count), edges.T
    while (apart := a != b).any():
        a, b = np.minimum(a, b)[apart], np.maximum(a, b)[apart]
        np.minimum.at(parent, b, a)
        moving = np.flatnonzero(parent != parent[parent])
        while len(moving):
            parent[moving] = above = parent[parent[moving]]
            moving = moving[parent[above] != above]
        a, b = parent[a], parent[b]
    return parent


def find_root(parent: Ints, row: int) -> int:
    """The root of `row` in a union-find forest, which starts as `np.arange(count)`.

    This and `union` are for callers that decide on each edge from the components so far. Paths in
    `parent` are shortened on the way.
    """
    while parent[row] != row:
        parent[row] = parent[parent[row]]
        row = parent[row]
    return row


def union(parent: Ints, first: int, second: int) -> None:
    """Join the components of two rows, in place."""
    a, b = find_root(parent, first), find_root(parent, second)
    parent[max(a, b)] = min(a, b)
