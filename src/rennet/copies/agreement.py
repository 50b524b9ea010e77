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
# A picture is a page if this share of its pixels is within PAPER_RANGE levels of its median.
PAPER, PAPER_RANGE = 0.6, 12
# Two pages need this many blocks with writing on both, for it to be compared. A block has other
# writing below this correlation, which a slight misfit of thin strokes does not reach.
LEAST_WRITING, UNLIKE = 10, 0.5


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
    - `writing`: on two pages, the share of the writing on which they agree, where both have some.
      Ruled lines don't count, and with little writing or on other pictures it is 1.
    - `tints`: the difference in colour of each block in the overlap.
    """

    whole: float
    exact: float
    subject: float
    other_subject: float
    contrast: float
    detail: float
    writing: float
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
    smooth: list[Floats] = [
        np.asarray(cv2.GaussianBlur(grey, (0, 0), FINE * unit)) for grey in greys
    ]
    inside = warped(np.ones(outer.shape, np.float32), cv2.BORDER_CONSTANT)

    def correlate(a: Floats, b: Floats) -> tuple[Floats, list[Floats]]:
        """Each block's correlation, and how clear its detail is in each picture."""
        b = b * inside
        aa, bb, ab = by_block(a * a), by_block(b * b), by_block(a * b)
        clear = [np.clip((np.sqrt(energy) - NOISE) / (CLEAR - NOISE), 0, 1) for energy in (aa, bb)]
        return ab / np.sqrt(aa * bb + 1e-3), clear

    correlation, clear = correlate(*(smooth[i] - cv2.blur(greys[i], box) for i in (0, 1)))
    has_detail, shared = np.maximum(*clear), by_block(inside) > 0.5

    def share(weights: Floats, least: float = SAME) -> float:
        return float(weights[correlation >= least].sum() / (weights.sum() + 1e-6))

    middle = shared * np.outer(*(np.hanning(side + 2)[1:-1] ** 2 for side in shared.shape))
    standing_out = [np.abs(level - median(level)) for level in map(by_block, greys)]
    subjects = [
        share(weight * middle * salience**2)
        for weight, salience in zip(clear, standing_out, strict=True)
    ]
    contrast = min(map(median, standing_out))
    writing = 1.0
    if contrast < 2 * PAPER_RANGE and all(map(_is_page, greys)):  # The first test is the quicker.
        alike, written = correlate(*map(_without_lines, smooth))
        if (on_both := np.minimum(*written)).sum() >= LEAST_WRITING:
            writing = float(np.average(alike >= UNLIKE, weights=on_both))
    tints = cv2.absdiff(by_block(inner.colours), by_block(warped(outer.colours))).max(axis=2)
    return Agreement(
        share(has_detail),
        share(has_detail, EXACT),
        max(subjects),
        min(subjects),
        contrast,
        float(has_detail.mean()),
        writing,
        tints[shared],
    )


def _is_page(grey: Floats) -> bool:
    return bool((np.abs(grey - median(grey)) <= PAPER_RANGE).mean() >= PAPER)


def _without_lines(grey: Floats) -> Floats:
    """Take out whatever is constant along a row or a column, as a form's lines are."""
    grey = grey - cv2.blur(grey, (BLOCK + 1, 1))
    return np.asarray(grey - cv2.blur(grey, (1, BLOCK + 1)))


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
