"""Resizing an image for an encoder, in a helper process. Keep this module quick to import."""

from PIL import Image

from rennet.images.pillow import raised_limits
from rennet.images.reading import UnreadableImageError, decode


@raised_limits()
def square(data: bytes, at_least: int, side: int, squash: bool, how: str) -> bytes:
    """Decode an image to `side` x `side` RGB pixels, as open_clip does to within rounding.

    It is centre-cropped, or with `squash` stretched. `how` names the interpolation. Returns no
    bytes if the file can't be read.
    """
    try:
        image = decode(data, at_least).image
    except UnreadableImageError:
        return b""
    box = []
    for length in image.size:  # Where the centre of the resized picture lies in this one.
        resized = side if squash else int(side * length / min(image.size))
        start = round((resized - side) / 2)
        box.append([start * length / resized, (start + side) * length / resized])
    (left, right), (top, bottom) = box
    kernel = Image.Resampling[how.upper()]
    return image.resize((side, side), kernel, (left, top, right, bottom)).tobytes()
