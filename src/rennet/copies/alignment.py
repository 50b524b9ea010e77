"""Laying one sketch on another by their keypoints."""

from dataclasses import dataclass
from itertools import product

import cv2
import numba
import numpy as np

from rennet.base.arrays import Floats, Hashes, Ints
from rennet.copies.sketch import Sketch
from rennet.numerics.bits import popcount

# Lowe's test: a match counts if it is this much nearer than the next best.
RATIO = 0.85
# Three matches fit any affine map, and chance rarely adds two more.
LEAST_INLIERS = 5
PIXELS_OFF = 2.0
# No sketch has the detail to be found in less than this part of another.
MOST_AREA = 30
FLIP = np.diag([-1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Alignment:
    """`affine` is the 3 × 3 map from the first sketch's pixels to the second's. It fits `inliers`.

    `here` and `there` are the places of all the matches that turn, grow and move together. That is
    looser than one map, so it also holds for two views of a scene.
    """

    affine: Floats
    inliers: int
    here: Floats
    there: Floats
    mirrored: bool


def align(a: Sketch, b: Sketch) -> Alignment | None:
    """The better of the direct and the mirrored fit. A symmetric thing may match either way."""
    fits = (_fit(a.places, a.codes, b, False), _fit(*a.mirrored, b, True))
    return max(filter(None, fits), key=lambda fit: fit.inliers, default=None)


def _fit(places: Floats, codes: Hashes, b: Sketch, mirrored: bool) -> Alignment | None:
    here, there = _coherent(places, b.places, _match(codes, b.codes))
    if len(here) < LEAST_INLIERS:
        return None
    found, fits = cv2.estimateAffine2D(here, there, ransacReprojThreshold=PIXELS_OFF, maxIters=200)
    if found is None or fits.sum() < LEAST_INLIERS:
        return None
    affine = np.vstack([found, [0, 0, 1]])
    if not 1 / MOST_AREA < np.linalg.det(affine) < MOST_AREA:
        return None
    return Alignment(affine @ FLIP if mirrored else affine, int(fits.sum()), here, there, mirrored)


def square_maps(a: Sketch, b: Sketch) -> list[Floats]:
    """Maps for pictures with too few keypoints: edge to edge, with the margins and without.

    Of the eight mirrors and quarter-turns, it takes the one under which they look most alike.
    """
    first, second = (
        cv2.resize(sketch.grey, (16, 16), interpolation=cv2.INTER_AREA).astype(np.float32)
        for sketch in (a, b)
    )
    first -= first.mean()
    ways = list(product((False, True), (1, -1), (1, -1)))
    fits = [np.vdot((first.T if swap else first)[::y, ::x], second) for swap, x, y in ways]
    swap, x, y = ways[int(np.argmax(fits))]
    turn = np.array([[x, 0, x < 0], [0, y, y < 0], [0, 0, 1]], float)
    turn = turn[:, [1, 0, 2]] if swap else turn
    return [
        np.linalg.inv(b.to_unit(margins)) @ turn @ a.to_unit(margins) for margins in (False, True)
    ]


@numba.njit(cache=True, nogil=True)
def _match(first: Hashes, second: Hashes) -> Ints:
    """Rows (i, j) of codes that pass the ratio test, with the best i for each j."""
    words = np.ascontiguousarray(second.T)  # So that the inner loop runs on vector registers.
    taken = np.full(len(second), 1 << 30, np.int32)
    keys = np.empty(len(second), np.int32)
    for i in range(len(first) if len(second) > 1 else 0):
        w, x, y, z = first[i, 0], first[i, 1], first[i, 2], first[i, 3]
        for j in range(len(second)):
            distance = popcount(w ^ words[0, j]) + popcount(x ^ words[1, j])
            distance += popcount(y ^ words[2, j]) + popcount(z ^ words[3, j])
            keys[j] = distance << 16 | j
        best = next_best = np.int32(1 << 30)
        for j in range(len(second)):
            best = min(best, keys[j])
        keys[best & 0xFFFF] = 1 << 30
        for j in range(len(second)):
            next_best = min(next_best, keys[j])
        if best >> 16 < RATIO * (next_best >> 16):
            taken[best & 0xFFFF] = min(taken[best & 0xFFFF], best >> 16 << 16 | i)
    rows = np.flatnonzero(taken < 1 << 30)
    return np.stack(((taken[rows] & 0xFFFF).astype(np.int64), rows), axis=1)


@numba.njit(cache=True, nogil=True)
def _coherent(first: Floats, second: Floats, pairs: Ints) -> tuple[Floats, Floats]:
    """The places of the largest set of matches that turn, grow and move as one of them does."""
    count = len(pairs)
    here, there = np.empty(count, np.complex64), np.empty(count, np.complex64)
    change = np.empty(count, np.complex64)
    for k in range(count):
        p, q = first[pairs[k, 0]], second[pairs[k, 1]]
        here[k], there[k] = complex(p[0], p[1]), complex(q[0], q[1])
        change[k] = q[2] / p[2] * np.exp(1j * (q[3] - p[3]))

    def square(z: complex) -> float:
        return z.real * z.real + z.imag * z.imag

    best = np.zeros(count, np.bool_)
    follows = np.empty(count, np.bool_)
    for k in range(0, count, 1 + count // 40):
        for m in range(count):
            step = change[k] * (here[m] - here[k])
            follows[m] = square(change[m] - change[k]) < 0.25 * square(change[k]) and (
                square(there[m] - there[k] - step) < 16 + 0.1 * square(step)
            )
        if follows.sum() > best.sum():
            best[:] = follows

    # SIFT gives a point with two strong directions twice, which is no second piece of evidence.
    for k in range(count):
        for m in range(k):
            best[k] &= not (best[m] and square(there[m] - there[k]) < 1)
    return first[pairs[best, 0], :2].copy(), second[pairs[best, 1], :2].copy()
