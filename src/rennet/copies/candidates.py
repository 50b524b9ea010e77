"""Choose the candidate pairs: the pictures that are alike enough to be worth comparing."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Bools, Floats, Hashes, Ints
from rennet.copies.compare import Evidence
from rennet.copies.hash_search import hash_pairs
from rennet.copies.sketch import Sketch
from rennet.numerics.neighbours import nearest

# The evidence for each linked pair of rows (a, b), with a < b. Its map runs from a to b.
Links = dict[tuple[int, int], Evidence]


@dataclass(frozen=True)
class SearchIndex:
    """What the search knows about the distinct pictures, with one row for each.

    `features` are whitened embeddings, and `layouts` come from the sketches. `sketches` loads the
    sketches of any rows. `compare` takes pairs from `new_pairs`, and returns those that are linked.
    `labels` only add candidates: a pair is compared in the same way whether or not it shares one.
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
        """The pairs among `rows` that the hash rule joins."""
        return rows[hash_pairs(self.dhash[rows], self.ahash[rows], radius)]

    def near_pairs(self, queries: Ints, among: Ints, count: int) -> Ints:
        """Pair each of `queries` with its nearest neighbours in `among`.

        It takes `count` neighbours by features, `count` more within each of its labels, and a third
        as many by layout. Layouts find the rotated and recoloured copies that features rank low.
        """
        searches = [
            (self.features, queries, among, count),
            (self.layouts, queries, among, 1 + count // 3),
        ]
        among_by_label = self._by_label(among)
        for label, rows in self._by_label(queries).items():
            if label in among_by_label:
                searches.append((self.features, rows, among_by_label[label], count))
        pairs = []
        for vectors, rows, others, wanted in searches:
            neighbours = nearest(
                vectors[rows], vectors[others], wanted + 1
            )  # One may be the query.
            query, rank = np.nonzero(neighbours >= 0)
            pairs.append(np.stack([rows[query], others[neighbours[query, rank]]], axis=1))
        return np.concatenate(pairs)

    def _by_label(self, rows: Ints) -> dict[str, Ints]:
        members = defaultdict(list)
        for row in rows.tolist():
            for label in self.labels[row]:
                members[label].append(row)
        return {label: np.array(label_rows) for label, label_rows in members.items()}


def new_pairs(pairs: Ints, old: Ints | None = None) -> Ints:
    """Sort and deduplicate `pairs` as (lower, higher), without self-pairs or those in `old`."""

    def keys(rows: Ints) -> Ints:
        a, b = rows.reshape(-1, 2).astype(np.int64).T
        return np.sort((np.minimum(a, b) << 32 | np.maximum(a, b))[a != b])

    # On three million keys, sorting took 0.2 s and NumPy 2.4's `unique` 3.6 s.
    fresh = keys(pairs)
    fresh = fresh[np.diff(fresh, prepend=-1) != 0]
    if old is not None:
        fresh = fresh[~is_in(fresh, keys(old))]
    return np.stack([fresh >> 32, fresh & 0xFFFF_FFFF], axis=1)


def is_in(values: Ints, ordered: Ints) -> Bools:
    """`np.isin`, for a second array that is sorted."""
    present: Bools = ordered.searchsorted(values, "right") > ordered.searchsorted(values)
    return present
