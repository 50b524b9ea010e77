"""Opening a file with Pillow, while leaving its process-wide settings to the calling program."""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import pillow_heif
from PIL import Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from rennet.base.limits import MOST_PIXELS, MOST_SIDE

# Only these are tried, so a downloaded file can't start another program, as an EPS file would.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "JPEG2000", "PPM", "ICO")

Plugin = Callable[[io.BytesIO, str], ImageFile.ImageFile]


def plugins_for(start: bytes) -> Iterator[tuple[str, Plugin]]:
    """Yield the name and plugin of each format that matches a file's first sixteen bytes."""
    for name in FORMATS:
        if name == "HEIF":  # Registering it would change what the caller's `Image.open` accepts.
            if pillow_heif.is_supported(start) and "avif" not in pillow_heif.get_file_mimetype(
                start
            ):
                yield name, pillow_heif.HeifImageFile
            continue
        if name not in Image.OPEN:
            Image.init()
        plugin, accepts = Image.OPEN[name]
        # Text in place of True says that this build of Pillow lacks the codec.
        if accepts and (answer := accepts(start)) and not isinstance(answer, str):
            yield name, plugin


def open_header(data: bytes) -> Image.Image:
    """`Image.open`, with Rennet's limits on a picture's size in place of Pillow's."""
    for _, plugin in plugins_for(data[:16]):
        with suppress(SyntaxError, IndexError, TypeError, struct.error):  # As `Image.open` does.
            image = plugin(io.BytesIO(data), "")
            if image.width * image.height > MOST_PIXELS or max(image.size) > MOST_SIDE:
                raise Image.DecompressionBombError
            return image
    raise UnidentifiedImageError


@contextmanager
def raised_limits() -> Iterator[None]:
    """Raise Pillow's limits to Rennet's. They are global, so use it only in a helper process."""
    usual = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2  # Pillow refuses a picture at twice this.
    # It would also refuse a PNG for one note of over a megabyte, such as an editor's history.
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = usual
