"""Keeping a collage or a template from joining the unrelated pictures that it is linked to."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rennet.base.arrays import Floats
from rennet.copies.agreement import agree, overlap
from rennet.copies.candidates import Links, PictureSet
from rennet.copies.compare import Kind

# How many of a picture's other copies each one is checked against, so that a crowd stays linear.
CHECKED = 6
# Two crops that keep half of a picture each nearly always share more than this of themselves.
APART = 0.15
# Two edits of one photograph agree on more of their subject than this.
OTHER_SUBJECT = 0.3


def open_triangles(links: Links) -> Iterator[tuple[int, int, int]]:
    """(middle, a, b) where a and b are both copies of middle, yet not known to be of each other."""
    around = defaultdict(list)
    for (a, b), found in sorted(links.items()):
        if found.kind == "copy":
            around[a].append(b)
            around[b].append(a)
    for middle, others in around.items():
        steps = range(1, min(CHECKED, len(others) // 2) + 1)
        ring = (sorted((others[i - step], a)) for i, a in enumerate(others) for step in steps)
        for a, b in dict.fromkeys(map(tuple, ring)):
            if (a, b) not in links or links[a, b].kind != "copy":
                yield middle, a, b


def cut_chains(pictures: PictureSet, links: Links) -> Links:
    """Lay each open triangle's ends on each other by way of its middle, and see if they can be one.

    If they miss each other, they are parts of a collage. If they meet and differ, the middle is a
    template that both were laid on. Either way, the middle is no frame of their scenes.
    """

    def towards(a: int, b: int) -> Floats:
        return links[a, b].affine if a < b else np.linalg.inv(links[b, a].affine)

    cuts: dict[tuple[int, int], Kind] = {}
    middles = set()
    for middle, a, b in open_triangles(links):
        first, second = pictures.sketches([a, b])
        to_second = towards(middle, b) @ towards(a, middle)
        cover = overlap(first, second, to_second)
        views = (first, second, to_second), (second, first, np.linalg.inv(to_second))
        if max(cover) >= APART and any(agree(*view).subject >= OTHER_SUBJECT for view in views):
            continue
        middles.add(middle)
        for end in (a, b):
            cuts[min(middle, end), max(middle, end)] = "part" if max(cover) < APART else "refused"
    for pair, found in links.items():
        if found.kind == "scene" and not middles.isdisjoint(pair):
            cuts[pair] = "refused"
    return links | {pair: replace(links[pair], kind=kind) for pair, kind in cuts.items()}
