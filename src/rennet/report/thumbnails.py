"""Small JPEGs of the snapshot's images, for pages."""

import io
import math

from rennet.images.reading import Source, open_image

# At this size, most of a JPEG is its header.
LEAST_SIDE = 32


def thumbnail(source: Source, side: int, quality: int, most_bytes: float = math.inf) -> bytes:
    """A JPEG of the whole picture, at most `side` pixels a side, with no metadata.

    It is decoded just as it is for the models, and made smaller until it fits in `most_bytes`.
    """
    image = open_image(source, side)
    image.info.clear()
    while True:
        image.thumbnail((side, side))
        image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
        if buffer.tell() <= most_bytes or side <= LEAST_SIDE:
            return buffer.getvalue()
        side = max(LEAST_SIDE, int(0.9 * max(image.size) * math.sqrt(most_bytes / buffer.tell())))
