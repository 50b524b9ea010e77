"""The paper's copy rule: join pictures whose perceptual hashes differ by only a few bits.

The search is exact multi-index hashing. The dHash is cut into bands, and only rows that agree on a
whole band are compared. It is plain NumPy, since Numba takes longer to start than this to finish.
"""

import numpy as np

from rennet.base.arrays import Hashes, Ints
from rennet.base.errors import RennetError
from rennet.base.workers import thread_map
from rennet.numerics.components import component_roots

# Multiplying by this odd number mixes all of a key's bits into its highest ones.
MIX = np.uint64(0x9E3779B97F4A7C15)


def group_hashes(dhash: Hashes, ahash: Hashes, radius: int = 2) -> Ints:
    """Join rows whose dHash and aHash each differ by at most `radius` bits, transitively.

    Both are uint64 arrays of one length. Returns a group id per row, numbered from 0 in order of
    first appearance.

    >>> hashes = np.array([0b0000, 0b1111_0000, 0b0011, 0b1111], dtype=np.uint64)
    >>> group_hashes(hashes, hashes).tolist()
    [0, 1, 0, 0]
    """
    roots = _group_roots(dhash, ahash, radius)
    ids: Ints = np.cumsum(roots == np.arange(len(roots)))[roots] - 1
    return ids


def hash_pairs(dhash: Hashes, ahash: Hashes, radius: int) -> Ints:
    """Pair the first row of each hash group with each of its other rows.

    That connects the same groups as all near pairs would, with at most one pair per row.
    """
    return _to_roots(_group_roots(dhash, ahash, radius))


def _group_roots(dhash: Hashes, ahash: Hashes, radius: int) -> Ints:
    """For each row, the first row of its group."""
    dhash, ahash = _checked(dhash, "dhash"), _checked(ahash, "ahash")
    if len(dhash) != len(ahash):
        raise RennetError(
            f"dhash has {len(dhash):,} rows, but ahash has {len(ahash):,}.",
            "Give both hashes of every image, in one order.",
        )
    if not 0 <= radius < 64:
        raise RennetError(f"radius is {radius}.", "Give a number of bits from 0 to 63.")

    # Rows with equal hashes are collapsed first, or many identical files would take quadratic time.
    order, same_bin = _sort_into_bins(dhash * MIX ^ ahash)
    before, after = order[same_bin], order[same_bin + 1]
    equal = (dhash[before] == dhash[after]) & (ahash[before] == ahash[after])
    distinct = np.delete(np.arange(len(dhash)), after[equal])
    hashes = dhash[distinct], ahash[distinct]

    # `radius` differing bits can't touch all of `radius + 1` bands, so one band matches exactly.
    # A band takes every n-th bit, because a plain background empties whole rows of a hash.
    def near_in(band: int) -> Ints:
        mask = np.uint64(sum(1 << bit for bit in range(band, 64, radius + 1)))
        return distinct[_near_pairs(*hashes, mask, radius)]

    pairs = [np.column_stack([before, after])[equal], *thread_map(near_in, range(radius + 1))]
    return component_roots(len(dhash), np.concatenate(pairs))


def _checked(hashes: Hashes, name: str) -> Hashes:
    array = np.asarray(hashes)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise RennetError(
            f"{name} has shape {array.shape} and type {array.dtype}.",
            "Give one 64-bit hash per image, as np.array(hashes, dtype=np.uint64).",
        )
    return np.ascontiguousarray(array, dtype=np.uint64)


def _near_pairs(dhash: Hashes, ahash: Hashes, mask: np.uint64, radius: int) -> Ints:
    """Pairs that connect the rows which agree on the band `mask` and are within `radius`.

    Once sorted, each row is compared with the one `gap` places on, for as long as they share a bin.
    """
    order, at = _sort_into_bins(dhash & mask)
    found: list[Ints] = [np.empty((0, 2), np.int64)]
    dhash, held, gap = dhash[order], 0, 1
    while len(at):
        near = at[np.bitwise_count(dhash[at] ^ dhash[gap:][at]) <= radius]
        a, b = order[near], order[near + gap]
        found.append(np.column_stack([a, b])[np.bitwise_count(ahash[a] ^ ahash[b]) <= radius])
        held += len(found[-1])
        if held > len(order):  # A crowd of near hashes has quadratically many pairs.
            found, held = [_to_roots(component_roots(len(order), np.concatenate(found)))], 0
        at, gap = at[:-1][np.diff(at) == 1], gap + 1
    return np.concatenate(found)


def _sort_into_bins(keys: Hashes) -> tuple[Ints, Ints]:
    """An order in which equal keys share a bin, and the places in it whose bin has a next row.

    A bin may hold other keys too. Sorting words that end in their row is faster than `argsort`.
    """
    row_bits = np.uint64((1 << len(keys).bit_length()) - 1)
    words = np.sort(keys * MIX & ~row_bits | np.arange(len(keys), dtype=np.uint64))
    return (words & row_bits).view(np.int64), np.flatnonzero(words[1:] ^ words[:-1] <= row_bits)


def _to_roots(roots: Ints) -> Ints:
    """A pair for each row that is not its own root: the root, and the row."""
    rows = np.flatnonzero(roots != np.arange(len(roots)))
    return np.column_stack([roots[rows], rows])
