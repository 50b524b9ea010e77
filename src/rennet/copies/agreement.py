"""Measure how far two aligned sketches show the same pixels, by correlating blocks of them."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from rennet.base.arrays import Floats
from rennet.copies.sketch import Sketch

BLOCK = 8
# "Detail" is a band-pass filter of the picture: the difference of two blurs with these radii, in
# pixels. Anything finer does not survive JPEG.
FINE, COARSE = 1.0, 4
# A block's weight rises from 0 to 1 as the RMS of its detail goes from NOISE to CLEAR grey levels.
NOISE, CLEAR = 1.0, 4.0
# The least correlation at which two blocks agree, and at which they are the very same pixels.
SAME, EXACT = 0.8, 0.97


@dataclass(frozen=True)
class Agreement:
    """How well two pictures agree over the area of one. Blank blocks have no weight.

    - `whole`: the share of the detail on which they agree.
    - `exact`: the share on which they agree to the pixel.
    - `subject`: like `whole`, but only where they overlap, and weighted towards what stands out
      near the middle, so that a frame or a faint watermark counts for little. Each picture gives
      its own weights, and this is the higher of the two results, so a caption on one costs little.
    - `other_subject`: the lower of those two results.
    - `contrast`: the median block's distance from the median grey, in grey levels. It is near 0 if
      either picture is mostly a plain backdrop.
    - `detail`: the share of the area that is not blank.
    - `tints`: the difference in colour of each block in the overlap.
    """

    whole: float
    exact: float
    subject: float
    other_subject: float
    contrast: float
    detail: float
    tints: Floats


def agree(inner: Sketch, outer: Sketch, to_outer: Floats) -> Agreement:
    """Warp `outer` onto `inner`, and measure their agreement over the area of `inner`.

    `to_outer` is the 3 × 3 affine map from the pixels of `inner` to those of `outer`.
    """
    height, width = inner.shape
    grid = (width // BLOCK, height // BLOCK)

    def warped(pixels: Any, border: int = cv2.BORDER_REPLICATE) -> Any:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, to_outer[:2], (width, height), None, flags, border)

    def by_block(pixels: Any) -> Any:
        return cv2.resize(pixels, grid, interpolation=cv2.INTER_AREA)

    # Compare at the resolution of the less sharp picture: a thumbnail, or the original of a crop.
    unit = max(inner.zoom, outer.zoom * abs(np.linalg.det(to_outer)) ** -0.5)
    greys = inner.grey.astype(np.float32), warped(outer.grey.astype(np.float32))
    box = [2 * int(max(COARSE, 2.5 * FINE * unit)) + 1] * 2
    a, b = (cv2.GaussianBlur(grey, (0, 0), FINE * unit) - cv2.blur(grey, box) for grey in greys)
    inside = warped(np.ones(outer.shape, np.float32), cv2.BORDER_CONSTANT)
    b *= inside
    aa, bb, ab, shared = by_block(a * a), by_block(b * b), by_block(a * b), by_block(inside) > 0.5
    correlation = ab / np.sqrt(aa * bb + 1e-3)
    clear = [np.clip((np.sqrt(energy) - NOISE) / (CLEAR - NOISE), 0, 1) for energy in (aa, bb)]
    has_detail = np.maximum(*clear)

    def share(weights: Floats, least: float = SAME) -> float:
        return float(weights[correlation >= least].sum() / (weights.sum() + 1e-6))

    middle = shared * np.outer(*(np.hanning(side + 2)[1:-1] ** 2 for side in shared.shape))
    standing_out = [np.abs(level - median(level)) for level in map(by_block, greys)]
    subjects = [
        share(weight * middle * salience**2)
        for weight, salience in zip(clear, standing_out, strict=True)
    ]
    contrast = min(map(median, standing_out))
    tints = cv2.absdiff(by_block(inner.colours), by_block(warped(outer.colours))).max(axis=2)
    return Agreement(
        share(has_detail),
        share(has_detail, EXACT),
        max(subjects),
        min(subjects),
        contrast,
        float(has_detail.mean()),
        tints[shared],
    )


def median(values: Floats) -> float:
    """The upper median. On a few hundred values, this is ten times as fast as NumPy's."""
    return float(np.sort(values, axis=None)[values.size // 2])


def overlap(a: Sketch, b: Sketch, to_b: Floats) -> tuple[float, float]:
    """The share of `a` that `b` covers, and of `b` that `a` covers. `to_b` maps `a` to `b`."""

    def corners(sketch: Sketch) -> Floats:
        height, width = sketch.shape
        return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)

    moved = (corners(a) @ to_b[:2, :2].T + to_b[:2, 2]).astype(np.float32)
    area = max(0.0, cv2.intersectConvexConvex(moved, corners(b))[0])
    return min(1.0, area / cv2.contourArea(moved)), min(1.0, area / b.pixels)
