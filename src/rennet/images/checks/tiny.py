"""Thumbnails and icons."""

from rennet.images.checks.definition import SizeCheck

CHECK = SizeCheck(
    name="tiny",
    description="its short side has few pixels",
    param="side",
    threshold=64,
    bounds=(1, None),
    score=lambda short, long: short,
)
