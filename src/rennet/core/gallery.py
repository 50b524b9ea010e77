"""A set of distinct pictures to search: which pairs are worth comparing, and comparing them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Floats, Hashes, Ints
from rennet.base.progress import track
from rennet.base.workers import thread_map
from rennet.core.compare import Evidence, compare
from rennet.core.groups import hash_pairs
from rennet.core.neighbours import nearest
from rennet.core.sketch import Sketch

# Pairs are rows (a, b) with a < b, and evidence is always from a to b.
Links = dict[tuple[int, int], Evidence]

# This bounds the sketches in memory, at about 100 kB each once they are unpacked.
PAIRS_AT_ONCE = 8192
PAIRS_PER_TASK = 128


@dataclass(frozen=True)
class Gallery:
    """Each picture's whitened CLIP `features`, its sketch's layout, its hashes and its `labels`.

    `sketches` loads any rows. Only pictures that share a label can be one scene, so with no labels
    none are looked for.
    """

    features: Floats
    layouts: Floats
    dhash: Hashes
    ahash: Hashes
    labels: Sequence[frozenset[str]]
    sketches: Callable[[list[int]], list[Sketch]]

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

    def verify(self, pairs: Ints) -> Links:
        """Compare each pair, and return those that are something to each other."""

        def judge(task: tuple[list[list[int]], dict[int, Sketch]]) -> Links:
            some, held = task
            judged = (
                (a, b, compare(held[a], held[b], not self.labels[a].isdisjoint(self.labels[b])))
                for a, b in some
            )
            return {(a, b): found for a, b, found in judged if found}

        def tasks() -> Iterator[tuple[list[list[int]], dict[int, Sketch]]]:
            for start in range(0, len(pairs), PAIRS_AT_ONCE):
                batch = pairs[start : start + PAIRS_AT_ONCE]
                rows = np.unique(batch).tolist()
                held = dict(zip(rows, self.sketches(rows), strict=True))
                for at in range(0, len(batch), PAIRS_PER_TASK):
                    yield batch[at : at + PAIRS_PER_TASK].tolist(), held

        done = track(thread_map(judge, tasks()), -(-len(pairs) // PAIRS_PER_TASK), "Comparing")
        return {pair: found for links in done for pair, found in links.items()}

    def _by_label(self, rows: Ints) -> dict[str, Ints]:
        members = defaultdict(list)
        for row in rows.tolist():
            for label in self.labels[row]:
                members[label].append(row)
        return {label: np.array(own) for label, own in members.items()}


def new_pairs(pairs: Ints, old: Ints | None = None) -> Ints:
    """The distinct pairs of different rows, each as (lower, higher), that are not among `old`."""

    def keys(some: Ints) -> Ints:
        ordered = np.sort(some.reshape(-1, 2).astype(np.int64), axis=1)
        found: Ints = (ordered[:, 0] << 32 | ordered[:, 1])[ordered[:, 0] != ordered[:, 1]]
        return found

    fresh = np.setdiff1d(keys(pairs), keys(pairs[:0] if old is None else old))
    return np.stack([fresh >> 32, fresh & 0xFFFF_FFFF], axis=1)
