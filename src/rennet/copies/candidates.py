"""A set of distinct pictures to search: which pairs are worth comparing, and comparing them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Bools, Floats, Hashes, Ints
from rennet.copies.compare import Evidence
from rennet.copies.hash_search import hash_pairs
from rennet.copies.sketch import Sketch
from rennet.numerics.neighbours import nearest

# Pairs are rows (a, b) with a < b, and evidence is always from a to b.
Links = dict[tuple[int, int], Evidence]


@dataclass(frozen=True)
class PictureSet:
    """Each picture's whitened CLIP `features`, its sketch's layout, its hashes and its `labels`.

    `sketches` loads any rows, and `compare` finds the links among pairs from `new_pairs`. Labels
    only add candidates: two pictures are judged alike whether or not they share one.
    """

    features: Floats
    layouts: Floats
    dhash: Hashes
    ahash: Hashes
    labels: Sequence[frozenset[str]]
    sketches: Callable[[list[int]], list[Sketch]]
    compare: Callable[[Ints], Links]

    def __len__(self) -> int:
        return len(self.features)

    def hash_pairs(self, rows: Ints, radius: int) -> Ints:
        return rows[hash_pairs(self.dhash[rows], self.ahash[rows], radius)]

    def near_pairs(self, asking: Ints, among: Ints, count: int) -> Ints:
        """Each of `asking` with its neighbours: by features, also within each label, and by layout.

        Layouts find the turned and recoloured copies that features rank low.
        """
        searches = [
            (self.features, asking, among, count),
            (self.layouts, asking, among, 1 + count // 3),
        ]
        within = self._by_label(among)
        for label, rows in self._by_label(asking).items():
            if label in within:
                searches.append((self.features, rows, within[label], count))
        pairs = []
        for vectors, rows, others, wanted in searches:
            found = nearest(vectors[rows], vectors[others], wanted + 1)  # One may be itself.
            query, place = np.nonzero(found >= 0)
            pairs.append(np.stack([rows[query], others[found[query, place]]], axis=1))
        return np.concatenate(pairs)

    def _by_label(self, rows: Ints) -> dict[str, Ints]:
        members = defaultdict(list)
        for row in rows.tolist():
            for label in self.labels[row]:
                members[label].append(row)
        return {label: np.array(own) for label, own in members.items()}


def new_pairs(pairs: Ints, old: Ints | None = None) -> Ints:
    """The distinct pairs of different rows, each as (lower, higher), that are not among `old`."""

    def keys(some: Ints) -> Ints:
        a, b = some.reshape(-1, 2).astype(np.int64).T
        return np.sort((np.minimum(a, b) << 32 | np.maximum(a, b))[a != b])

    # On three million keys, sorting took 0.2 s and NumPy 2.4's `unique` 3.6 s.
    fresh = keys(pairs)
    fresh = fresh[np.diff(fresh, prepend=-1) != 0]
    if old is not None:
        fresh = fresh[~is_in(fresh, keys(old))]
    return np.stack([fresh >> 32, fresh & 0xFFFF_FFFF], axis=1)


def is_in(values: Ints, ordered: Ints) -> Bools:
    """`np.isin`, for a second array that is sorted."""
    found: Bools = ordered.searchsorted(values, "right") > ordered.searchsorted(values)
    return found
