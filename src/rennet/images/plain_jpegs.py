"""A short cut for the commonest file: a small JPEG that has no metadata that matters.

Pillow takes a fifth as long to parse such a file's header as to decode it.
"""

import struct

from PIL import Image

# Huffman and quantization tables, the restart interval and comments, which are all left to libjpeg.
TABLES = frozenset({0xC4, 0xDB, 0xDD, 0xFE})
BASELINE, JFIF, SCAN = 0xC0, 0xE0, 0xDA
# A frame's header: bits, height, width, bands, and the sampling factors of the two chroma bands.
FRAME, USUAL_SAMPLING = struct.Struct(">BHHB4xB2xB"), [0x11, 0x11]


def plain_size(data: bytes) -> tuple[int, int] | None:
    """The width and height of an 8-bit baseline JPEG in colour, with no EXIF or other extras.

    None for any other file.
    """
    at, size = 2, None
    try:
        while data[at] == 0xFF:
            marker, length = struct.unpack_from(">BH", data, at + 1)
            if marker == SCAN:
                return size
            if marker == BASELINE and size is None:
                bits, height, width, bands, *chroma = FRAME.unpack_from(data, at + 4)
                if (bits, bands, chroma) != (8, 3, USUAL_SAMPLING) or not width * height:
                    return None
                size = width, height
            elif marker not in TABLES and not (marker == JFIF and length >= 16):
                return None
            at += 2 + length
    except (IndexError, struct.error):
        pass
    return None


def decode_plain(data: bytes, size: tuple[int, int], mode: str, scale: int) -> Image.Image | None:
    """The pixels that Pillow's `draft` gives at `scale`. None if libjpeg refuses the file."""
    reduced = -(-size[0] // scale), -(-size[1] // scale)
    try:
        return Image.frombytes(mode, reduced, data, "jpeg", mode, "", scale, 0)
    except (OSError, ValueError):
        return None
