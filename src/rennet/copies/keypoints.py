"""Find and describe SIFT keypoints in a thumbnail (Lowe, 2004).

OpenCV's SIFT takes over three times as long. It doubles the picture's sides, and reads every pixel
around a keypoint. This one enlarges by half, and reads a fixed grid of points.
"""

import threading
from typing import Any

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from rennet.base.arrays import Floats

KEYPOINTS = 300
# The picture is enlarged by this factor, and the finest blur has this radius in its new pixels.
ENLARGED, FINEST = 1.5, 1.2
LAYERS = 3  # The scales that are searched in each octave.
BLURS = FINEST * 2 ** (np.arange(LAYERS + 3) / LAYERS)
# In grey levels. It is a third of SIFT's usual threshold, since food and products are often smooth.
LEAST_CONTRAST = 1.0
# A blob that is more elongated than this ratio of curvatures is an edge, and has no fixed place.
EDGE = 10
BORDER = 4
MOST_BLOBS = 4096  # In one octave. A photograph has a few hundred.
# The sides of the grids of gradients that give a keypoint's angle, and its descriptor.
ANGLE_GRID, GRID = 10, 16
ANGLE_BINS = 36

_THREAD = threading.local()


def _bell(count: int, radius: float) -> Floats:
    offsets = np.arange(count) - (count - 1) / 2
    return np.asarray(np.exp(-0.5 * (offsets / radius) ** 2), np.float32)


ANGLE_WEIGHTS = np.outer(_bell(ANGLE_GRID, 2), _bell(ANGLE_GRID, 2))
# The weight of each row of the grid in each of a descriptor's four rows of cells.
CELL_WEIGHTS = _bell(GRID, 6.5) * np.float32(
    (1 - np.abs((np.arange(GRID) - 7.5) / 3.3 - np.arange(-1.5, 2)[:, None])).clip(0)
)


def find_keypoints(grey: NDArray[np.uint8]) -> tuple[Floats, Floats]:
    """Return the strongest keypoints, best first: their x, y, size and angle, and descriptors.

    A descriptor has 4 × 4 cells of 8 directions.
    """
    octaves = _scale_space(grey)
    blobs = [_find_blobs(octave) for octave in octaves]
    weakest = np.sort(np.concatenate([found[:, 3] for found in blobs]))[-KEYPOINTS:][:1].sum()
    described = [
        _describe(octave, found[found[:, 3] >= weakest], 2.0**number)
        for number, (octave, found) in enumerate(zip(octaves, blobs, strict=True))
    ]
    rows = np.concatenate(described)
    rows = rows[np.argsort(-rows[:, 4] * rows[:, 2], kind="stable")[:KEYPOINTS]]
    return rows[:, :4], rows[:, 5:]


def _scale_space(grey: NDArray[np.uint8]) -> list[Floats]:
    """A stack of ever more blurred pictures for each octave, each half the size of the last.

    They lie in scratch memory, which this thread's next call writes over.
    """

    def blur(source: Any, target: Any, before: float, after: float) -> None:
        radius = (after**2 - before**2) ** 0.5
        cv2.GaussianBlur(source, [2 * round(2.8 * radius) + 1] * 2, radius, target)

    first = cv2.resize(grey.astype(np.float32), None, fx=ENLARGED, fy=ENLARGED)
    blur(first, first, ENLARGED / 2, FINEST)
    octaves, free = [], _scratch(2 * len(BLURS) * first.size)
    while min(first.shape) > 3 * BORDER:
        octave = free[: len(BLURS) * first.size].reshape(-1, *first.shape)
        free = free[octave.size :]
        octave[0] = first
        for layer in range(1, len(BLURS)):
            blur(octave[layer - 1], octave[layer], BLURS[layer - 1], BLURS[layer])
        octaves.append(octave)
        first = octave[LAYERS, ::2, ::2]
    return octaves


