"""An outline is the part of a sketch that is small enough to keep in memory for every picture.

It holds the layout, and the strongest keypoints with a 64-bit signature each. That is enough to
choose candidates (`voting`), and to rule out most pairs in microseconds (`may_be_related`).
"""

from itertools import product
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from rennet.base.arrays import Bools, Floats, Hashes, Ints
from rennet.copies.keypoints import CELL_WEIGHTS
from rennet.copies.matching import coherent
from rennet.numerics.bits import popcount

# With half as many, a quarter of the crops to a ninth of the area were missed.
POINTS = 256
STEPS = 32  # Places are stored as whole numbers, in this many steps to a pixel or a radian.
# Places beyond an outline's last keypoint are all zero.
OUTLINE = np.dtype(
    [("layout", "<f4", 64), ("signatures", "<u8", POINTS), ("places", "<i2", (POINTS, 4))]
)
Outlines = NDArray[Any]

# Two keypoints match if their signatures differ in at most this many bits.
NEAR_BITS = 16
# A pair needs this many matches that agree in rotation, scale and shift to be compared in full.
LEAST_MATCHES = 4
# The least cosine between two layouts at which an alignment without keypoints is tried.
LIKE_LAYOUT = 0.85


def _waves() -> tuple[Floats, Bools]:
    """The 64 slowest waves over a descriptor's cells and directions, and which a mirror negates.

    They are close to the principal components of real descriptors, and so nearly independent.
    Those that are the same in every cell and in the mirror are left out: their signs hardly vary.
    """
    cells, angles = (np.arange(4) + 0.5) * np.pi / 4, np.arange(8) * np.pi / 4
    along = np.cos(np.outer(range(4), cells)) / np.sqrt(CELL_WEIGHTS.sum(axis=1))
    waves = []
    for down, across, turns, sine in product(range(4), range(4), range(4), (0, 1)):
        if (turns or not sine) and (down or across or sine):
            around = np.cos(turns * angles - sine * np.pi / 2)
            wave = np.kron(np.kron(along[down], along[across]), around)
            odd = (down + sine) % 2
            waves.append((down + across + 1.6 * (turns or 2.5), not odd, wave))
    _, even, slowest = zip(*sorted(waves, key=lambda wave: wave[:2])[:64], strict=True)
    return np.array(slowest, np.float32).T, ~np.array(even)


WAVES, NEGATED = _waves()


def make_outline(layout: Floats, places: Floats, descriptors: Floats) -> bytes:
    """One `OUTLINE`, from keypoints that come best first.

    A signature has the signs of the `WAVES`. A mirror negates the first, so where that is positive,
    the others are those of the mirror image. A keypoint and its mirror then differ only in bit 0.
    """
    outline, count = np.zeros((), OUTLINE), min(POINTS, len(places))
    signs = np.sqrt(descriptors[:count]) @ WAVES > 0
    signs[:, 1:] ^= signs[:, :1] & NEGATED[1:]
    outline["layout"] = layout
    outline["signatures"][:count] = np.packbits(signs, bitorder="little").view(np.uint64)
    outline["places"][:count] = np.rint(STEPS * places[:count])
    return outline.tobytes()


def alike_in_layout(first: Floats, second: Floats) -> Bools:
    """Whether two layouts are alike, or each row of two arrays of them."""
    return np.asarray(np.einsum("...j,...j", first, second) >= LIKE_LAYOUT)


def may_be_related(first: Outlines, second: Outlines) -> Bools:
    """For each row of the two, whether the pictures are alike enough to be compared in full."""
    alike = alike_in_layout(first["layout"], second["layout"])
    points = (side[field] for side in (first, second) for field in ("signatures", "places"))
    return np.asarray(alike | (_count_matches(*map(np.ascontiguousarray, points)) >= LEAST_MATCHES))


@numba.njit(cache=True, nogil=True)
def _count_matches(first: Hashes, first_places: Ints, second: Hashes, second_places: Ints) -> Ints:
    """For each row, the matches that fit one transform: with or without a mirror."""
    counts, found = np.empty(len(first), np.int64), np.empty(2, np.int64)
    # For each of the two cases, the places of the matches in each picture.
    places = np.empty((2, 2, POINTS, 4), np.float32)
    for row in range(len(counts)):
        counts[row] = found[0] = found[1] = 0
        others = second[row]
        for i in range(POINTS):
            best, signature = np.uint32(1 << 30), first[row, i]
            for j in range(POINTS):
                best = min(best, np.uint32(popcount(signature ^ others[j]) << 16 | j))
            j = int(best & 0xFFFF)
            if best >> 16 <= NEAR_BITS and first_places[row, i, 2] and second_places[row, j, 2]:
                mirror = int(np.int64(signature ^ others[j]) & 1)
                here, there = places[mirror, 0, found[mirror]], places[mirror, 1, found[mirror]]
                for k in range(4):
                    here[k] = first_places[row, i, k] / STEPS
                    there[k] = second_places[row, j, k] / STEPS
                if mirror:
                    here[0], here[3] = -here[0], np.pi - here[3]
                found[mirror] += 1
        for mirror in range(2):
            if found[mirror] >= LEAST_MATCHES:
                matched = places[mirror, 0, : found[mirror]], places[mirror, 1, : found[mirror]]
                counts[row] = max(counts[row], coherent(*matched).sum())
    return counts
