"""Compare pairs of pictures in parallel, and cache the results so that none is compared twice."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from rennet.base.arrays import Hashes, Ints
from rennet.base.progress import track
from rennet.base.workers import Workers, batched
from rennet.copies.candidates import Links, is_in
from rennet.copies.compare import Evidence, Kind, compare
from rennet.copies.sketch import SKETCHER, Sketch
from rennet.images.reading import READER
from rennet.project.cache import open_cache
from rennet.project.code_digests import code_digest

KINDS: tuple[Kind, ...] = get_args(Kind)
LINK = np.dtype(
    [
        ("other", "<u8"),
        ("kind", "<u4"),
        ("inliers", "<u4"),
        ("agreement", "<f8"),
        ("cover", "<f8", 2),
        ("affine", "<f8", (3, 3)),
    ]
)
# Sketches are loaded for this many tasks at once, which bounds them in memory.
AT_ONCE, PAIRS_PER_TASK = 64, 128

# A sketch, the sketches to compare it with, and whether to look for scenes.
Task = tuple[Sketch, list[Sketch], bool]


@dataclass(frozen=True)
class Record:
    """One picture's cache entry: the `others` that it was compared with, and the `links` found.

    Another picture's id is the first 64 bits of its MD5. The last bit is flipped if scenes were
    looked for, so that the results of the two kinds of comparison are never mixed up.
    """

    others: Hashes
    links: NDArray[Any]

    @staticmethod
    def from_bytes(data: bytes = bytes(8)) -> "Record":
        others = np.frombuffer(data, "<u8", int.from_bytes(data[:8]), 8)
        return Record(others, np.frombuffer(data[8 + others.nbytes :], LINK))

    def to_bytes(self) -> bytes:
        return len(self.others).to_bytes(8) + self.others.tobytes() + self.links.tobytes()

    def adding(self, others: Hashes, results: Sequence[Evidence | None]) -> "Record":
        rows = [
            (other, KINDS.index(link.kind), link.inliers, link.agreement, link.cover, link.affine)
            for other, link in zip(others.tolist(), results, strict=True)
            if link
        ]
        links = np.concatenate([self.links, np.array(rows, LINK)]) if rows else self.links
        return Record(np.concatenate([self.others, others]), links)

    def evidence(self) -> Iterator[tuple[int, Evidence]]:
        for other, kind, inliers, agreement, cover, affine in self.links.tolist():
            share = None if np.isnan(agreement) else agreement
            yield other, Evidence(KINDS[kind], inliers, share, tuple(cover.tolist()), affine.copy())


def compare_pairs(
    md5s: Sequence[str],
    load: Callable[[list[int]], list[Sketch]],
    workers: Workers,
    scenes: bool,
    pairs: Ints,
) -> Links:
    """Return the links among `pairs` of rows, comparing only the pairs that are not cached.

    `pairs` must be sorted. `load` gives the sketches of any rows. Frames of one scene are linked
    only if `scenes` is set.
    """
    partner_ids = np.array([int(md5[:16], 16) for md5 in md5s], np.uint64)[pairs[:, 1]] ^ scenes
    firsts, starts = np.unique(pairs[:, 0], return_index=True)
    # For each first picture, the positions of its pairs in `pairs`.
    pairs_of = dict(zip(firsts.tolist(), np.split(np.arange(len(pairs)), starts)[1:], strict=True))
    # The cache is keyed by the code too, since any edit to it may change a threshold.
    with open_cache("comparisons", READER | SKETCHER | {"code": code_digest(__name__)}) as cache:
        stored, blank = cache.get(md5s[a] for a in pairs_of), Record.from_bytes()
        records = {
            a: Record.from_bytes(stored[md5s[a]]) if md5s[a] in stored else blank for a in pairs_of
        }
        uncached = {
            a: positions[~is_in(partner_ids[positions], np.sort(records[a].others))]
            for a, positions in pairs_of.items()
        }
        jobs = [
            (a, positions[at : at + PAIRS_PER_TASK])
            for a, positions in uncached.items()
            for at in range(0, len(positions), PAIRS_PER_TASK)
        ]

        def tasks() -> Iterator[Task]:
            for batch in batched(jobs, AT_ONCE):
                rows = np.unique(
                    pairs[np.concatenate([positions for _, positions in batch])]
                ).tolist()
                sketches = dict(zip(rows, load(rows), strict=True))
                for a, positions in batch:
                    yield sketches[a], [sketches[b] for b in pairs[positions, 1].tolist()], scenes

        done = workers.map(_compare_all, tasks(), per_task=16) if jobs else []
        results = zip(jobs, track(done, len(jobs), "Comparing"), strict=True)
        for a, job_results in groupby(results, key=lambda result: result[0][0]):
            outcomes = [outcome for _, job_outcomes in job_results for outcome in job_outcomes]
            records[a] = records[a].adding(partner_ids[uncached[a]], outcomes)
            cache.put(md5s[a], records[a].to_bytes())

    links: Links = {}
    for a, positions in pairs_of.items():
        if known := dict(records[a].evidence()):
            asked = zip(pairs[positions, 1].tolist(), partner_ids[positions].tolist(), strict=True)
            links.update(
                {(a, b): known[partner_id] for b, partner_id in asked if partner_id in known}
            )
    return links


def _compare_all(task: Task) -> list[Evidence | None]:
    sketch, others, scenes = task
    return [compare(sketch, other, scenes) for other in others]
