"""Decoding a file's bytes into a picture. Every stage does so through `read_image`."""

import json
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Protocol

import PIL
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from rennet.base import pixel_budget
from rennet.base.errors import RennetError, first_line
from rennet.base.helper_processes import Stopped, in_helper
from rennet.base.limits import MOST_PIXELS, MOST_SIDE
from rennet.images.cut_off_jpegs import ends_early, repair_ending, without_padding
from rennet.images.flattening import LARGE, STRIP, flatten, flatten_large, white_level
from rennet.images.jpeg_scans import JPEG_START, for_grey
from rennet.images.pillow import open_header, plugins_for, raised_limits
from rennet.images.plain_jpegs import decode_plain, plain_size

# Part of the cache key of every result that comes from pixels. Raise `revision` with any change to
# decoding that alters them.
READER = {"revision": 2, "pillow": PIL.__version__, "heif": pillow_heif.__version__}

# A WebP, AVIF or HEIF file that ends in this many zeros counts as a cut-off download, which its
# decoder would read without an error. The only whole files known to end so are barely compressed
# lossless WebPs with a plain margin.
TRAILING_ZEROS = 2048
# `open_image` crops to this aspect ratio. Models resize by the short side, which would make a
# one-pixel strip enormous.
LONGEST_ASPECT = 20

# The transform that undoes each EXIF orientation.
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Source(Protocol):
    """Anything that holds one file's bytes: a path, or a place in the snapshot."""

    def read_bytes(self) -> bytes: ...


class File(Source, Protocol):
    """A `Source` whose size and MD5 are known, so that results for it can be cached."""

    @property
    def size(self) -> int: ...

    @property
    def md5(self) -> str: ...

    def span(self) -> bytes | None: ...


class UnreadableImageError(Exception):
    """The bytes are not a complete image. `reason` and `detail` go into the ledger."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


@dataclass(frozen=True)
class Picture:
    """An upright 8-bit RGB or grey image, and its upright size before any reduction.

    A reduced image is rounded up to whole pixels, and `box` is the part that the original covers.
    """

    image: Image.Image
    width: int
    height: int
    box: tuple[float, float, float, float]


def read_image(data: bytes, at_least: int | None = None, grey: bool = False) -> Picture:
    """Decode by content, whatever the file is named, as a person would see it in a browser.

    EXIF orientation is applied, transparency is laid on white, deep greys are scaled to 8 bits and
    an animation gives its first frame. With `at_least`, a JPEG or a very large picture may come at
    a half, a quarter or an eighth of its size, while both sides keep that many pixels, and if only
    `grey` is wanted a JPEG's colours are skipped. Neither changes which files are refused.

    If the calling program's Pillow limits or warning filters refuse a file, a helper process with
    Rennet's own settings reads it.
    """
    try:
        return decode(data, at_least, grey)
    except UnreadableImageError as error:
        if not isinstance(error.__cause__, Image.DecompressionBombError | ValueError | Warning):
            raise
    [reply] = in_helper(_decode_in_helper, [data], at_least, grey)
    if isinstance(reply, Stopped):
        raise UnreadableImageError("damaged_image", f"its decoder {reply.how}")
    header, _, pixels = reply.partition(b"\n")
    if not pixels:
        raise UnreadableImageError(*json.loads(header))
    mode, size, width, height, box = json.loads(header)
    return Picture(Image.frombytes(mode, size, pixels), width, height, tuple(box))


@raised_limits()
def _decode_in_helper(data: bytes, at_least: int | None, grey: bool) -> bytes:
    """Return a JSON line that describes the picture, then its pixels; or JSON of why it failed."""
    try:
        picture = decode(data, at_least, grey)
    except UnreadableImageError as error:
        return json.dumps([error.reason, error.detail]).encode()
    image = picture.image
    header = [image.mode, image.size, picture.width, picture.height, picture.box]
    return json.dumps(header).encode() + b"\n" + image.tobytes()


def decode(data: bytes, at_least: int | None = None, grey: bool = False) -> Picture:
    """`read_image` without the helper process, so this process's Pillow settings apply."""
    mode = "L" if grey else "RGB"
    if not data:
        raise UnreadableImageError("empty_file", "0 bytes")
    try:
        if data.startswith(JPEG_START):
            return _decode_jpeg(data, at_least, mode)
        if data.endswith(bytes(TRAILING_ZEROS)) and image_format(data) in ("WEBP", "AVIF", "HEIF"):
            raise OSError("it ends in zeros, as a cut-off download does")
        return _decode(data, at_least, mode)
    except UnidentifiedImageError:
        raise UnreadableImageError(*_diagnose(data)) from None
    except Image.DecompressionBombError as error:
        limits = f"more than {MOST_PIXELS:,} pixels, or {MOST_SIDE:,} on a side"
        raise UnreadableImageError("too_large", limits) from error
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise every kind of exception on damaged input.
        raise UnreadableImageError("damaged_image", first_line(error)) from error


