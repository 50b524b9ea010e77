"""Re-encoding the files that Pillow would refuse by default, or show differently from Rennet."""

import io
from math import ceil

from PIL import ExifTags, Image

from rennet.base.helper_processes import Stopped, in_helper
from rennet.images.jpeg_scans import JPEG_END, JPEG_START, SCAN
from rennet.images.pillow import raised_limits
from rennet.images.reading import Source, decode, image_format, no_picture

# What Pillow opens with its default limit, and the longest side that libjpeg writes.
PILLOWS_MOST_PIXELS, LONGEST_JPEG_SIDE = 178_956_970, 65_500


def portable(source: Source, jpeg_only: bool) -> tuple[bytes, str]:
    """The bytes to export, and their extension.

    A helper process decides, since its Pillow has the default settings whatever the caller's has.
    """
    data = source.read_bytes()
    [encoded] = in_helper(encode_unless_plain, [data], jpeg_only)
    if isinstance(encoded, Stopped):
        raise no_picture(source, f"its decoder {encoded.how}")
    data = encoded or data
    return data, "jpg" if data.startswith(JPEG_START) else "png"


def encode_unless_plain(data: bytes, jpeg_only: bool) -> bytes:
    """The picture as a JPEG or a PNG, or no bytes if the file can be exported as it is."""
    kind = image_format(data)
    whole = kind != "JPEG" or data.rfind(JPEG_END) > data.rfind(SCAN)
    if whole and (kind == "JPEG" or (kind == "PNG" and not jpeg_only)) and _is_plain(data):
        return b""
    as_jpeg = jpeg_only or kind in ("JPEG", "HEIF", "AVIF")
    with raised_limits():
        image, buffer = decode(data).image, io.BytesIO()
    image.info.clear()
    factor = 2 if image.width * image.height > PILLOWS_MOST_PIXELS else 1
    if as_jpeg:
        factor = max(factor, ceil(max(image.size) / LONGEST_JPEG_SIDE))
    if factor > 1:
        image = image.reduce(factor)
    if as_jpeg:
        image.save(buffer, "JPEG", quality=95, subsampling=0)
    else:
        image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _is_plain(data: bytes) -> bool:
    """Whether Pillow opens it, as an upright and opaque RGB or grey picture."""
    try:
        image = Image.open(io.BytesIO(data))
        if image.format == "PNG":  # A note that is too large may follow the pixels.
            image.load()
        upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    except Exception:  # A limit of Pillow's, or damaged EXIF, on which another reader might stop.
        return False
    return upright and image.mode in ("RGB", "L") and not image.has_transparency_data
