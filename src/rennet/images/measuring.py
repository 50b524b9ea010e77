"""Measuring one file's size, hashes and quality scores. This runs in a helper process.

Every helper imports this module when it starts, so it must not import Polars or torch.
"""

import json

from rennet.images.checks import score_image
from rennet.images.checks.definition import SmallImage
from rennet.images.hashes import hash_image, hash_quickly
from rennet.images.pillow import raised_limits
from rennet.images.reading import UnreadableImageError, decode


@raised_limits()
def measure(data: bytes, at_least: int | None, quality: bool) -> bytes:
    """JSON of the image's size, hashes and, with `quality`, scores; or of why it can't be read."""
    try:
        picture = decode(data, at_least, grey=True)
    except UnreadableImageError as error:
        return refusal(error.reason, error.detail)
    grey = picture.image
    dhash, ahash = hash_quickly(grey, picture.box) if at_least else hash_image(grey)
    row = {"width": picture.width, "height": picture.height, "dhash": dhash, "ahash": ahash}
    scores = score_image(SmallImage(grey, lambda: decode(data, at_least).image)) if quality else {}
    return json.dumps({**row, **scores}).encode()


def refusal(reason: str, detail: str) -> bytes:
    """The JSON that `measure` gives for a file that can't be read."""
    return json.dumps({"reason": reason, "detail": detail}).encode()
