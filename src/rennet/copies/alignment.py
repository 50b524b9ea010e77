"""Estimate the affine map between two sketches, by matching SIFT keypoints and running RANSAC."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from rennet.base.arrays import Floats, Hashes
from rennet.copies.matching import coherent, match
from rennet.copies.sketch import Sketch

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
    in_a, in_b = match(codes, b.codes)
    kept = coherent(places[in_a], b.places[in_b])
    points_a, points_b = places[in_a[kept], :2], b.places[in_b[kept], :2]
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
