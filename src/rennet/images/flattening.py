"""Converting a decoded image of any mode to opaque 8-bit pixels, in strips if it is large."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from rennet.base.arrays import Floats

# Numbers of pixels. An image above LARGE is converted a STRIP at a time, and may be reduced in any
# format. An image above STRIP waits for its share of `pixel_budget` before it is decoded.
STRIP, LARGE = 1 << 21, 1 << 25


def strips(image: Image.Image) -> Iterator[tuple[int, Image.Image]]:
    """Yield each horizontal strip's top row and its pixels.

    A strip's height is a multiple of 8, so that reducing by 2, 4 or 8 leaves no seam.
    """
    rows = 8 * (1 + STRIP // (8 * image.width))
    for top in range(0, image.height, rows):
        yield top, image.crop((0, top, image.width, min(top + rows, image.height)))


def flatten_large(image: Image.Image, mode: str, scale: int) -> Image.Image:
    """`flatten`, then shrink by `scale`, a strip at a time so that the image is never copied."""
    if scale == 1 and image.mode == mode and not image.has_transparency_data:
        return image
    flat = Image.new(mode, (-(-image.width // scale), -(-image.height // scale)))
    white = white_level(image)
    for top, strip in strips(image):
        flat.paste(flatten(strip, mode, white).reduce(scale), (0, top // scale))
    return flat


def flatten(image: Image.Image, mode: str, white: float | None) -> Image.Image:
    """Convert to `mode`, with transparency laid on white. `white` is from `white_level`."""
    if white:
        levels = _levels(image)
        grey = np.rint(levels.clip(0) * (255 / white)).astype(np.uint8)
        if "transparency" in image.info:
            grey[levels == image.info["transparency"]] = 255
        image = Image.fromarray(grey)
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    image = image if image.mode in (mode, "RGB") else image.convert("RGB")
    return image if image.mode == mode else image.convert(mode)


def white_level(image: Image.Image) -> float | None:
    """The value that means white in a 16-bit or 32-bit grey image. None for any other image."""
    if image.mode.startswith("I;16"):
        return 65535.0
    if image.mode not in ("I", "F"):
        return None
    # 32-bit modes don't state their white level: take the least usual one that fits.
    top = max(float(_levels(strip).max()) for _, strip in strips(image))
    return next((usual for usual in (1.0, 255.0, 65535.0) if top <= usual), top)


def _levels(image: Image.Image) -> Floats:
    return np.nan_to_num(np.asarray(image, dtype=np.float32))
