"""Choose the candidate pairs: the pictures that are alike enough to be worth comparing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Bools, Hashes, Ints
from rennet.copies.compare import Evidence
from rennet.copies.hash_search import hash_pairs
from rennet.copies.outlines import Outlines, alike_in_layout
from rennet.copies.sketch import Sketch
from rennet.copies.voting import voted_pairs
from rennet.numerics.neighbours import nearest

# The evidence for each linked pair of rows (a, b), with a < b. Its map runs from a to b.
Links = dict[tuple[int, int], Evidence]

# How many candidates each picture takes by the votes of its keypoints, and by its layout.
VOTED, ALIKE = 5, 10


@dataclass(frozen=True)
class SearchIndex:
    """What the search knows about the distinct pictures, with one row for each.

    `sketches` loads the sketches of any rows. `compare` takes pairs from `new_pairs`, and returns
    those that are linked. `similar` are the pairs from `similar_pairs`, if there are features.
    """

    outlines: Outlines
    dhash: Hashes
    ahash: Hashes
    similar: Ints
    sketches: Callable[[list[int]], list[Sketch]]
    compare: Callable[[Ints], Links]

    def __len__(self) -> int:
        return len(self.outlines)

    def hash_pairs(self, rows: Ints, radius: int) -> Ints:
        """The pairs among `rows` that the hash rule joins."""
        return rows[hash_pairs(self.dhash[rows], self.ahash[rows], radius)]

    def keypoint_pairs(self, rows: Ints, sets: Ints, eligible: Bools) -> Ints:
        """Pair each of `rows` with the `eligible` ones, outside its set, that share keypoints."""
        return voted_pairs(self.outlines, rows, sets, eligible, VOTED)

    def layout_pairs(self, queries: Ints, among: Ints) -> Ints:
        """Pair each of `queries` with those in `among` that have much the same broad shapes.

        That finds the copies of pictures that are too smooth to have keypoints.
        """
        asking, asked = (self.outlines["layout"][rows] for rows in (queries, among))
        pairs = [np.empty((0, 2), np.int64)]
        for column in nearest(asking, asked, ALIKE + 1).T:  # One may be the query.
            alike = (column >= 0) & alike_in_layout(asking, asked[column])
            pairs.append(np.stack([queries[alike], among[column[alike]]], axis=1))
        return np.concatenate(pairs)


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
