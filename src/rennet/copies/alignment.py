"""Estimate the affine map between two sketches, by matching SIFT keypoints and running RANSAC."""

from dataclasses import dataclass
from itertools import product

import cv2
import numba
import numpy as np

from rennet.base.arrays import Floats, Hashes, Ints
from rennet.copies.sketch import Sketch
from rennet.numerics.bits import popcount

# Lowe's ratio test: a match counts if its distance is below this share of the second best's.
RATIO = 0.85
# Three matches fit any affine map, and chance rarely adds two more.
LEAST_INLIERS = 5
PIXELS_OFF = 2.0  # RANSAC's tolerance.
# Refuse a map that scales area by more than this: a sketch has too little detail to be recognised
# in so small a part of another.
MOST_AREA = 30
FLIP = np.diag([-1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Alignment:
    """An affine fit between two sketches, and the keypoint matches behind it.

    `affine` is the 3 × 3 map from the first sketch's pixels to the second's, and `inliers` counts
    the matches that fit it. `points_a` and `points_b` are the positions, in each sketch, of all
    matches that agree roughly in rotation, scale and shift. That test is weaker than fitting one
    map, so two views of a scene pass it too.
    """

    affine: Floats
    inliers: int
    points_a: Floats
    points_b: Floats
    mirrored: bool


def align(a: Sketch, b: Sketch) -> Alignment | None:
    """Fit `a` to `b` as it is and mirrored, and return the fit with more inliers, if any.

    Both are always tried, since a symmetric subject may match either way.
    """
    fits = (_fit(a.places, a.codes, b, False), _fit(*a.mirrored, b, True))
    return max(filter(None, fits), key=lambda fit: fit.inliers, default=None)


def _fit(places: Floats, codes: Hashes, b: Sketch, mirrored: bool) -> Alignment | None:
    points_a, points_b = _coherent(places, b.places, _match(codes, b.codes))
    if len(points_a) < LEAST_INLIERS:
        return None
    matrix, is_inlier = cv2.estimateAffine2D(
        points_a, points_b, ransacReprojThreshold=PIXELS_OFF, maxIters=200
    )
    if matrix is None or is_inlier.sum() < LEAST_INLIERS:
        return None
    affine = np.vstack([matrix, [0, 0, 1]])
    if not 1 / MOST_AREA < np.linalg.det(affine) < MOST_AREA:
        return None
    return Alignment(
        affine @ FLIP if mirrored else affine, int(is_inlier.sum()), points_a, points_b, mirrored
    )


def square_maps(a: Sketch, b: Sketch) -> list[Floats]:
    """Guess two maps from `a` to `b` without keypoints, for pictures that have too few.

    Both stretch `a` over `b` edge to edge: the first without their margins, and the second with
    them. Of the eight mirrors and quarter-turns, they use the one under which thumbnails correlate
    best.
    """
    first, second = (
        cv2.resize(sketch.grey, (16, 16), interpolation=cv2.INTER_AREA).astype(np.float32)
        for sketch in (a, b)
    )
    first -= first.mean()
    orientations = list(product((False, True), (1, -1), (1, -1)))
    correlations = [
        np.vdot((first.T if swap else first)[::y, ::x], second) for swap, x, y in orientations
    ]
    swap, x, y = orientations[int(np.argmax(correlations))]
    turn = np.array([[x, 0, x < 0], [0, y, y < 0], [0, 0, 1]], float)
    turn = turn[:, [1, 0, 2]] if swap else turn
    return [
        np.linalg.inv(b.to_unit(margins)) @ turn @ a.to_unit(margins) for margins in (False, True)
    ]


@numba.njit(cache=True, nogil=True)
def _match(first: Hashes, second: Hashes) -> Ints:
    """Match descriptors by Hamming distance, and return the (i, j) that pass the ratio test.

    Each j keeps only its nearest i. A distance and an index are packed into one integer, as
    `distance << 16 | index`, so that `min` finds both.
    """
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
    """Keep the largest set of matches that agree in rotation, scale and shift.

    Each match implies such a transform, from its keypoints' positions, sizes and angles. Up to 40
    matches are tried as the model. Returns the positions of the kept matches in each sketch.
    """
    count = len(pairs)
    points_a, points_b = np.empty(count, np.complex64), np.empty(count, np.complex64)
    rotation_and_scale = np.empty(count, np.complex64)
    for k in range(count):
        p, q = first[pairs[k, 0]], second[pairs[k, 1]]
        points_a[k], points_b[k] = complex(p[0], p[1]), complex(q[0], q[1])
        rotation_and_scale[k] = q[2] / p[2] * np.exp(1j * (q[3] - p[3]))

    def square(z: complex) -> float:
        return z.real * z.real + z.imag * z.imag

    best = np.zeros(count, np.bool_)
    follows = np.empty(count, np.bool_)
    for k in range(0, count, 1 + count // 40):
        for m in range(count):
            step = rotation_and_scale[k] * (points_a[m] - points_a[k])
            follows[m] = square(rotation_and_scale[m] - rotation_and_scale[k]) < 0.25 * square(
                rotation_and_scale[k]
            ) and (square(points_b[m] - points_b[k] - step) < 16 + 0.1 * square(step))
        if follows.sum() > best.sum():
            best[:] = follows

    # SIFT reports a point twice if it has two strong directions. Count it once.
    for k in range(count):
        for m in range(k):
            best[k] &= not (best[m] and square(points_b[m] - points_b[k]) < 1)
    return first[pairs[best, 0], :2].copy(), second[pairs[best, 1], :2].copy()
