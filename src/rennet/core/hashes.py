"""The two perceptual hashes of the paper's copy rule."""

import imagehash
import numpy as np
from PIL import Image


def hash_image(
    image: Image.Image, box: tuple[float, float, float, float] | None = None
) -> tuple[int, int]:
    """imagehash's 64-bit dHash and aHash of `box`, as the integers that their hex strings spell.

    The shrinking is imagehash's own, done here so that the box can end inside a pixel. Without it,
    the part pixel at a reduced JPEG's edge shifts the grid, and 2% of resized copies are missed.
    """
    grey = image.convert("L")
    wide, square = (grey.resize((side, 8), Image.Resampling.LANCZOS, box) for side in (9, 8))
    return _as_int(imagehash.dhash(wide)), _as_int(imagehash.average_hash(square))


def _as_int(value: imagehash.ImageHash) -> int:
    return int.from_bytes(np.packbits(value.hash).tobytes())
