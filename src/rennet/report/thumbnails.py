"""Small JPEGs of the snapshot's images, for pages."""

import io

from rennet.images.reading import Source, open_image


def thumbnail(source: Source, side: int, quality: int) -> bytes:
    """A JPEG of the whole picture, at most `side` pixels a side, with no metadata.

    It is decoded just as it is for the models.
    """
    image, buffer = open_image(source, side), io.BytesIO()
    image.thumbnail((side, side))
    image.info.clear()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