def _scratch(size: int) -> Floats:
    """This thread's reusable memory. Asking the system for it anew would add half to the time."""
    if len(getattr(_THREAD, "scratch", ())) < size:
        _THREAD.scratch = np.empty(size, np.float32)
    return np.asarray(_THREAD.scratch)


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _find_blobs(octave: Floats) -> Floats:
    """The extrema of the differences of blurs: each one's x, y, layer and contrast."""
    layers, height, width = octave.shape
    blobs, count = np.empty((MOST_BLOBS, 4), np.float32), 0
    is_peak = np.empty(width, np.bool_)
    faint: Any = np.float32(LEAST_CONTRAST / 2)
    for s in range(1, layers - 2):
        for y in range(BORDER, height - BORDER):
            # A first test against six neighbours has no branch, so it runs on vector registers.
            for i in range(width - 2):
                x = i + 1
                left, right = _dog(octave, s, y, i), _dog(octave, s, y, i + 2)
                above, below = _dog(octave, s, y - 1, x), _dog(octave, s, y + 1, x)
                finer, coarser = _dog(octave, s - 1, y, x), _dog(octave, s + 1, y, x)
                high = max(left, right, above, below, finer, coarser, faint)
                low = min(left, right, above, below, finer, coarser, -faint)
                is_peak[x] = (_dog(octave, s, y, x) > high) | (_dog(octave, s, y, x) < low)
            for x in range(BORDER, width - BORDER):
                if is_peak[x] and count < MOST_BLOBS:
                    count += _refine(octave, s, y, x, blobs[count])
    return blobs[:count]


@numba.njit(cache=True)
def _dog(octave: Floats, s: int, y: int, x: int) -> float:
    """The difference of Gaussians. Unsigned indices spare Numba its check for negative ones."""
    row, column = np.uint64(y), np.uint64(x)
    difference: float = octave[np.uint64(s + 1), row, column] - octave[np.uint64(s), row, column]
    return difference


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _refine(octave: Floats, s: int, y: int, x: int, blob: Floats) -> bool:
    """Fit a quadratic around a peak, and write its summit to `blob`. Return whether it is sound."""

    def at(ds: int, dy: int, dx: int) -> float:
        return _dog(octave, s + ds, y + dy, x + dx)

    peak = at(0, 0, 0)
    for k in range(-1, 2):
        for j in range(-1, 2):
            for i in range(-1, 2):
                if (at(k, j, i) - peak) * peak > 0:
                    return False
    gx, xx = (at(0, 0, 1) - at(0, 0, -1)) / 2, at(0, 0, 1) + at(0, 0, -1) - 2 * peak
    gy, yy = (at(0, 1, 0) - at(0, -1, 0)) / 2, at(0, 1, 0) + at(0, -1, 0) - 2 * peak
    gs, ss = (at(1, 0, 0) - at(-1, 0, 0)) / 2, at(1, 0, 0) + at(-1, 0, 0) - 2 * peak
    xy = (at(0, 1, 1) + at(0, -1, -1) - at(0, 1, -1) - at(0, -1, 1)) / 4
    determinant = xx * yy - xy * xy
    if (xx + yy) ** 2 * EDGE >= (EDGE + 1) ** 2 * determinant or ss == 0:
        return False
    dx, dy, ds = (xy * gy - yy * gx) / determinant, (xy * gx - xx * gy) / determinant, -gs / ss
    blob[0], blob[1], blob[2] = x + dx, y + dy, s + ds
    blob[3] = abs(peak + (gx * dx + gy * dy + gs * ds) / 2)
    return bool(blob[3] >= LEAST_CONTRAST and max(abs(dx), abs(dy)) < 1.5)


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _describe(octave: Floats, blobs: Floats, stride: float) -> Floats:
    """A row for each strong direction of each blob: x, y, size, angle, contrast and descriptor."""
    rows, count = np.empty((2 * len(blobs), 5 + 128), np.float32), 0
    patch = np.empty((GRID + 1, GRID + 1), np.float32)
    for blob in blobs:
        x, y, layer, contrast = blob[0], blob[1], blob[2], blob[3]
        blurred, radius = octave[int(layer + 0.5)], FINEST * 2 ** (layer / LAYERS)
        _sample(blurred, x, y, 0.75 * radius, 0.0, ANGLE_GRID + 1, patch)
        for angle in _strong_angles(patch):
            if angle < 0:
                break
            row = rows[count]
            row[0], row[1] = (
                (x * stride + 0.5) / ENLARGED - 0.5,
                (y * stride + 0.5) / ENLARGED - 0.5,
            )
            row[2], row[3], row[4] = 2 * radius * stride / ENLARGED, angle, contrast
            _sample(blurred, x, y, 0.9 * radius, angle, GRID + 1, patch)
            _pool_gradients(patch, row[5:])
            count += 1
    return rows[:count]


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _sample(
    image: Floats, x: float, y: float, step: float, angle: float, side: int, patch: Floats
) -> None:
    """Interpolate `image` on a turned square grid around (x, y), into the corner of `patch`."""
    cos, sin = np.float32(step * np.cos(angle)), np.float32(step * np.sin(angle))
    half, zero, one = np.float32((side - 1) / 2), np.float32(0), np.uint32(1)
    right, bottom = np.float32(image.shape[1] - 1.01), np.float32(image.shape[0] - 1.01)
    for j in range(side):
        v = np.float32(j) - half
        for i in range(side):
            u = np.float32(i) - half
            across = min(max(np.float32(x) + u * cos - v * sin, zero), right)
            down = min(max(np.float32(y) + u * sin + v * cos, zero), bottom)
            c, r = np.uint32(across), np.uint32(down)
            across, down = across - np.float32(c), down - np.float32(r)
            upper = image[r, c] + across * (image[r, c + one] - image[r, c])
            lower = image[r + one, c] + across * (image[r + one, c + one] - image[r + one, c])
            patch[j, i] = upper + down * (lower - upper)


