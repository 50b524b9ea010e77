"""Images with no sharp edge."""

import numpy as np

from rennet.images.checks.definition import PixelCheck, SmallImage


def sharpness(image: SmallImage) -> float:
    """How abrupt the strongest edges are: second differences over first, in the 4-norm.

    The 4-norm lets the strongest edges dominate, so a sharp subject on a soft background is sharp.
    """
    pixels = np.asarray(image.grey, np.float32)
    curvature = slope = 1.0
    for lines in (pixels, pixels.T):
        curvature += np.square(np.square(lines[2:] + lines[:-2] - 2 * lines[1:-1])).sum()
        slope += np.square(np.square(lines[4:] - lines[:-4])).sum()
    return float((curvature / slope) ** 0.25)


CHECK = PixelCheck(
    name="blurry",
    description="even its strongest edges are soft",
    param="sharpness",
    threshold=0.25,  # About what a blur of one pixel leaves, at the size at which it is scored.
    score=sharpness,
    unless=("blank",),
)
