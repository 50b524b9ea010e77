"""Reduce a picture to a sketch, which holds all that is needed to compare it with another.

A sketch is a thumbnail, its SIFT keypoints, and a short vector of its broad shapes (its layout).
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rennet.base.arrays import Floats, Hashes
from rennet.copies.keypoints import find_keypoints
from rennet.copies.outlines import OUTLINE, make_outline
from rennet.project.code_digests import code_digest

# The cache key of sketches.
SKETCHER = {"sketch": code_digest(__name__), "opencv": cv2.__version__}

# The thumbnail has about SIDE² pixels. Finding keypoints takes time in proportion to that.
SIDE = 144
# A row or column is plain margin if its greys span no more than this, which allows for noise.
PLAIN_RANGE = 20
# A layout uses this many DCT frequencies along each side. More would only describe captions and
# noise.
DCT_SIDE = 8
UPPER, ABOVE = np.triu_indices(DCT_SIDE), np.triu_indices(DCT_SIDE, 1)
# A photograph's DCT coefficients fall with frequency, so they are multiplied by it to even them
# out.
FREQUENCY = np.hypot(*np.indices((DCT_SIDE, DCT_SIDE)))
# A constant last entry of every layout, so that a flat picture still has a unit vector.
FLAT = 100.0

HEADER = struct.Struct(f"<{OUTLINE.itemsize}s4f3Bf3H")
POINT = np.dtype([("place", "<f2", 4), ("code", "<u8", 4)])

# How mirroring permutes a SIFT descriptor, which has 4 × 4 cells of 8 directions.
MIRROR = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Sketch:
    """A picture with its plain margins trimmed off, as a thumbnail and keypoints.

    - `box`: the left, top, width and height of the part that is kept, as shares of the picture.
    - `margin`: the colour of the margins.
    - `zoom`: the factor by which that part was enlarged to make the thumbnail, or 1.
    - `shape`: the thumbnail's height and width.
    - `outline`: the layout and the strongest keypoints, for finding candidates.
    - `places`: each keypoint's x, y, size and angle in the thumbnail.
    - `codes`: each keypoint's descriptor, in 256 bits.
    - `jpeg`: the thumbnail.
    """

    box: tuple[float, float, float, float]
    margin: tuple[int, int, int]
    zoom: float
    shape: tuple[int, int]
    outline: bytes
    places: Floats
    codes: Hashes
    jpeg: bytes

    @cached_property
    def colours(self) -> Pixels:
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))

    @cached_property
    def grey(self) -> Pixels:
        return _grey(self.colours)

    @cached_property
    def mirrored(self) -> tuple[Floats, Hashes]:
        """The `places` and `codes` of the mirror image, in which x is -x."""
        bits = np.unpackbits(self.codes.view(np.uint8), axis=1).reshape(-1, 2, 128)
        codes = np.packbits(bits[:, :, MIRROR].reshape(-1, 256), axis=1)
        places = (self.places * [-1, 1, 1, -1] + [0, 0, 0, np.pi]).astype(np.float32)
        return places, np.ascontiguousarray(codes).view(np.uint64)

    @property
    def layout(self) -> Floats:
        return np.asarray(np.frombuffer(self.outline, OUTLINE)[0]["layout"])

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def area(self) -> float:
        """The share of the picture that is not margin."""
        return self.box[2] * self.box[3]

    def to_unit(self, margins: bool) -> Floats:
        """The 3 × 3 map from the thumbnail's pixels to a unit square, with or without margins."""
        left, top, width, height = self.box if margins else (0, 0, 1, 1)
        across, down = width / self.shape[1], height / self.shape[0]
        return np.array([[across, 0, left + across / 2], [0, down, top + down / 2], [0, 0, 1]])

    def to_bytes(self) -> bytes:
        points = np.empty(len(self.places), POINT)
        points["place"], points["code"] = self.places, self.codes
        header = HEADER.pack(
            self.outline, *self.box, *self.margin, self.zoom, *self.shape, len(points)
        )
        return header + points.tobytes() + self.jpeg

    @staticmethod
    def from_bytes(data: bytes) -> "Sketch":
        outline, *header, zoom, height, width, count = HEADER.unpack_from(data)
        points = np.frombuffer(data, POINT, count, HEADER.size)
        places, codes = points["place"].astype(np.float32), points["code"].copy()
        jpeg = data[HEADER.size + points.nbytes :]
        box, margin = tuple(header[:4]), tuple(header[4:])
        return Sketch(box, margin, zoom, (height, width), outline, places, codes, jpeg)


