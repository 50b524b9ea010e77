"""What helper processes make of a file's bytes. Each imports this module, so it stays light."""

import json
from dataclasses import dataclass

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


def rgb(data: bytes, name: str, at_least: int) -> bytes:
    """The picture's pixels, then its width in four bytes. A large one keeps `at_least` a side."""
    image = open_image(_Named(name, data), at_least)
    if (factor := min(image.size) // at_least) > 1:
        image = image.reduce(factor)
    return image.tobytes() + image.width.to_bytes(4)


@dataclass(frozen=True)
class _Named:
    name: str
    data: bytes

    def read_bytes(self) -> bytes:
        return self.data

    def __str__(self) -> str:
        return self.name
