"""The `verified` search: every link within a pictures, or those that cross between two sides."""

from dataclasses import replace

import numpy as np
import polars as pl

from rennet.base.arrays import Ints
from rennet.copies.candidates import Links, PictureSet, new_pairs
from rennet.copies.chains import cut_chains, open_triangles
from rennet.copies.compare import Evidence
from rennet.copies.groups import LINKS
from rennet.numerics.components import first_of

NEIGHBOURS = 30
# The search for leaks asks for more, and only from the other side, so it reaches much further.
LEAK_NEIGHBOURS = 80
# As far as that search reaches where train is half of the pictures.
FRAME_NEIGHBOURS = 2 * LEAK_NEIGHBOURS
LEAK_RADII = (0, 2, 6)
# Copies that overlap and agree this much are twins, and one of them can stand in for the rest.
TWIN = 0.95
MOST_ROUNDS = 6


def find_links(pictures: PictureSet, radius: int) -> Links:
    """Rows should be in order of merit, since the first of a set of twins stands in for it.

    Twins would fill each other's lists of neighbours, and hide a crop or a mirror image. So they
    are folded into one, first by their hashes, and the search runs again while it finds crowds.
    """
    links: Links = {}
    compared = np.empty((0, 2), np.int64)
    leader: Ints = np.arange(len(pictures))
    searched = pictures

    def examine(pairs: Ints) -> int:
        """Compare the pairs that are new, and return the most twins that any leader took in."""
        nonlocal compared, leader, searched
        fresh = new_pairs(pairs, compared)
        compared = np.concatenate([compared, fresh])
        links.update(searched.compare(fresh))
        before = np.unique(leader)
        twins = [pair for pair in links if _are_twins(links[pair])]
        leader = first_of(len(pictures), np.array(twins, np.int64))
        labels = list(pictures.labels)
        for row in np.flatnonzero(leader != np.arange(len(pictures))).tolist():
            labels[leader[row]] |= pictures.labels[row]
        searched = replace(pictures, labels=labels)
        return int(np.bincount(leader[before]).max(initial=0))

    def among_leaders() -> Links:
        return {(a, b): e for (a, b), e in links.items() if leader[a] == a and leader[b] == b}

    examine(pictures.hash_pairs(leader, radius))
    for _ in range(MOST_ROUNDS):
        rows = np.unique(leader)
        near = searched.near_pairs(rows, rows, NEIGHBOURS)
        if examine(np.concatenate([near, pictures.hash_pairs(rows, radius)])) < NEIGHBOURS // 3:
            break
    # Leaders take over their twins' links, and the copies of a picture meet each other.
    for _ in range(MOST_ROUNDS):
        count = len(links)
        copies = [pair for pair in links if links[pair].kind != "scene"]
        ends = [(a, b) for _, a, b in open_triangles(among_leaders())]
        examine(leader[np.array(copies + ends, np.int64)])
        if len(links) == count:
            break

    # The frames of a burst fill each other's lists too, so they look further, outside their scene.
    if frames := [pair for pair in among_leaders() if links[pair].kind == "scene"]:
        scene = first_of(len(pictures), np.array(frames, np.int64))
        near = searched.near_pairs(np.unique(frames), np.unique(leader), FRAME_NEIGHBOURS)
        examine(near[scene[near[:, 0]] != scene[near[:, 1]]])

    checked = cut_chains(pictures, among_leaders())
    # A twin's own links stand too, unless they could rejoin what was cut from its leader.
    cut = {row for pair in checked if checked[pair].kind in ("part", "refused") for row in pair}
    for (a, b), found in links.items():
        if leader[a] == leader[b] or cut.isdisjoint((leader[a], leader[b])):
            checked.setdefault((a, b), found)
    return checked


def find_crossings(pictures: PictureSet, held_out: Ints, train: Ints) -> Links:
    """The links between two sets of rows, found with no regard to any groups."""
    is_held_out, is_train = (np.isin(np.arange(len(pictures)), rows) for rows in (held_out, train))
    pairs = new_pairs(
        np.concatenate(
            [
                pictures.near_pairs(held_out, train, LEAK_NEIGHBOURS),
                pictures.near_pairs(train, held_out, LEAK_NEIGHBOURS // 8),
                # A wide radius chains, and pairs each picture only with the first of its chain.
                *(pictures.hash_pairs(np.concatenate([train, held_out]), r) for r in LEAK_RADII),
            ]
        )
    )
    crosses = (is_held_out[pairs] & is_train[pairs[:, ::-1]]).any(axis=1)
    return cut_chains(pictures, pictures.compare(pairs[crosses]))


def links_table(links: Links, md5s: pl.Series) -> pl.DataFrame:
    """`degrees` is the turn from a to b, clockwise and after any mirror."""
    rows = []
    for (a, b), found in links.items():
        mirrored = bool(np.linalg.det(found.affine) < 0)
        x, y = found.affine[:2, 0] * (-1 if mirrored else 1)
        evidence = found.kind, found.inliers, found.agreement, *found.cover, mirrored
        rows.append((md5s[a], md5s[b], *evidence, round(np.degrees(np.arctan2(y, x)))))
    return pl.DataFrame(rows, schema=LINKS, orient="row").with_columns(pl.col(pl.Float64).round(3))


def _are_twins(found: Evidence) -> bool:
    return found.kind == "copy" and min(found.agreement or 0, *found.cover) >= TWIN
