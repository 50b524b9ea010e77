"""What a check consists of, and the small copy of an image that all checks share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

# Every image is scored at this short side, which reduced decoding always keeps.
SIDE = 128
# The share of pixels that is ignored at each end of the histogram, so that a speck or a logo
# decides nothing.
TAIL = 0.005


class SmallImage:
    """An image shrunk to a short side of at most `SIDE` pixels.

    `grey` is its 8-bit grey version, and `histogram` the share of its pixels at each of the 256
    levels. `darkest` and `lightest` are the levels at the two ends, ignoring `TAIL`.
    """

    def __init__(self, grey: Image.Image, decode_rgb: Callable[[], Image.Image]) -> None:
        self.grey = _shrink(grey)
        self.histogram = np.array(self.grey.histogram()) / (self.grey.width * self.grey.height)
        ends: list[int] = np.searchsorted(self.histogram.cumsum(), [TAIL, 1 - TAIL]).tolist()
        self.darkest, self.lightest = ends
        self._decode_rgb = decode_rgb

    def rgb(self) -> Image.Image:
        """The same image in colour. Each call decodes the file again, so prefer `grey`."""
        return _shrink(self._decode_rgb())


def _shrink(image: Image.Image) -> Image.Image:
    if (factor := min(image.size) / SIDE) <= 1:
        return image
    size = round(image.width / factor), round(image.height / factor)
    return image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)


@dataclass(frozen=True, kw_only=True)
class Check:
    """Flags an image whose score is below a threshold. Define a `PixelCheck` or a `SizeCheck`."""

    # The flag, in lower case, as `quality.drop` and the tables spell it.
    name: str
    # What is wrong with a flagged image, as a clause for the report and review.
    description: str
    # The threshold's key under `quality` in params.yaml.
    param: str
    # The default threshold. If it is an int, params.yaml must give a whole number too.
    threshold: float
    # The lowest and highest threshold that params.yaml may give. None means no upper bound.
    bounds: tuple[float, float | None] = (0, 1)
    # Flag scores above the threshold instead.
    flags_above: bool = False
    # The flag is not raised on an image that fails one of these checks, which explains it better.
    unless: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class PixelCheck(Check):
    """Scores the pixels, once per file. The score is stored in a column named after `param`."""

    score: Callable[[SmallImage], float]


@dataclass(frozen=True, kw_only=True)
class SizeCheck(Check):
    """Scores the original's short and long side, given as Polars expressions. Nothing is stored."""

    score: Callable[[Any, Any], Any]
