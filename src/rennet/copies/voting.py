"""Find the pictures that share keypoints, by letting each keypoint vote for the nearest elsewhere.

The nearest are found by locality-sensitive hashing. All signatures are sorted, several times and
by different bytes, and each is compared with the few that follow it. So the work is near-linear.
"""

from itertools import combinations

import numba
import numpy as np

from rennet.base.arrays import Bools, Hashes, Ints
from rennet.copies.outlines import OUTLINE, Outlines
from rennet.numerics.bits import popcount
from rennet.numerics.slicing import slices

# It is stated here too, since Numba's cache would not notice a change in another module.
POINTS = 256
assert OUTLINE["signatures"].shape == (POINTS,)
# The bytes by which each sort goes. A signature's first bytes are those that edits change least.
SORTS = [(*two, *(k for k in range(4) if k not in two)) for two in combinations(range(4), 2)]
WINDOW = 16
BLOCK = 4096  # Signatures are gathered this many at a time, which hides the latency of memory.
# A keypoint votes only if the nearest differs in at most this many bits.
VOTE_BITS = 12
LEAST_VOTES = 2


def voted_pairs(outlines: Outlines, rows: Ints, sets: Ints, eligible: Bools, count: int) -> Ints:
    """Pair each of `rows` with the `count` others that most of its keypoints vote for.

    `sets` and `eligible` have an entry for each outline. A keypoint votes only for an eligible
    picture, and never within its own set.
    """
    signatures, sizes = outlines["signatures"], outlines["places"][:, :, 2]
    # For each keypoint: the distance to the nearest so far, and that one's picture.
    distances = np.full(signatures.size, VOTE_BITS + 1, np.uint8)
    votes = np.full(signatures.size, -1, np.int32)
    room = np.empty(len(rows) * POINTS, np.int64)
    for order in SORTS:
        keys = room[: _write_keys(signatures, sizes, rows, order, room)]
        keys.sort()
        _vote(keys, signatures, sets, eligible, distances, votes)
    by_row, blocks = votes.reshape(-1, POINTS), slices(len(outlines), BLOCK)
    return np.concatenate([_most_voted(by_row[some], some.start, count) for some in blocks])


@numba.njit(cache=True, nogil=True)
def _write_keys(
    signatures: Hashes, sizes: Ints, rows: Ints, order: tuple[int, ...], keys: Ints
) -> int:
    """Write four bytes of each keypoint's signature and then its number, and return the count."""
    count = 0
    for row in rows:
        for i in range(POINTS):
            key, signature = 0, int(np.int64(signatures[row, i])) & ~1  # Bit 0 tells of a mirror.
            for byte in order:
                key = key << 8 | signature >> 8 * byte & 0xFF
            keys[count] = key << 32 | row * POINTS + i
            count += sizes[row, i] > 0
    return count


@numba.njit(cache=True, nogil=True)
def _vote(
    keys: Ints, signatures: Hashes, sets: Ints, eligible: Bools, distances: Ints, votes: Ints
) -> None:
    """Compare each keypoint with the `WINDOW` that follow it in `keys`, and update the nearest."""
    block, points = np.empty(BLOCK + WINDOW, np.uint64), np.empty(BLOCK + WINDOW, np.int64)
    for start in range(0, len(keys), BLOCK):
        size = min(len(block), len(keys) - start)
        for i in range(size):
            points[i] = point = keys[start + i] & 0xFFFF_FFFF
            block[i] = signatures[point // POINTS, point % POINTS]
        for i in range(min(BLOCK, size)):
            for j in range(i + 1, min(i + 1 + WINDOW, size)):
                distance = popcount(block[np.uint64(i)] ^ block[np.uint64(j)])
                if distance > VOTE_BITS or sets[points[i] // POINTS] == sets[points[j] // POINTS]:
                    continue
                for point, other in ((points[i], points[j]), (points[j], points[i])):
                    if distance < distances[point] and eligible[other // POINTS]:
                        distances[point], votes[point] = distance, other // POINTS


def _most_voted(votes: Ints, first_row: int, count: int) -> Ints:
    """The pairs (row, value) of each row's `count` commonest values. -1 is no vote."""
    votes.sort(axis=1)
    starts = np.flatnonzero(np.diff(votes, axis=1, prepend=np.int32(-2)).astype(bool))
    sizes = np.diff(starts, append=votes.size)
    enough = (sizes >= LEAST_VOTES) & (votes.ravel()[starts] >= 0)
    starts, sizes = starts[enough], sizes[enough]
    starts = starts[np.lexsort((-sizes, starts // POINTS))]
    rows = starts // POINTS
    best = np.arange(len(rows)) - rows.searchsorted(rows) < count
    return np.stack([first_row + rows, votes.ravel()[starts]], axis=1)[best]
