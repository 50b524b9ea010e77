"""Banners and strips."""

from rennet.images.checks.definition import SizeCheck

CHECK = SizeCheck(
    name="odd_aspect",
    description="it is much longer than it is wide",
    param="aspect",
    threshold=3.0,
    bounds=(1, None),
    flags_above=True,
    score=lambda short, long: long / short,
)
