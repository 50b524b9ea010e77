"""Find the pictures that share keypoints, by letting each keypoint vote for the nearest elsewhere.

The nearest are found by locality-sensitive hashing. All signatures are sorted, several times and
by different bytes, and each is compared with the few that follow it. So the work is near-linear.
"""

from itertools import combinations

import numba
import numpy as np

from rennet.base.arrays import Bools, Hashes, Ints
from rennet.copies.outlines import POINTS, Outlines, unmirrored
from rennet.numerics.bits import popcount

# The bytes by which each sort goes. A signature's first bytes are those that edits change least.
SORTS = [(*two, *(k for k in range(4) if k not in two)) for two in combinations(range(4), 2)]
WINDOW = 16
# A keypoint votes only if the nearest differs in at most this many bits.
VOTE_BITS = 12
LEAST_VOTES = 2


def voted_pairs(outlines: Outlines, rows: Ints, sets: Ints, eligible: Bools, count: int) -> Ints:
    """Pair each of `rows` with the `count` others that most of its keypoints vote for.

    `sets` and `eligible` have an entry for each of `rows`. A keypoint votes only for an eligible
    picture, and never within its own set.
    """
    signatures = unmirrored(outlines["signatures"][rows].ravel())
    points = np.flatnonzero(outlines["places"][rows, :, 2]).astype(np.uint32)
    # For each keypoint: the distance to the nearest so far, and that one's picture.
    distances = np.full(len(signatures), VOTE_BITS + 1, np.uint8)
    votes = np.full(len(signatures), -1, np.int32)
    for order in SORTS:
        keys = _sort_keys(signatures, points, order)
        keys.sort()
        _vote(keys, signatures, sets, eligible, distances, votes)
    return rows[_most_voted(votes.reshape(-1, POINTS), count)]


@numba.njit(cache=True, nogil=True)
def _sort_keys(signatures: Hashes, points: Ints, order: tuple[int, ...]) -> Ints:
    """Four bytes of each point's signature, followed by the point's number."""
    keys = np.empty(len(points), np.int64)
    for at, point in enumerate(points):
        key = 0
        for byte in order:
            key = key << 8 | np.int64(signatures[point]) >> 8 * byte & 0xFF
        keys[at] = key << 32 | point
    return keys


@numba.njit(cache=True, nogil=True)
def _vote(
    keys: Ints, signatures: Hashes, sets: Ints, eligible: Bools, distances: Ints, votes: Ints
) -> None:
    """Compare each keypoint with the `WINDOW` that follow it in `keys`, and update the nearest."""
    block = np.empty(4096 + WINDOW, np.uint64)
    for start in range(0, len(keys), 4096):
        points = keys[start : start + len(block)] & 0xFFFF_FFFF
        for i, point in enumerate(points):
            block[i] = signatures[point]
        for i in range(min(4096, len(points))):
            for j in range(i + 1, min(i + 1 + WINDOW, len(points))):
                distance = popcount(block[i] ^ block[j])
                if distance > VOTE_BITS or sets[points[i] // POINTS] == sets[points[j] // POINTS]:
                    continue
                for point, other in ((points[i], points[j]), (points[j], points[i])):
                    if distance < distances[point] and eligible[other // POINTS]:
                        distances[point], votes[point] = distance, other // POINTS


def _most_voted(votes: Ints, count: int) -> Ints:
    """The pairs (row, value) of each row's `count` commonest values. -1 is no vote."""
    votes.sort(axis=1)
    starts = np.flatnonzero(np.diff(votes, axis=1, prepend=np.int32(-2)).astype(bool))
    sizes = np.diff(starts, append=votes.size)
    enough = (sizes >= LEAST_VOTES) & (votes.ravel()[starts] >= 0)
    starts, sizes = starts[enough], sizes[enough]
    starts = starts[np.lexsort((-sizes, starts // POINTS))]
    rows = starts // POINTS
    best = np.arange(len(rows)) - rows.searchsorted(rows) < count
    return np.stack([rows, votes.ravel()[starts]], axis=1)[best]
