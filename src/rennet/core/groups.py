"""The paper's copy rule: an exact banded search over hashes, joined by union-find."""

import numba
import numpy as np

from rennet.base.arrays import Hashes, Ints
from rennet.base.errors import RennetError
from rennet.core.bits import popcount

LOW_HALF = np.uint64(0xFFFF_FFFF)
HALF = np.uint64(32)


def group_hashes(dhash: Hashes, ahash: Hashes, radius: int = 2) -> Ints:
    """Join rows whose dHash and aHash each differ by at most `radius` bits, transitively.

    Both are uint64 arrays of one length. Returns a group id per row, numbered from 0 in order of
    first appearance.

    >>> hashes = np.array([0b0000, 0b1111_0000, 0b0011, 0b1111], dtype=np.uint64)
    >>> group_hashes(hashes, hashes).tolist()
    [0, 1, 0, 0]
    """
    dhash, ahash = _checked(dhash, "dhash"), _checked(ahash, "ahash")
    if len(dhash) != len(ahash):
        raise RennetError(
            f"dhash has {len(dhash):,} rows, but ahash has {len(ahash):,}.",
            "Give both hashes of every image, in one order.",
        )
    if not 0 <= radius < 64:
        raise RennetError(f"radius is {radius}.", "Give a number of bits from 0 to 63.")

    parent = np.arange(len(dhash), dtype=np.int64)
    # Equal pairs are collapsed first, or a crowd of identical files would be quadratic.
    mixed = (dhash * np.uint64(0x9E3779B97F4A7C15) ^ ahash) * np.uint64(0xBF58476D1CE4E5B9)
    by_pair = _sorted_by(mixed >> HALF, parent.astype(np.uint64))
    rows = np.flatnonzero(_join_equal(by_pair, dhash, ahash, parent)).astype(np.uint64)

    # `radius` differing bits can't touch all of `radius + 1` bands, so one band matches exactly.
    # A band takes every n-th bit, because a plain background empties whole rows of a hash.
    distinct = dhash[rows]
    for band in range(radius + 1):
        mask = np.uint64(sum(1 << bit for bit in range(band, 64, radius + 1)))
        keys = (distinct & mask) * np.uint64(0x9E3779B97F4A7C15) >> HALF
        _join_near(_sorted_by(keys, rows), dhash, ahash, radius, parent)
    return _number(parent)


def hash_pairs(dhash: Hashes, ahash: Hashes, radius: int) -> Ints:
    """(first, row) for each later row of each group. Unlike all pairs, they are few in a crowd."""
    ids = group_hashes(dhash, ahash, radius)
    pairs = np.stack([np.unique(ids, return_index=True)[1][ids], np.arange(len(ids))], axis=1)
    later: Ints = pairs[pairs[:, 0] != pairs[:, 1]]
    return later


def _checked(hashes: Hashes, name: str) -> Hashes:
    array = np.asarray(hashes)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise RennetError(
            f"{name} has shape {array.shape} and type {array.dtype}.",
            "Give one 64-bit hash per image, as np.array(hashes, dtype=np.uint64).",
        )
    return np.ascontiguousarray(array, dtype=np.uint64)


def _sorted_by(keys: Hashes, rows: Hashes) -> Hashes:
    """Each 32-bit key above its row, sorted: NumPy sorts values far faster than indices."""
    packed = keys << HALF | rows
    packed.sort()
    return packed


@numba.njit(cache=True)
def _root(parent: Ints, row: int) -> int:
    while parent[row] != row:
        parent[row] = parent[parent[row]]
        row = parent[row]
    return row


@numba.njit(cache=True, inline="always")
def _within(difference: np.uint64, radius: int) -> bool:
    return bool(popcount(difference) <= radius)


@numba.njit(cache=True)
def _join_equal(packed: Hashes, dhash: Hashes, ahash: Hashes, parent: Ints) -> Ints:
    """Join each run of equal pairs to its first row, and mark those first rows."""
    is_first = np.zeros(len(packed), dtype=np.uint8)
    first = -1
    for i in range(len(packed)):
        row = np.int64(packed[i] & LOW_HALF)
        repeats = i > 0 and packed[i] >> HALF == packed[i - 1] >> HALF
        if repeats and dhash[row] == dhash[first] and ahash[row] == ahash[first]:
            parent[row] = first
        else:
            first = int(row)
            is_first[row] = 1
    return is_first


@numba.njit(cache=True)
def _join_near(packed: Hashes, dhash: Hashes, ahash: Hashes, radius: int, parent: Ints) -> None:
    """Compare all rows that share a key. The lower root always wins, which `_number` relies on."""
    rows = (packed & LOW_HALF).astype(np.int64)
    sorted_dhash = dhash[rows]
    start = 0
    for i in range(len(packed)):
        if packed[i] >> HALF != packed[start] >> HALF:
            start = i
        for j in range(start, i):
            if _within(sorted_dhash[i] ^ sorted_dhash[j], radius) and _within(
                ahash[rows[i]] ^ ahash[rows[j]], radius
            ):
                a, b = _root(parent, rows[i]), _root(parent, rows[j])
                parent[max(a, b)] = min(a, b)


@numba.njit(cache=True)
def _number(parent: Ints) -> Ints:
    ids = np.empty(len(parent), dtype=np.int64)
    count = 0
    for row in range(len(parent)):
        if parent[row] == row:
            ids[row] = count
            count += 1
        else:
            ids[row] = ids[parent[row]]
    return ids