@numba.njit(cache=True, fastmath=True)
def _gradient(patch: Floats, j: int, i: int) -> tuple[float, float]:
    falling, rising = patch[j + 1, i + 1] - patch[j, i], patch[j, i + 1] - patch[j + 1, i]
    return falling + rising, falling - rising


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _strong_angles(patch: Floats) -> tuple[float, float]:
    """The commonest direction of the gradients, and a second that is nearly as common, or -1."""
    votes, smooth = np.zeros(ANGLE_BINS, np.float32), np.empty(ANGLE_BINS, np.float32)
    for j in range(ANGLE_GRID):
        for i in range(ANGLE_GRID):
            gx, gy = _gradient(patch, j, i)
            # An arctangent in quarter-turns, good to a third of a degree.
            t = (abs(gy) - abs(gx)) / (abs(gy) + abs(gx) + 1e-9)
            quarters = 0.5 + t * (0.625 - 0.125 * t * t)
            quarters = quarters if gx >= 0 else 2 - quarters
            place = (quarters if gy >= 0 else 4 - quarters) * (ANGLE_BINS / 4)
            weight, low = np.sqrt(gx * gx + gy * gy) * ANGLE_WEIGHTS[j, i], int(place)
            votes[low - ANGLE_BINS] += weight * (low + 1 - place)
            votes[low + 1 - ANGLE_BINS] += weight * (place - low)
    for k in range(ANGLE_BINS):
        outer, inner = votes[k - 4] + votes[k], votes[k - 3] + votes[k - 1]
        smooth[k - 2] = outer + 4 * inner + 6 * votes[k - 2]
    first = second = -1.0
    highest = next_highest = 0.0
    for k in range(ANGLE_BINS):
        left, here, right = smooth[k - 1], smooth[k], smooth[k + 1 - ANGLE_BINS]
        if here > left and here >= right and here > next_highest:
            summit = (k + 0.5 * (left - right) / (left - 2 * here + right)) % ANGLE_BINS
            second, next_highest = summit * (2 * np.pi / ANGLE_BINS), here
            if here > highest:
                first, second, highest, next_highest = second, first, here, highest
    return first, second if next_highest >= 0.8 * highest else -1.0


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _pool_gradients(patch: Floats, descriptor: Floats) -> None:
    """Split each gradient between its two nearest of eight directions, and sum them by cell."""
    split, zero = np.empty((GRID, 8, GRID), np.float32), np.float32(0)
    root = np.float32(2**0.5)
    for j in range(GRID):
        for i in range(GRID):
            gx, gy = _gradient(patch, j, i)
            split[j, 0, i], split[j, 4, i] = gx - abs(gy), -gx - abs(gy)
            split[j, 2, i], split[j, 6, i] = gy - abs(gx), -gy - abs(gx)
            split[j, 1, i], split[j, 5, i] = root * min(gx, gy), root * min(-gx, -gy)
            split[j, 3, i], split[j, 7, i] = root * min(-gx, gy), root * min(gx, -gy)
    by_row, pooled = split.reshape(GRID, 8 * GRID), np.zeros((4, 8 * GRID), np.float32)
    for row in range(4):
        for j in range(GRID):
            weight = CELL_WEIGHTS[row, j]
            if weight > 0:
                for i in range(8 * GRID):
                    pooled[row, i] += weight * max(by_row[j, i], zero)
    for row in range(4):
        for column in range(4):
            for direction in range(8):
                total = zero
                for i in range(GRID):
                    total += CELL_WEIGHTS[column, i] * pooled[row, direction * GRID + i]
                descriptor[32 * row + 8 * column + direction] = total
