"""Comparing pairs of pictures, and remembering what was found, so that none is compared twice."""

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

# A picture, its partners, and whether to look for scenes.
Task = tuple[Sketch, list[Sketch], bool]


@dataclass(frozen=True)
class Record:
    """One picture's cache entry: the `others` that it was compared with, and the `links` found.

    Another picture is named by 64 bits of its MD5, the last flipped if scenes were looked for.
    """

    others: Hashes
    links: NDArray[Any]

    @staticmethod
    def from_bytes(data: bytes = bytes(8)) -> "Record":
        others = np.frombuffer(data, "<u8", int.from_bytes(data[:8]), 8)
        return Record(others, np.frombuffer(data[8 + others.nbytes :], LINK))

    def to_bytes(self) -> bytes:
        return len(self.others).to_bytes(8) + self.others.tobytes() + self.links.tobytes()

    def adding(self, others: Hashes, found: Sequence[Evidence | None]) -> "Record":
        rows = [
            (other, KINDS.index(one.kind), one.inliers, one.agreement, one.cover, one.affine)
            for other, one in zip(others.tolist(), found, strict=True)
            if one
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
    """The links among sorted `pairs` of rows: copies and, with `scenes`, frames of one scene."""
    names = np.array([int(md5[:16], 16) for md5 in md5s], np.uint64)[pairs[:, 1]] ^ scenes
    firsts, starts = np.unique(pairs[:, 0], return_index=True)
    places = dict(zip(firsts.tolist(), np.split(np.arange(len(pairs)), starts)[1:], strict=True))
    # Any change to the code may be one to a threshold.
    with open_cache("comparisons", READER | SKETCHER | {"code": code_digest(__name__)}) as cache:
        stored, blank = cache.get(md5s[a] for a in places), Record.from_bytes()
        records = {
            a: Record.from_bytes(stored[md5s[a]]) if md5s[a] in stored else blank for a in places
        }
        new = {a: own[~is_in(names[own], np.sort(records[a].others))] for a, own in places.items()}
        jobs = [
            (a, own[at : at + PAIRS_PER_TASK])
            for a, own in new.items()
            for at in range(0, len(own), PAIRS_PER_TASK)
        ]

        def tasks() -> Iterator[Task]:
            for batch in batched(jobs, AT_ONCE):
                rows = np.unique(pairs[np.concatenate([own for _, own in batch])]).tolist()
                held = dict(zip(rows, load(rows), strict=True))
                for a, own in batch:
                    yield held[a], [held[b] for b in pairs[own, 1].tolist()], scenes

        done = workers.map(_compare_all, tasks(), per_task=16) if jobs else []
        results = zip(jobs, track(done, len(jobs), "Comparing"), strict=True)
        for a, own_results in groupby(results, key=lambda result: result[0][0]):
            found = [one for _, some in own_results for one in some]
            records[a] = records[a].adding(names[new[a]], found)
            cache.put(md5s[a], records[a].to_bytes())

    links: Links = {}
    for a, own in places.items():
        if known := dict(records[a].evidence()):
            asked = zip(pairs[own, 1].tolist(), names[own].tolist(), strict=True)
            links.update({(a, b): known[name] for b, name in asked if name in known})
    return links


def _compare_all(task: Task) -> list[Evidence | None]:
    sketch, others, scenes = task
    return [compare(sketch, other, scenes) for other in others]
