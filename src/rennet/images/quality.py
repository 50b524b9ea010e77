"""Scores of a picture's quality."""

import numpy as np
from PIL import Image

# Cached scores carry this number. Raise it with any change to `score_quality`.
SCORER = 1
# Every picture is judged at this short side, which is the least that reduced decoding gives.
SIDE = 128
SCORES = ("sharpness", "brightness", "contrast", "content")
# The share of pixels at each end that is ignored, so that a speck or a logo decides nothing.
TAIL = 0.005
# JPEG noise stays within this many levels of a plain background.
PLAIN = 8


def score_quality(grey: Image.Image) -> dict[str, float]:
    """`brightness` is the lightest level and `contrast` the range, as shares of white.

    `content` is the share of pixels that differ from the commonest level. `sharpness` is how
    abruptly the strongest edges turn, so a sharp subject on a soft background is sharp.
    """
    if (shrink := min(grey.size) / SIDE) > 1:
        size = round(grey.width / shrink), round(grey.height / shrink)
        grey = grey.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
    shares = np.array(grey.histogram()) / (grey.width * grey.height)
    darkest, lightest = np.searchsorted(shares.cumsum(), [TAIL, 1 - TAIL]).tolist()
    commonest = int(shares.argmax())
    plain = shares[max(0, commonest - PLAIN) : commonest + PLAIN + 1].sum()

    pixels = np.asarray(grey, np.float32)
    turns = steps = 1.0
    for lines in (pixels, pixels.T):
        turns += np.square(np.square(lines[2:] + lines[:-2] - 2 * lines[1:-1])).sum()
        steps += np.square(np.square(lines[4:] - lines[:-4])).sum()
    scores = (turns / steps) ** 0.25, lightest / 255, (lightest - darkest) / 255, 1 - plain
    return {name: round(float(score), 3) for name, score in zip(SCORES, scores, strict=True)}
