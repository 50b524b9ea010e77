"""What helper processes make of a file's bytes. Each imports this module, so it stays light."""

import json
from dataclasses import dataclass

from PIL import Image

from rennet.core.hashes import hash_image, hash_quickly
from rennet.core.quality import score_quality
from rennet.store.images import UnreadableImageError, open_image, read_image


def measure(data: bytes, at_least: int | None, quality: bool) -> bytes:
    """JSON of the picture's size, hashes and, on request, quality, or of why it is no picture."""
    try:
        picture = read_image(data, at_least, grey=True)
    except UnreadableImageError as error:
        return refusal(error.reason, error.detail)
    grey = picture.image
    dhash, ahash = hash_quickly(grey, picture.box) if at_least else hash_image(grey)
    found = {"width": picture.width, "height": picture.height, "dhash": dhash, "ahash": ahash}
    return json.dumps({**found, **(score_quality(grey) if quality else {})}).encode()


def refusal(reason: str, detail: str) -> bytes:
    return json.dumps({"reason": reason, "detail": detail}).encode()


def square(data: bytes, name: str, at_least: int, side: int, squash: bool, how: str) -> bytes:
    """The RGB pixels that open_clip's own transform gives, which needs torch to import."""
    image = open_image(_Named(name, data), at_least)
    size = [side if squash else int(side * own / min(image.size)) for own in image.size]
    left, top = (round((own - side) / 2) for own in size)
    resized = image.resize((size[0], size[1]), Image.Resampling[how.upper()])
    return resized.crop((left, top, left + side, top + side)).tobytes()


@dataclass(frozen=True)
class _Named:
    name: str
    data: bytes

    def read_bytes(self) -> bytes:
        return self.data

    def __str__(self) -> str:
        return self.name
