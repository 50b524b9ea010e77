"""dHash and aHash, the two perceptual hashes by which the paper finds copies."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image

from rennet.base.arrays import Bools, Floats

# These bound the floats in memory, to what a core's cache holds.
PIXELS_AT_ONCE, LONGEST_SIDE = 1 << 16, 1 << 14
# As arrays, since NumPy takes longer to convert a number than to clip a hash.
BLACK, WHITE = np.array(0, np.float32), np.array(255, np.float32)


def hash_image(image: Image.Image) -> tuple[int, int]:
    """imagehash's 64-bit dHash and aHash, as the integers that their hex strings spell."""
    import imagehash

    return _as_int(imagehash.dhash(image).hash), _as_int(imagehash.average_hash(image).hash)


def shrink_for_hashes(grey: Image.Image, box: tuple[float, float, float, float]) -> Floats:
    """The region `box` at the sizes of the two hashes, side by side: 8 rows of 9 + 8 pixels.

    These are Pillow's resizes, up to rare rounding, done in one product. The box can end inside a
    pixel. Without that, the part pixel at a reduced JPEG's edge shifts the grid, and 2% of resized
    copies are missed. It always shrinks across first, while Pillow shrinks a tall picture down
    first, which can clip other levels and so change a few bits.
    """
    width, height = grey.size
    if max(width, height) > LONGEST_SIDE:
        sides = (grey.resize((side, 8), Image.Resampling.LANCZOS) for side in (9, 8))
        return np.hstack([np.asarray(side, np.float32) for side in sides])
    pixels, step = np.ndarray((height, width), np.uint8, grey.tobytes()), PIXELS_AT_ONCE // width
    across, narrow = _lanczos(width, box[0], box[2], (9, 8)), np.empty((height, 17), np.float32)
    for at in range(0, height, step):
        pixels[at : at + step].astype(np.float32).dot(across, narrow[at : at + step])
    small: Floats = _lanczos(height, box[1], box[3], (8,)).T.dot(_to_levels(narrow))
    return small


def hash_shrunk(shrunk: Sequence[Floats]) -> list[list[int]]:
    """The dHash and aHash of each result of `shrink_for_hashes`. Many take as long as one."""
    small = _to_levels(np.array(shrunk, np.float32).reshape(-1, 8, 17))
    square = small[..., 9:]
    bits = small[..., 1:9] > small[..., :8], square > square.mean(axis=(1, 2), keepdims=True)
    words = np.packbits(np.stack(bits, axis=1)).view(">u8")
    hashes: list[list[int]] = words.reshape(-1, 2).tolist()
    return hashes


@lru_cache(maxsize=1024)
def _lanczos(pixels: int, start: float, end: float, sides: tuple[int, ...]) -> Floats:
    """Pillow's Lanczos weights for resizing a span to each of `sides`: a column per new pixel.

    Unlike in Pillow, a pixel that the span ends in counts only for its part inside.
    """
    steps = np.repeat([(end - start) / side for side in sides], sides)
    centres = start + steps * (np.concatenate([np.arange(side) for side in sides]) + 0.5)
    edges = np.arange(pixels + 1)[:, None].clip(start, end)
    distance = (((edges[:-1] + edges[1:]) / 2 - centres) / np.maximum(steps, 1)).astype(np.float32)
    weights = np.sinc(distance) * np.sinc(distance / 3) * (np.abs(distance) < 3)
    weights *= edges[1:] - edges[:-1]
    return np.asarray(weights / weights.sum(axis=0))


def _to_levels(values: Floats) -> Floats:
    """Round to whole grey levels, in place."""
    np.minimum(np.maximum(np.rint(values, out=values), BLACK, out=values), WHITE, out=values)
    return values


def _as_int(bits: Bools) -> int:
    return int.from_bytes(np.packbits(bits).tobytes())
