"""What helper processes make of a file's bytes. Each imports this module, so it stays light."""

import json

from PIL import Image

from rennet.images.hashes import hash_image, hash_quickly
from rennet.images.pillow import raised_limits
from rennet.images.quality import score_quality
from rennet.images.reading import UnreadableImageError, decode


@raised_limits()
def measure(data: bytes, at_least: int | None, quality: bool) -> bytes:
    """JSON of the picture's size, hashes and, on request, quality, or of why it is no picture."""
    try:
        picture = decode(data, at_least, grey=True)
    except UnreadableImageError as error:
        return refusal(error.reason, error.detail)
    grey = picture.image
    dhash, ahash = hash_quickly(grey, picture.box) if at_least else hash_image(grey)
    found = {"width": picture.width, "height": picture.height, "dhash": dhash, "ahash": ahash}
    return json.dumps({**found, **(score_quality(grey) if quality else {})}).encode()


def refusal(reason: str, detail: str) -> bytes:
    return json.dumps({"reason": reason, "detail": detail}).encode()


@raised_limits()
def square(data: bytes, at_least: int, side: int, squash: bool, how: str) -> bytes:
    """The RGB pixels of open_clip's transform, to within rounding, or none if it is no picture."""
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
    return image.resize((side, side), kernel, (left, top, right, bottom), at_least / side).tobytes()
