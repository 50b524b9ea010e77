"""dHash and aHash, the two perceptual hashes by which the paper finds copies."""

from functools import lru_cache

import imagehash
import numpy as np
from PIL import Image

from rennet.base.arrays import Bools, Floats

# These bound the floats in memory for a very large picture.
PIXELS_AT_ONCE, LONGEST_SIDE = 1 << 18, 1 << 14


def hash_image(image: Image.Image) -> tuple[int, int]:
    """imagehash's 64-bit dHash and aHash, as the integers that their hex strings spell."""
    return _as_int(imagehash.dhash(image).hash), _as_int(imagehash.average_hash(image).hash)


def hash_quickly(grey: Image.Image, box: tuple[float, float, float, float]) -> tuple[int, int]:
    """`hash_image` for the region `box`, up to rare rounding, with both resizes in one product.

    The box can end inside a pixel. Without that, the part pixel at a reduced JPEG's edge shifts the
    grid, and 2% of resized copies are missed. It always shrinks across first, while Pillow shrinks
    a tall picture down first, which can clip other levels and so change a few bits.
    """
    if max(grey.size) > LONGEST_SIDE:
        return hash_image(grey)
    pixels, step = np.asarray(grey), 1 + PIXELS_AT_ONCE // grey.width
    across = _lanczos(grey.width, box[0], box[2], (9, 8))
    narrow = np.concatenate([pixels[at : at + step] @ across for at in range(0, len(pixels), step)])
    small = _levels(_lanczos(grey.height, box[1], box[3], (8,)).T @ _levels(narrow))
    wide, square = small[:, :9], small[:, 9:]
    return _as_int(wide[:, 1:] > wide[:, :-1]), _as_int(square > square.sum() / square.size)


@lru_cache(maxsize=512)
def _lanczos(pixels: int, start: float, end: float, sides: tuple[int, ...]) -> Floats:
    """Pillow's Lanczos weights for resizing a span to each of `sides`: a column per new pixel."""
    steps = np.repeat([(end - start) / side for side in sides], sides)
    centres = start + steps * (np.concatenate([np.arange(side) for side in sides]) + 0.5)
    distance = ((np.arange(pixels)[:, None] + 0.5 - centres) / np.maximum(steps, 1)).astype(
        np.float32
    )
    weights = np.sinc(distance) * np.sinc(distance / 3) * (np.abs(distance) < 3)
    return np.asarray(weights / weights.sum(axis=0))


def _levels(values: Floats) -> Floats:
    return np.asarray(np.minimum(np.maximum(np.rint(values), 0), 255))


def _as_int(bits: Bools) -> int:
    return int.from_bytes(np.packbits(bits).tobytes())
