"""The paper's copy rule: join pictures whose perceptual hashes differ by only a few bits.

The search is exact multi-index hashing. The dHash is cut into bands, only rows that agree on a
whole band are compared, and near rows are joined by union-find as they are found.
"""

import numba
import numpy as np

from rennet.base.arrays import Hashes, Ints
from rennet.base.errors import RennetError
from rennet.base.workers import thread_map
from rennet.numerics.bits import popcount
from rennet.numerics.components import union

# Multiplying by this odd number mixes all of a key's bits into its highest ones.
MIX = np.uint64(0x9E3779B97F4A7C15)
# Rows are first sorted into 2^8 partitions, so that each fits a core's cache.
PARTITION_BITS = 8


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

    # Rows with equal hashes are collapsed first, or many identical files would take quadratic time.
    bits = len(dhash).bit_length() + 1
    parent = _first_equal(dhash, ahash, bits)
    rows = np.flatnonzero(parent == np.arange(len(parent), dtype=parent.dtype)).astype(np.int32)
    distinct = dhash[rows]

    # `radius` differing bits can't touch all of `radius + 1` bands, so one band matches exactly.
    # A band takes every n-th bit, because a plain background empties whole rows of a hash.
    def near_in(band: int) -> Ints:
        mask = np.uint64(sum(1 << bit for bit in range(band, 64, radius + 1)))
        return _join_near(rows, distinct, ahash, mask, radius, max(1, bits - PARTITION_BITS))

    for joined in thread_map(near_in, range(radius + 1)):
        _merge_forest(parent, joined)
    return _component_ids(parent)


def hash_pairs(dhash: Hashes, ahash: Hashes, radius: int) -> Ints:
    """Pair the first row of each hash group with each of its other rows.

    That connects the same groups as all near pairs would, with at most one pair per row.
    """
    ids = group_hashes(dhash, ahash, radius)
    pairs = np.stack([np.unique(ids, return_index=True)[1][ids], np.arange(len(ids))], axis=1)
    without_self_pairs: Ints = pairs[pairs[:, 0] != pairs[:, 1]]
    return without_self_pairs


def _checked(hashes: Hashes, name: str) -> Hashes:
    array = np.asarray(hashes)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise RennetError(
            f"{name} has shape {array.shape} and type {array.dtype}.",
            "Give one 64-bit hash per image, as np.array(hashes, dtype=np.uint64).",
        )
    return np.ascontiguousarray(array, dtype=np.uint64)


@numba.njit(cache=True)
def _merge_forest(parent: Ints, joined: Ints) -> None:
    """Add to the union-find forest `parent` every connection in the forest `joined`."""
    for row in range(len(parent)):
        if joined[row] != row:
            union(parent, row, joined[row])


@numba.njit(cache=True)
def _first_equal(dhash: Hashes, ahash: Hashes, bits: int) -> Ints:
    """For each row, the first row with the same two hashes.

    It uses a hash table of 2^bits slots, with linear probing.
    """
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
    """Join the `rows` that agree on one band and are within `radius`, and return the forest.

    `hashes` are their dHashes, and `mask` selects the band. Rows are sorted by the band into
    partitions, and each partition into 2^bits small bins. Only rows in one bin are compared.
    """
    parent = np.arange(len(ahash), dtype=np.int32)
    rows, hashes, bounds = _sort_into_bins(rows, hashes, mask, 0, PARTITION_BITS)
    for partition in range(len(bounds) - 1):
        span = slice(bounds[partition], bounds[partition + 1])
        order, binned, starts = _sort_into_bins(
            rows[span], hashes[span], mask, PARTITION_BITS, bits
        )
        for i in range(len(order)):
            for j in range(starts[_bin(binned[i], mask, PARTITION_BITS, bits)], i):
                if popcount(binned[i] ^ binned[j]) > radius:
                    continue
                if popcount(ahash[order[i]] ^ ahash[order[j]]) <= radius:
                    union(parent, order[i], order[j])
    return parent


@numba.njit(cache=True)
def _bin(value: np.uint64, mask: np.uint64, skipped: int, bits: int) -> int:
    """Hash the band of `value` to a bin: skip the top `skipped` bits, and take the next `bits`."""
    return int(np.int64((value & mask) * MIX << np.uint64(skipped) >> np.uint64(64 - bits)))


@numba.njit(cache=True)
def _sort_into_bins(
    rows: Ints, hashes: Hashes, mask: np.uint64, skipped: int, bits: int
) -> tuple[Ints, Hashes, Ints]:
    """Counting sort by `_bin`. Returns the sorted rows and hashes, and each bin's start."""
    starts = np.zeros((1 << bits) + 1, np.int32)
    for value in hashes:
        starts[_bin(value, mask, skipped, bits) + 1] += 1
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]
    order, binned, free = np.empty_like(rows), np.empty_like(hashes), starts.copy()
    for i in range(len(rows)):
        at = _bin(hashes[i], mask, skipped, bits)
        order[free[at]], binned[free[at]] = rows[i], hashes[i]
        free[at] += 1
    return order, binned, starts


@numba.njit(cache=True)
def _component_ids(parent: Ints) -> Ints:
    """Number the components from 0, by their first rows. No parent is above its row."""
    ids = np.empty(len(parent), dtype=np.int64)
    count = 0
    for row in range(len(parent)):
        if parent[row] == row:
            ids[row] = count
            count += 1
        else:
            ids[row] = ids[parent[row]]
    return ids
