"""The two perceptual hashes of the paper's copy rule."""

import imagehash
import numpy as np
from PIL import Image


def hash_image(image: Image.Image) -> tuple[int, int]:
    """imagehash's 64-bit dHash and aHash, as the integers that their hex strings spell."""
    grey = image.convert("L")
    return _as_int(imagehash.dhash(grey)), _as_int(imagehash.average_hash(grey))


def _as_int(value: imagehash.ImageHash) -> int:
    return int.from_bytes(np.packbits(value.hash).tobytes())
