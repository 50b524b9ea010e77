"""Images of a single plain colour."""

from rennet.images.checks.definition import PixelCheck, SmallImage

# JPEG noise stays within this many levels of a plain background.
NOISE = 8


def content(image: SmallImage) -> float:
    """The share of pixels that differ from the commonest grey level."""
    commonest = int(image.histogram.argmax())
    return float(1 - image.histogram[max(0, commonest - NOISE) : commonest + NOISE + 1].sum())


CHECK = PixelCheck(
    name="blank",
    description="nearly all of it is one shade",
    param="content",
    threshold=0.01,
    score=content,
)
