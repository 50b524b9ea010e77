"""The one function that turns a file's bytes into a picture."""

import json
import random
import zlib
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
from rennet.images.flattening import LARGE, STRIP, flatten, flatten_large, strips, white_level
from rennet.images.jpeg_scans import JPEG_END, JPEG_START, for_grey, is_finished, read_scans
from rennet.images.pillow import open_header, plugins_for, raised_limits

# All that decides the pixels. Raise `revision` with any change here that alters them.
READER = {"revision": 2, "pillow": PIL.__version__, "heif": pillow_heif.__version__}

# Decoders would paint a cut-off file's zeros. Of whole files, only a barely compressed lossless
# WebP with a plain margin is known to end in this many.
UNWRITTEN = 2048
# Models resize by the short side, which would make a one-pixel strip enormous.
LONGEST_ASPECT = 20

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


class UnreadableImageError(Exception):
    """The bytes are no whole picture. `reason` and `detail` go into the ledger."""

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

    What the calling program's Pillow limits or warning filters refuse is read in a helper process.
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
    """A line of JSON that describes the picture, and its pixels. Or only why it is no picture."""
    try:
        picture = decode(data, at_least, grey)
    except UnreadableImageError as error:
        return json.dumps([error.reason, error.detail]).encode()
    image = picture.image
    header = [image.mode, image.size, picture.width, picture.height, picture.box]
    return json.dumps(header).encode() + b"\n" + image.tobytes()


def decode(data: bytes, at_least: int | None = None, grey: bool = False) -> Picture:
    """`read_image` in this process alone, and so subject to its Pillow's settings."""
    mode = "L" if grey else "RGB"
    if not data:
        raise UnreadableImageError("empty_file", "0 bytes")
    try:
        if data.startswith(JPEG_START):
            return _decode_jpeg(data, at_least, mode)
        if data.endswith(bytes(UNWRITTEN)) and image_format(data) in ("WEBP", "AVIF", "HEIF"):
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
    """`read_image` for a file that has to be a picture: anything else is an error that names it."""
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
    image = open_header(data)
    width, height = image.size
    pixels, scale = width * height, 1
    # Other formats are not drafted: HEIF would give its thumbnail, and leave the picture unread.
    if at_least and isinstance(image, JpegImageFile) and _can_draft(image):
        scale = _reduction(image, at_least)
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
            further = _reduction(image, at_least) if at_least and scale == 1 else 1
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
    """Not if it is lossless, with no quantization, since libjpeg reads those only as they are.

    Nor if its bands' samplings don't divide: libjpeg refuses those, but not in every draft.
    """
    _, across, down, _ = zip(*image.layer, strict=True)
    divide = all(step and max(steps) % step == 0 for steps in (across, down) for step in steps)
    return divide and bool(image.quantization)


def _reduction(image: Image.Image, at_least: int) -> int:
    """The one that Pillow's `draft` chooses."""
    return next((scale for scale in (8, 4, 2) if min(image.size) >= scale * at_least), 1)


def _decode_jpeg(data: bytes, at_least: int | None, mode: str) -> Picture:
    """Read a JPEG that lacks only its end marker, but none that lacks a part of its picture."""
    # A downloader that reserves the file's size leaves zeros where a cut-off file's rest would be.
    if data.endswith(bytes(32)):
        data = data.rstrip(b"\0")
    try:
        picture = _decode(data, at_least, mode)
    except OSError:
        data = data.removesuffix(JPEG_END[:1])
        header = open_header(data)
        if not header.info.get("progressive"):
            # libjpeg reads up to eight bytes ahead, and asks for more if blocks are still missing.
            return _decode(data + bytes(10), at_least, mode)
        # Progressive decoding needs the marker, and then fills any gap in silence.
        if not is_finished(read_scans(data), len(header.getbands())) or _wants_more(data, None):
            raise
        return _decode(data + JPEG_END, at_least, mode)
    # If a cut-off file was given an end marker, libjpeg paints the rest grey.
    if _has_grey_edge(picture.image):
        scans = read_scans(data)
        if len(scans) == 1 and _wants_more(data[: scans[0].end].rstrip(JPEG_END[:1]), 1):
            raise OSError("its picture ends early")
    return picture


def _has_grey_edge(image: Image.Image) -> bool:
    """Whether two corners are mid-grey. Any two, since the picture may have been turned."""
    pixels, grey = image.load(), 128 if image.mode == "L" else (128, 128, 128)
    assert pixels is not None
    return [pixels[0, 0], pixels[0, -1], pixels[-1, 0], pixels[-1, -1]].count(grey) >= 2


def _wants_more(start: bytes, at_least: int | None) -> bool:
    """Bytes put before the end marker change the picture only if the last scan is still reading."""

    def checksums(filler: bytes) -> list[int]:
        image = _decode(start + filler + JPEG_END, at_least, "RGB").image
        return [zlib.crc32(strip.tobytes()) for _, strip in strips(image)]

    whole, noise = checksums(b""), bytes(random.Random(0).choices(range(255), k=4096))
    return any(checksums(filler) != whole for filler in (noise, noise[::-1], bytes(4096)))


def _diagnose(data: bytes) -> tuple[str, str]:
    """The reason and the detail for bytes that Pillow could not open."""
    if name := image_format(data):
        return "damaged_image", f"its {name} header is cut off or damaged"
    start = data[:1024].lower()
    if b"<html" in start or b"<!doctype html" in start:
        return "not_an_image", "a web page"
    return "not_an_image", "an SVG drawing" if b"<svg" in start else "not in a known image format"
