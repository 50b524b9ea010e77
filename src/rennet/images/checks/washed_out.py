"""Images with little contrast."""

from rennet.images.checks.definition import PixelCheck, SmallImage


def contrast(image: SmallImage) -> float:
    """The range of grey levels, as a share of the range from black to white."""
    return (image.lightest - image.darkest) / 255


CHECK = PixelCheck(
    name="washed_out",
    description="its lightest and darkest parts hardly differ",
    param="contrast",
    threshold=0.25,
    score=contrast,
    unless=("dark", "blank"),
)
