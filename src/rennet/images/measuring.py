"""Measuring each file's size, hashes and quality scores. This runs in a helper process.

Every helper imports this module when it starts, so it must not import Polars or torch.
"""

import json
from collections.abc import Iterable
from typing import Any

from rennet.base.arrays import Floats
from rennet.base.spans import read_span
from rennet.images.checks import score_image
from rennet.images.checks.definition import SmallImage
from rennet.images.hashes import hash_image, hash_shrunk, shrink_for_hashes
from rennet.images.pillow import raised_limits
from rennet.images.reading import UnreadableImageError, decode

Row = dict[str, Any]


@raised_limits()
def measure(files: Iterable[bytes | None], at_least: int | None, quality: bool) -> list[bytes]:
    """For each file, JSON of its size, hashes and, with `quality`, scores; or of why it is refused.

    A file that is None gets no bytes.
    """
    measured = [({}, None) if data is None else _measure(data, at_least, quality) for data in files]
    hashes = iter(hash_shrunk([shrunk for _, shrunk in measured if shrunk is not None]))
    for row, shrunk in measured:
        if shrunk is not None:
            row["dhash"], row["ahash"] = next(hashes)
    return [json.dumps(row).encode() if row else b"" for row, _ in measured]


def measure_spans(spans: list[bytes], at_least: int | None, quality: bool) -> list[bytes]:
    """`measure` for files that the helper reads itself. One that it can't read gets no bytes."""
    return measure(map(read_span, spans), at_least, quality)


def _measure(data: bytes, at_least: int | None, quality: bool) -> tuple[Row, Floats | None]:
    """A file's row, and the pixels from which its hashes are still to be made, if any."""
    try:
        picture = decode(data, at_least, grey=True)
    except UnreadableImageError as error:
        return {"reason": error.reason, "detail": error.detail}, None
    grey = picture.image
    row: Row = {"width": picture.width, "height": picture.height}
    if quality:
        row |= score_image(SmallImage(grey, lambda: decode(data, at_least).image))
    if at_least:
        return row, shrink_for_hashes(grey, picture.box)
    row["dhash"], row["ahash"] = hash_image(grey)
    return row, None


def refusal(reason: str, detail: str) -> bytes:
    """The JSON that `measure` gives for a file that can't be read."""
    return json.dumps({"reason": reason, "detail": detail}).encode()
