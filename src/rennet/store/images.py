"""The one function that turns a file's bytes into a picture."""

import io
import random
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import PIL
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from rennet.base.errors import RennetError, first_line
from rennet.store.progressive import finished_coefficients, without_detail

pillow_heif.register_heif_opener()
# Damaged metadata and large sizes are ordinary in a scrape, and the ledger records what matters.
warnings.filterwarnings("ignore", module=r"PIL\.")

# Named, so that a downloaded file can never start an outside program, as Pillow's EPS reader does.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "JPEG2000", "PPM", "ICO")

# All that decides the pixels. Raise `revision` with any change here that alters them.
READER = {"revision": 1, "pillow": PIL.__version__, "heif": pillow_heif.__version__}

# No compressed picture ends in this many zeros, yet these decoders would paint them.
UNWRITTEN = 2048
# Models resize by the short side, which would make a one-pixel strip enormous.
LONGEST_ASPECT = 20

JPEG_START, JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"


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
    an animation gives its first frame. With `at_least`, a JPEG may be decoded at a half, a quarter
    or an eighth of its size, while both sides keep that many pixels, and if only `grey` is wanted
    its colours are skipped.
    """
    mode = "L" if grey else "RGB"
    if not data:
        raise UnreadableImageError("empty_file", "0 bytes")
    try:
        if data.startswith(JPEG_START):
            return _decode_jpeg(data, at_least, mode)
        if data.endswith(bytes(UNWRITTEN)) and image_format(data) in ("WEBP", "AVIF", "HEIF"):
            raise OSError("it ends in zeros, as a cut-off download does")
        return _decode(data, None, mode)
    except UnidentifiedImageError:
        raise UnreadableImageError(*_diagnose(data)) from None
    except Image.DecompressionBombError as error:
        raise UnreadableImageError("too_large", first_line(error)) from None
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise every kind of exception on damaged input.
        raise UnreadableImageError("damaged_image", first_line(error)) from None


def open_image(source: Source, at_least: int | None = None) -> Image.Image:
    """`read_image` for a file that has to be a picture: anything else is an error that names it."""
    try:
        image = read_image(source.read_bytes(), at_least).image
    except UnreadableImageError as error:
        raise RennetError(
            f"{source} is no readable image: {error.detail}.", "Replace it, or leave it out."
        ) from None
    longest = LONGEST_ASPECT * min(image.size)
    if max(image.size) <= longest:
        return image
    return ImageOps.fit(image, (min(image.width, longest), min(image.height, longest)))


def image_format(start: bytes) -> str | None:
    """The format that a file's first sixteen bytes announce."""
    Image.init()
    signatures = ((name, Image.OPEN[name][1]) for name in FORMATS)
    return next((name for name, fits in signatures if fits and fits(start[:16])), None)


def _decode(data: bytes, at_least: int | None, mode: str) -> Picture:
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    width, height = image.size
    if at_least and isinstance(image, JpegImageFile) and image.info.get("progressive"):
        eighth = min(width, height) >= 8 * at_least
        first = image.layer[0][0]
        # The first band is the grey one, unless Adobe's marker or its name says that it is red.
        luma = image.mode == "RGB" and first != ord("R") and image.info.get("adobe_transform", 1)
        if mode == "L" and luma and finished_coefficients(data) == 3 * 64:
            lighter = without_detail(data, None if eighth else first)
            image = Image.open(io.BytesIO(lighter), formats=FORMATS)
    reduced = image.draft(mode, (at_least, at_least)) if at_least else None
    image.load()
    orientation = None
    with suppress(Exception):  # Damaged EXIF must not cost a good picture.
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        if orientation:
            ImageOps.exif_transpose(image, in_place=True)
    if reduced is None:
        return Picture(_flatten(image, mode), *image.size, box=(0, 0, *image.size))

    _, (_, _, across, down) = reduced
    if orientation in (5, 6, 7, 8):
        width, height, across, down = height, width, down, across
    left = image.width - across if orientation in (2, 3, 6, 7) else 0
    top = image.height - down if orientation in (3, 4, 7, 8) else 0
    return Picture(_flatten(image, mode), width, height, box=(left, top, left + across, top + down))


def _decode_jpeg(data: bytes, at_least: int | None, mode: str) -> Picture:
    """Read a JPEG that lacks only its end marker, but none that lacks picture data."""
    # A downloader that reserves the file's size leaves zeros where a cut-off file's rest would be.
    if data.endswith(bytes(32)):
        data = data.rstrip(b"\0")
    try:
        return _decode(data, at_least, mode)
    except OSError:
        data = data.removesuffix(JPEG_END[:1])
        header = Image.open(io.BytesIO(data), formats=FORMATS)
        if not header.info.get("progressive"):
            # libjpeg reads up to eight bytes ahead, and asks for more if blocks are still missing.
            return _decode(data + bytes(10), at_least, mode)
        if finished_coefficients(data) < 64 * len(header.getbands()):
            raise
        # Progressive decoding needs the marker, and then fills any gap in silence. But bytes put
        # before the marker change the picture only if the last scan was still reading.
        whole = _decode(data + JPEG_END, None, "RGB").image.tobytes()
        noise = bytes(random.Random(0).choices(range(255), k=4096))
        for filler in (noise, noise[::-1], bytes(4096)):
            if _decode(data + filler + JPEG_END, None, "RGB").image.tobytes() != whole:
                raise
        return _decode(data + JPEG_END, at_least, mode)


def _flatten(image: Image.Image, mode: str) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        image = _to_8_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    image = image if image.mode in (mode, "RGB") else image.convert("RGB")
    return image if image.mode == mode else image.convert(mode)


def _to_8_bits(image: Image.Image) -> Image.Image:
    levels = np.nan_to_num(np.asarray(image, dtype=np.float32))
    if image.mode.startswith("I;16"):
        white = 65535.0
    else:  # 32-bit modes don't state their white level: take the least usual one that fits.
        top = float(levels.max())
        white = next((usual for usual in (1.0, 255.0, 65535.0) if top <= usual), top)
    grey = np.rint(levels.clip(0) * (255 / white)).astype(np.uint8)
    if "transparency" in image.info:
        grey[levels == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _diagnose(data: bytes) -> tuple[str, str]:
    """The reason and the detail for bytes that Pillow could not open."""
    if name := image_format(data):
        return "damaged_image", f"its {name} header is cut off or damaged"
    start = data[:1024].lower()
    if b"<html" in start or b"<!doctype html" in start:
        return "not_an_image", "a web page"
    return "not_an_image", "an SVG drawing" if b"<svg" in start else "not in a known image format"