def open_image(source: Source, at_least: int | None = None) -> Image.Image:
    """Read a file as RGB, cropped to `LONGEST_ASPECT`. If it is unreadable, the error names it."""
    try:
        image = read_image(source.read_bytes(), at_least).image
    except UnreadableImageError as error:
        raise no_picture(source, error.detail) from None
    longest = LONGEST_ASPECT * min(image.size)
    if max(image.size) <= longest:
        return image
    return ImageOps.fit(image, (min(image.width, longest), min(image.height, longest)))


def no_picture(source: Source, why: str) -> RennetError:
    return RennetError(f"{source} is no readable image: {why}.", "Replace it, or leave it out.")


def image_format(start: bytes) -> str | None:
    """The format that a file's first sixteen bytes announce."""
    return next((name for name, _ in plugins_for(start[:16])), None)


def _decode(data: bytes, at_least: int | None, mode: str) -> Picture:
    if at_least and (picture := _decode_plain_jpeg(data, at_least, mode)):
        return picture
    image = open_header(data)
    width, height = image.size
    pixels, scale = width * height, 1
    # Other formats are not drafted: HEIF would give its thumbnail, and leave the picture unread.
    if at_least and isinstance(image, JpegImageFile) and _can_draft(image):
        scale = _reduction(image.size, at_least)
        if mode == "L" and (lighter := for_grey(data, image, scale == 8)) is not data:
            image = open_header(lighter)
        image.draft(mode, (at_least, at_least))
        # Progressive decoding holds every coefficient, whatever the size that comes out.
        pixels = pixels if image.info.get("progressive") else image.width * image.height
    with pixel_budget.holding(pixels) if pixels > STRIP else nullcontext():
        image.load()
        orientation = _orientation(image)
        if scale == 1:
            width, height = image.size  # Loading may have turned it.
        if image.width * image.height <= LARGE:
            image = flatten(image, mode, white_level(image))
        else:
            further = _reduction(image.size, at_least) if at_least and scale == 1 else 1
            image, scale = flatten_large(image, mode, further), scale * further
        if orientation in UPRIGHT:
            image = image.transpose(UPRIGHT[orientation])
            image.info.clear()  # Or a writer might copy the orientation.

    if orientation in (5, 6, 7, 8):
        width, height = height, width
    across, down = width / scale, height / scale
    left = image.width - across if orientation in (2, 3, 6, 7) else 0
    top = image.height - down if orientation in (3, 4, 7, 8) else 0
    return Picture(image, width, height, box=(left, top, left + across, top + down))


def _decode_plain_jpeg(data: bytes, at_least: int, mode: str) -> Picture | None:
    """What `_decode` gives, but sooner. None if the short cut does not apply."""
    size = plain_size(data) if data.startswith(JPEG_START) else None
    if size is None or size[0] * size[1] > STRIP:
        return None
    scale = _reduction(size, at_least)
    if (image := decode_plain(data, size, mode, scale)) is None:
        return None
    return Picture(image, *size, box=(0, 0, size[0] / scale, size[1] / scale))


def _orientation(image: Image.Image) -> int:
    """Its EXIF orientation, or 1, which is upright: damaged EXIF must not cost a good picture."""
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        return int(orientation) if orientation in UPRIGHT else 1
    except Warning:  # The caller's filter made it an error. A helper may still read the tag.
        raise
    except Exception:
        return 1


def _can_draft(image: JpegImageFile) -> bool:
    """Whether libjpeg can decode this JPEG at a reduced size (Pillow's `draft`).

    It can't for a lossless JPEG, which has no quantization tables. Nor is it asked to if the bands'
    sampling factors don't divide each other: it refuses those at full size, but not in every draft.
    """
    _, across, down, _ = zip(*image.layer, strict=True)
    divide = all(step and max(steps) % step == 0 for steps in (across, down) for step in steps)
    return divide and bool(image.quantization)


def _reduction(size: tuple[int, int], at_least: int) -> int:
    """The factor by which Pillow's `draft` would shrink an image: 1, 2, 4 or 8."""
    return next((scale for scale in (8, 4, 2) if min(size) >= scale * at_least), 1)


def _decode_jpeg(data: bytes, at_least: int | None, mode: str) -> Picture:
    """Read a JPEG that lacks only its end marker, but none that lacks a part of its picture."""

    def decode_rgb(data: bytes, at_least: int | None) -> Image.Image:
        return _decode(data, at_least, "RGB").image

    data = without_padding(data)
    try:
        picture = _decode(data, at_least, mode)
    except OSError:
        if (repaired := repair_ending(data, decode_rgb)) is None:
            raise
        return _decode(repaired, at_least, mode)
    if ends_early(data, picture.image, decode_rgb):
        raise OSError("its picture ends early")
    return picture


def _diagnose(data: bytes) -> tuple[str, str]:
    """The reason and the detail for bytes that Pillow could not open."""
    if name := image_format(data):
        return "damaged_image", f"its {name} header is cut off or damaged"
    start = data[:1024].lower()
    if b"<html" in start or b"<!doctype html" in start:
        return "not_an_image", "a web page"
    return "not_an_image", "an SVG drawing" if b"<svg" in start else "not in a known image format"
