"""Underexposed images."""

from rennet.images.checks.definition import PixelCheck, SmallImage


def brightness(image: SmallImage) -> float:
    """The lightest grey level, as a share of white."""
    return image.lightest / 255


CHECK = PixelCheck(
    name="dark",
    description="even its lightest part is dark",
    param="brightness",
    threshold=0.25,
    score=brightness,
)
