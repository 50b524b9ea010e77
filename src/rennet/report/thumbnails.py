"""Small JPEGs of the snapshot's images, for pages."""

import io

from rennet.images.reading import Source, open_image


def thumbnail(source: Source, side: int, quality: int) -> bytes:
    """The whole picture as the models' reader sees it, within `side` pixels, with no metadata."""
    image, buffer = open_image(source, side), io.BytesIO()
    image.thumbnail((side, side))
    image.info.clear()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
