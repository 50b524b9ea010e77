"""Do two aligned sketches show the same pixels?"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from rennet.base.arrays import Floats
from rennet.copies.sketch import Sketch

BLOCK = 8
# Detail is what lies between these two blurs, in pixels. Anything finer does not survive JPEG.
FINE, COARSE = 1.0, 4
# Detail counts for nothing at the first of these grey levels, and in full at the second.
NOISE, CLEAR = 1.0, 4.0
# The correlations at which a block agrees, and at which it is the very same pixels.
SAME, EXACT = 0.8, 0.97


@dataclass(frozen=True)
class Agreement:
    """Shares of the detail in one picture's area, block by block. Blank areas count for nothing.

    `whole` is the share that both pictures have, and `exact` the share that they have to the pixel.
    `subject` is `whole` for what stands out near the middle, which a frame or a faint watermark
    does not. It is taken where the pictures overlap, for whichever of them fares better, so that a
    caption on one costs little, and `other_subject` is for the other.

    `contrast` is how many levels the median block stands out, and is near 0 if either picture is
    mostly a plain backdrop. `detail` is the share of the area that is not blank, and `tints` has
    each shared block's distance in colour.
    """

    whole: float
    exact: float
    subject: float
    other_subject: float
    contrast: float
    detail: float
    tints: Floats


def agree(inner: Sketch, outer: Sketch, to_outer: Floats) -> Agreement:
    """Judge the area of `inner`. `to_outer` is the 3 × 3 map from its pixels to `outer`'s."""
    height, width = inner.grey.shape
    grid = (width // BLOCK, height // BLOCK)

    def laid_over(pixels: Any, border: int = cv2.BORDER_REPLICATE) -> Any:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, to_outer[:2], (width, height), None, flags, border)

    def by_block(pixels: Any) -> Any:
        return cv2.resize(pixels, grid, interpolation=cv2.INTER_AREA)

    # The less sharp of the two sets the scale: a thumbnail, or the original of a crop.
    unit = max(inner.zoom, outer.zoom * abs(np.linalg.det(to_outer)) ** -0.5)
    greys = inner.grey.astype(np.float32), laid_over(outer.grey.astype(np.float32))
    box = [2 * int(max(COARSE, 2.5 * FINE * unit)) + 1] * 2
    a, b = (cv2.GaussianBlur(grey, (0, 0), FINE * unit) - cv2.blur(grey, box) for grey in greys)
    inside = laid_over(np.ones(outer.grey.shape, np.float32), cv2.BORDER_CONSTANT)
    b *= inside
    aa, bb, ab, shared = by_block(a * a), by_block(b * b), by_block(a * b), by_block(inside) > 0.5
    correlation = ab / np.sqrt(aa * bb + 1e-3)
    clear = [np.clip((np.sqrt(energy) - NOISE) / (CLEAR - NOISE), 0, 1) for energy in (aa, bb)]
    either = np.maximum(*clear)

    def share(weights: Floats, least: float = SAME) -> float:
        return float(weights[correlation >= least].sum() / (weights.sum() + 1e-6))

    middle = shared * np.outer(*(np.hanning(side + 2)[1:-1] ** 2 for side in shared.shape))
    standing_out = [np.abs(level - _median(level)) for level in map(by_block, greys)]
    subjects = [share(own * middle * by**2) for own, by in zip(clear, standing_out, strict=True)]
    contrast = min(map(_median, standing_out))
    tints = cv2.absdiff(by_block(inner.colours), by_block(laid_over(outer.colours))).max(axis=2)
    return Agreement(
        share(either),
        share(either, EXACT),
        max(subjects),
        min(subjects),
        contrast,
        float(either.mean()),
        tints[shared],
    )


def _median(values: Floats) -> float:
    return float(np.sort(values, axis=None)[values.size // 2])


def overlap(a: Sketch, b: Sketch, to_b: Floats) -> tuple[float, float]:
    """The share of each that the other covers, under the 3 × 3 map from `a` to `b`."""

    def corners(sketch: Sketch) -> Floats:
        height, width = sketch.grey.shape
        return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)

    moved = (corners(a) @ to_b[:2, :2].T + to_b[:2, 2]).astype(np.float32)
    area = max(0.0, cv2.intersectConvexConvex(moved, corners(b))[0])
    return min(1.0, area / cv2.contourArea(moved)), min(1.0, area / b.grey.size)