def outline_of(data: bytes) -> bytes:
    """The outline in the bytes of a sketch."""
    return data[: OUTLINE.itemsize]


def make_sketch(image: Image.Image) -> Sketch:
    """Trim the image's plain margins, shrink it, and find its keypoints."""
    pixels = np.asarray(image.reduce(max(1, min(image.size) // (3 * SIDE))))
    rows, columns = _inside_margins(_grey(pixels))
    inner = pixels[rows, columns]
    height, width = inner.shape[:2]
    scale = SIDE / np.sqrt(width * height)
    size = [int(np.clip(side * scale, 32, 3 * SIDE)) for side in (width, height)]
    thumbnail = cv2.resize(
        inner, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
    grey = _grey(thumbnail)
    places, descriptors = find_keypoints(grey)
    _, jpeg = cv2.imencode(".jpg", thumbnail[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])

    down, across = pixels.shape[:2]
    box = (columns.start / across, rows.start / down, width / across, height / down)
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    margin = tuple(np.median(corners, axis=0).astype(int).tolist())
    outline, codes = make_outline(_layout(grey), places, descriptors), _as_bits(descriptors)
    return Sketch(box, margin, max(1.0, scale), grey.shape, outline, places, codes, jpeg.tobytes())


@contextmanager
def one_opencv_thread() -> Iterator[None]:
    """Turn OpenCV's own threads off. On thumbnails they only compete with ours."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


def _grey(colours: NDArray[Any]) -> Pixels:
    return np.asarray(cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY), np.uint8)


def _layout(grey: Pixels) -> Floats:
    """A unit vector of low DCT frequencies, which mirrors and quarter-turns don't change.

    A mirror only changes the signs of the coefficients, so their magnitudes are used. A
    quarter-turn transposes them, so they are combined with their transpose.
    """
    square = cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA)
    spectrum = np.abs(cv2.dct(square.astype(np.float32))[:DCT_SIDE, :DCT_SIDE]) * FREQUENCY
    sums, differences = (spectrum + spectrum.T)[UPPER][1:], np.abs(spectrum - spectrum.T)[ABOVE]
    layout = np.concatenate([sums - sums.mean(), differences - differences.mean(), [FLAT]])
    return np.asarray(layout / np.linalg.norm(layout), np.float32)


def _inside_margins(grey: Pixels) -> tuple[slice, slice]:
    """The rows and columns that remain when plain margins are trimmed off.

    It trims three times, since bars may lie around a picture that has a white margin itself.
    """
    grey = np.asarray(cv2.medianBlur(grey, 3), np.uint8)  # Against JPEG's ringing.
    box = [slice(0, side) for side in grey.shape]
    for _ in range(3):
        before = box.copy()
        for axis, start in enumerate(part.start for part in before):
            busy = np.flatnonzero(np.ptp(grey[box[0], box[1]], axis=1 - axis) > PLAIN_RANGE)
            if len(busy) and busy[-1] - busy[0] >= 4:
                box[axis] = slice(start + int(busy[0]), start + int(busy[-1]) + 1)
        if box == before:
            break
    return box[0], box[1]


def _as_bits(descriptors: NDArray[Any]) -> Hashes:
    """Binarise SIFT descriptors: is each of the 128 bins above the median, and the top quartile?"""
    levels = np.sort(descriptors, axis=1)[:, [64, 96], None]
    bits = descriptors[:, None, :] > levels
    return np.packbits(bits.reshape(-1, 256), axis=1).view(np.uint64)
