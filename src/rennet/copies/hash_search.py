"""The paper's copy rule: an exact banded search over hashes, joined by union-find."""

import numba
import numpy as np

from rennet.base.arrays import Hashes, Ints
from rennet.base.errors import RennetError
from rennet.base.workers import thread_map
from rennet.numerics.bits import popcount

# Multiplying by this odd number mixes all of a key's bits into its highest ones.
MIX = np.uint64(0x9E3779B97F4A7C15)
PILE_BITS = 8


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

    # Equal pairs are collapsed first, or a crowd of identical files would be quadratic.
    bits = len(dhash).bit_length() + 1
    parent = _first_equal(dhash, ahash, bits)
    rows = np.flatnonzero(parent == np.arange(len(parent), dtype=parent.dtype)).astype(np.int32)
    distinct = dhash[rows]

    # `radius` differing bits can't touch all of `radius + 1` bands, so one band matches exactly.
    # A band takes every n-th bit, because a plain background empties whole rows of a hash.
    def near_in(band: int) -> Ints:
        mask = np.uint64(sum(1 << bit for bit in range(band, 64, radius + 1)))
        return _join_near(rows, distinct, ahash, mask, radius, max(1, bits - PILE_BITS))

    for joined in thread_map(near_in, range(radius + 1)):
        _join_all(parent, joined)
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


@numba.njit(cache=True)
def _root(parent: Ints, row: int) -> int:
    while parent[row] != row:
        parent[row] = parent[parent[row]]
        row = parent[row]
    return row


@numba.njit(cache=True)
def _join(parent: Ints, one: int, other: int) -> None:
    """The lower root always wins, which `_number` relies on."""
    a, b = _root(parent, one), _root(parent, other)
    parent[max(a, b)] = min(a, b)


@numba.njit(cache=True)
def _join_all(parent: Ints, joined: Ints) -> None:
    for row in range(len(parent)):
        if joined[row] != row:
            _join(parent, row, joined[row])


@numba.njit(cache=True)
def _first_equal(dhash: Hashes, ahash: Hashes, bits: int) -> Ints:
    """For each row the first with the same two hashes, from a table of 2^bits places."""
    table, first = np.full(1 << bits, -1, np.int32), np.empty(len(dhash), np.int32)
    for row in range(len(dhash)):
        at = np.int64((dhash[row] * MIX ^ ahash[row]) * MIX >> np.uint64(64 - bits))
        while table[at] >= 0:
            if dhash[table[at]] == dhash[row] and ahash[table[at]] == ahash[row]:
                break
            at = (at + 1) & (len(table) - 1)
        else:
            table[at] = row
        first[row] = table[at]
    return first


@numba.njit(cache=True, nogil=True)
def _join_near(
    rows: Ints, hashes: Hashes, ahash: Hashes, mask: np.uint64, radius: int, bits: int
) -> Ints:
    """Join the near ones among `rows`, whose dHashes are `hashes`, and return the parents.

    They are dealt by one band into piles that fit a core's cache, and each pile into small bins.
    """
    parent = np.arange(len(ahash), dtype=np.int32)
    rows, hashes, piles = _deal(rows, hashes, mask, 0, PILE_BITS)
    for pile in range(len(piles) - 1):
        own = slice(piles[pile], piles[pile + 1])
        order, dealt, starts = _deal(rows[own], hashes[own], mask, PILE_BITS, bits)
        for i in range(len(order)):
            for j in range(starts[_bin(dealt[i], mask, PILE_BITS, bits)], i):
                if popcount(dealt[i] ^ dealt[j]) > radius:
                    continue
                if popcount(ahash[order[i]] ^ ahash[order[j]]) <= radius:
                    _join(parent, order[i], order[j])
    return parent


@numba.njit(cache=True)
def _bin(value: np.uint64, mask: np.uint64, skipped: int, bits: int) -> int:
    """The `bits` highest bits of the mixed band that follow the `skipped` ones."""
    return int(np.int64((value & mask) * MIX << np.uint64(skipped) >> np.uint64(64 - bits)))


@numba.njit(cache=True)
def _deal(
    rows: Ints, hashes: Hashes, mask: np.uint64, skipped: int, bits: int
) -> tuple[Ints, Hashes, Ints]:
    """A counting sort of `rows` and `hashes` by `_bin`, and where each bin starts."""
    starts = np.zeros((1 << bits) + 1, np.int32)
    for value in hashes:
        starts[_bin(value, mask, skipped, bits) + 1] += 1
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]
    order, dealt, free = np.empty_like(rows), np.empty_like(hashes), starts.copy()
    for i in range(len(rows)):
        at = _bin(hashes[i], mask, skipped, bits)
        order[free[at]], dealt[free[at]] = rows[i], hashes[i]
        free[at] += 1
    return order, dealt, starts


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
