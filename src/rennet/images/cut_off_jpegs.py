"""Telling a JPEG that lacks only its end marker from one that lacks part of its picture.

libjpeg refuses the first kind, which is whole, and can fill in the second kind without a word.
"""

import random
import zlib
from collections.abc import Callable

from PIL import Image

from rennet.images.flattening import strips
from rennet.images.jpeg_scans import JPEG_END, is_finished, read_scans
from rennet.images.pillow import open_header

# Decodes a JPEG's bytes to RGB. The second argument is `read_image`'s `at_least`.
Decode = Callable[[bytes, int | None], Image.Image]


def without_padding(data: bytes) -> bytes:
    """Strip the zeros that a downloader leaves if it reserves the file's size and is cut off."""
    return data.rstrip(b"\0") if data.endswith(bytes(32)) else data


def repair_ending(data: bytes, decode: Decode) -> bytes | None:
    """For a JPEG that libjpeg refused: bytes that it reads if only the end marker was missing.

    Returns None for a progressive JPEG that lacks part of its picture.
    """
    data = data.removesuffix(JPEG_END[:1])
    header = open_header(data)
    if not header.info.get("progressive"):
        # libjpeg reads up to eight bytes ahead, and still fails if blocks are missing.
        return data + bytes(10)
    # Progressive decoding needs the marker, and then fills any gap without an error.
    if not is_finished(read_scans(data), len(header.getbands())):
        return None
    return None if _last_scan_is_short(data, None, decode) else data + JPEG_END


def ends_early(data: bytes, image: Image.Image, decode: Decode) -> bool:
    """Whether `data` was cut off and given an end marker. libjpeg then pads `image` with grey."""
    if not _has_grey_edge(image):
        return False
    scans = read_scans(data)
    if len(scans) != 1:
        return False
    return _last_scan_is_short(data[: scans[0].end].rstrip(JPEG_END[:1]), 1, decode)


def _has_grey_edge(image: Image.Image) -> bool:
    """Whether two corners are mid-grey. Any two count, since the picture may have been rotated."""
    pixels, grey = image.load(), 128 if image.mode == "L" else (128, 128, 128)
    assert pixels is not None
    return [pixels[0, 0], pixels[0, -1], pixels[-1, 0], pixels[-1, -1]].count(grey) >= 2


def _last_scan_is_short(data: bytes, at_least: int | None, decode: Decode) -> bool:
    """Whether the decoder still wants data where `data`, which has no end marker, stops.

    Filler bytes are appended. They change the picture only if the last scan was unfinished.
    """

    def checksums(filler: bytes) -> list[int]:
        image = decode(data + filler + JPEG_END, at_least)
        return [zlib.crc32(strip.tobytes()) for _, strip in strips(image)]

    unfilled, noise = checksums(b""), bytes(random.Random(0).choices(range(255), k=4096))
    return any(checksums(filler) != unfilled for filler in (noise, noise[::-1], bytes(4096)))
