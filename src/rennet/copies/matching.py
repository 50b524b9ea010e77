"""Match the keypoints of two pictures, and keep the matches that agree with each other."""

import numba
import numpy as np

from rennet.base.arrays import Bools, Floats, Hashes, Ints
from rennet.numerics.bits import popcount

# Lowe's ratio test: a match counts if its distance is below this share of the second best's.
RATIO = 0.85


def match(first: Hashes, second: Hashes) -> tuple[Ints, Ints]:
    """Match descriptors by Hamming distance, and return the i and j that pass the ratio test.

    Each j keeps only its nearest i.
    """
    taken = np.full(len(second), 1 << 30, np.int32)
    _match(first, np.ascontiguousarray(second.T), taken)
    rows = np.flatnonzero(taken < 1 << 30)
    return taken[rows] & 0xFFFF, rows


@numba.njit(cache=True, nogil=True)
def _match(first: Hashes, words: Hashes, taken: Ints) -> None:
    """Fill `taken` with each j's match. `words` is transposed, for the sake of vector registers.

    A distance and an index are packed as `distance << 16 | index`, so that `min` finds both.
    """
    keys = np.empty(len(taken), np.int32)
    for i in range(len(first) if len(taken) > 1 else 0):
        w, x, y, z = first[i, 0], first[i, 1], first[i, 2], first[i, 3]
        for j in range(len(taken)):
            distance = popcount(w ^ words[0, j]) + popcount(x ^ words[1, j])
            distance += popcount(y ^ words[2, j]) + popcount(z ^ words[3, j])
            keys[j] = distance << 16 | j
        best = next_best = np.int32(1 << 30)
        for j in range(len(taken)):
            best = min(best, keys[j])
        keys[best & 0xFFFF] = 1 << 30
        for j in range(len(taken)):
            next_best = min(next_best, keys[j])
        if best >> 16 < RATIO * (next_best >> 16):
            taken[best & 0xFFFF] = min(taken[best & 0xFFFF], best >> 16 << 16 | i)


@numba.njit(cache=True, nogil=True)
def coherent(first: Floats, second: Floats) -> Bools:
    """Mark the largest set of matches that agree in rotation, scale and shift.

    Each match implies such a transform, from its keypoints' positions, sizes and angles. Up to 40
    matches are tried as the model. Row k of `first` is matched to row k of `second`.
    """
    count = len(first)
    points_a, points_b = np.empty(count, np.complex64), np.empty(count, np.complex64)
    rotation_and_scale = np.empty(count, np.complex64)
    for k in range(count):
        p, q = first[k], second[k]
        points_a[k], points_b[k] = complex(p[0], p[1]), complex(q[0], q[1])
        rotation_and_scale[k] = q[2] / p[2] * np.exp(1j * (q[3] - p[3]))

    def square(z: complex) -> float:
        return z.real * z.real + z.imag * z.imag

    best, follows, most = np.empty(count, np.bool_), np.empty(count, np.bool_), -1
    for k in range(0, count, 1 + count // 40):
        followers = 0
        for m in range(count):
            step = rotation_and_scale[k] * (points_a[m] - points_a[k])
            follows[m] = square(rotation_and_scale[m] - rotation_and_scale[k]) < 0.25 * square(
                rotation_and_scale[k]
            ) and (square(points_b[m] - points_b[k] - step) < 16 + 0.1 * square(step))
            followers += follows[m]
        if followers > most:
            best, follows, most = follows, best, followers

    # SIFT reports a point twice if it has two strong directions. Count it once.
    for k in range(count):
        for m in range(k):
            best[k] &= not (best[m] and square(points_b[m] - points_b[k]) < 1)
    return best
