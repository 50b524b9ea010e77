"""Cut the links by which a collage or a template would chain unrelated pictures into a group.

Groups are connected components. A collage looks like a copy of each picture in it, and a template
like a copy of each picture made from it, so either would join them all.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rennet.base.arrays import Floats
from rennet.copies.agreement import agree, overlap
from rennet.copies.candidates import Links, SearchIndex
from rennet.copies.compare import Kind

# Each copy of a picture is checked against at most this many of its other copies, so that the work
# stays linear in a large group.
CHECKED = 6
# Two crops that each keep half of a picture nearly always overlap by more than this share.
LEAST_OVERLAP = 0.15
# Two edits of one photograph agree on more of their subject than this.
LEAST_SHARED_SUBJECT = 0.3


def open_triangles(links: Links) -> Iterator[tuple[int, int, int]]:
    """Yield (middle, a, b) where a and b are copies of middle, but have no copy link themselves."""
    copies_of = defaultdict(list)
    for (a, b), evidence in sorted(links.items()):
        if evidence.kind == "copy":
            copies_of[a].append(b)
            copies_of[b].append(a)
    for middle, others in copies_of.items():
        steps = range(1, min(CHECKED, len(others) // 2) + 1)
        ring = (sorted((others[i - step], a)) for i, a in enumerate(others) for step in steps)
        for a, b in dict.fromkeys(map(tuple, ring)):
            if (a, b) not in links or links[a, b].kind != "copy":
                yield middle, a, b


def cut_chains(index: SearchIndex, links: Links) -> Links:
    """Return `links`, with the kind changed on those that join unrelated pictures.

    The two ends of each open triangle are aligned by composing their maps to its middle. If they
    hardly overlap, the middle is a collage, and both links become `part`. If they overlap but show
    different subjects, the middle is a template, and both become `refused`. In either case, the
    middle's scene links are refused too.
    """

    def affine_between(a: int, b: int) -> Floats:
        return links[a, b].affine if a < b else np.linalg.inv(links[b, a].affine)

    cuts: dict[tuple[int, int], Kind] = {}
    middles = set()
    for middle, a, b in open_triangles(links):
        first, second = index.sketches([a, b])
        to_second = affine_between(middle, b) @ affine_between(a, middle)
        cover = overlap(first, second, to_second)
        views = (first, second, to_second), (second, first, np.linalg.inv(to_second))
        overlapping = max(cover) >= LEAST_OVERLAP
        if overlapping and any(agree(*view).subject >= LEAST_SHARED_SUBJECT for view in views):
            continue
        middles.add(middle)
        for end in (a, b):
            cuts[min(middle, end), max(middle, end)] = "refused" if overlapping else "part"
    for pair, evidence in links.items():
        if evidence.kind == "scene" and not middles.isdisjoint(pair):
            cuts[pair] = "refused"
    return links | {pair: replace(links[pair], kind=kind) for pair, kind in cuts.items()}
