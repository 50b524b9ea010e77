"""The `verified` method: choose candidate pairs in rounds, and compare each pair's pixels."""

from collections.abc import Callable

import numpy as np
import polars as pl

from rennet.base.arrays import Ints
from rennet.copies.candidates import ALIKE, Links, SearchIndex, new_pairs
from rennet.copies.chains import cut_chains, open_triangles
from rennet.copies.compare import Evidence, Kind
from rennet.copies.groups import LINKS_SCHEMA
from rennet.copies.sketch import one_opencv_thread
from rennet.numerics.components import component_roots

LEAK_RADII = (0, 2, 6)
# Copies that overlap and agree at least this much are twins: one can represent the rest.
TWIN = 0.95
MOST_ROUNDS = 6
PARTS = 4  # See `_extend_scenes`.
SAME_SCENE: tuple[Kind, ...] = ("copy", "scene")


@one_opencv_thread()
def find_links(index: SearchIndex, radius: int) -> Links:
    """Find the links among all pictures. `radius` is that of the hash rule, which adds candidates.

    Twins, which are nearly identical copies, would fill each other's lists of candidates, and hide
    a crop or a mirror image. So each set of twins is searched as one representative. That is its
    first row, so the rows of `index` should be ordered best first.
    """
    search = _Search(index)
    search.examine(index.hash_pairs(np.arange(len(index)), radius))
    _search_layouts(search, radius)
    _search_keypoints(search, "copy")
    if len(index.similar) or any(link.kind == "scene" for link in search.links.values()):
        _extend_scenes(search)
    _complete_links(search)
    return _without_chains(search)


class _Search:
    """The state of `find_links`: the `links` so far, and each row's `representative`."""

    def __init__(self, index: SearchIndex) -> None:
        self.index = index
        self.links: Links = {}
        self.representative: Ints = np.arange(len(index))
        self._compared = np.empty((0, 2), np.int64)

    def examine(self, pairs: Ints) -> int:
        """Compare the pairs that are new, and give each set of twins one representative.

        Returns the largest number of earlier representatives that now share one.
        """
        fresh = new_pairs(pairs, self._compared)
        self._compared = np.concatenate([self._compared, fresh])
        self.links.update(self.index.compare(fresh))
        before = self.representatives()
        self.representative = self.roots(_are_twins)
        return int(np.bincount(self.representative[before]).max(initial=0))

    def roots(self, joins: Callable[[Evidence], bool]) -> Ints:
        """For each row, the first row that it reaches by links that pass `joins`."""
        pairs = [pair for pair, evidence in self.links.items() if joins(evidence)]
        return component_roots(len(self.index), np.array(pairs, np.int64))

    def representatives(self) -> Ints:
        return np.flatnonzero(self.representative == np.arange(len(self.index)))

    def links_of_representatives(self) -> Links:
        return {
            (a, b): evidence
            for (a, b), evidence in self.links.items()
            if self.representative[a] == a and self.representative[b] == b
        }


def _search_layouts(search: _Search, radius: int) -> None:
    """Compare the representatives that look alike, again while large sets of twins turn up."""
    for _ in range(MOST_ROUNDS):
        rows = search.representatives()
        alike = search.index.layout_pairs(rows, rows), search.index.hash_pairs(rows, radius)
        if search.examine(np.concatenate(alike)) < ALIKE:
            break


def _search_keypoints(search: _Search, *kinds: Kind) -> None:
    """Compare the representatives that share keypoints, until links of `kinds` join no more.

    Keypoints vote only for pictures that such links don't reach yet, or the frames of a burst would
    vote for nothing but each other.
    """
    sets, everyone = None, np.ones(len(search.index), bool)
    for _ in range(MOST_ROUNDS):
        before, sets = sets, search.roots(lambda evidence: evidence.kind in kinds)
        if before is not None and np.array_equal(before, sets):
            break
        search.examine(search.index.keypoint_pairs(search.representatives(), sets, everyone))


def _extend_scenes(search: _Search) -> None:
    """Compare more distant candidates, where they are not yet in one scene.

    Pictures that show one logo or pack take each other's votes, though they are never linked. So
    the last votes are for a part of the pictures at a time, which brings out the runners-up.
    """
    index = search.index
    _search_keypoints(search, *SAME_SCENE)
    scene = search.roots(lambda evidence: evidence.kind in SAME_SCENE)
    apart = scene[index.similar[:, 0]] != scene[index.similar[:, 1]]
    search.examine(search.representative[index.similar[apart]])
    for part in range(PARTS):
        scene = search.roots(lambda evidence: evidence.kind in SAME_SCENE)
        eligible = np.bitwise_count(index.dhash) % PARTS == part
        search.examine(index.keypoint_pairs(search.representatives(), scene, eligible))


def _complete_links(search: _Search) -> None:
    """Compare the representatives of linked pictures, and any two copies of the same third one."""
    for _ in range(MOST_ROUNDS):
        count = len(search.links)
        copies = [pair for pair, evidence in search.links.items() if evidence.kind != "scene"]
        ends = [(a, b) for _, a, b in open_triangles(search.links_of_representatives())]
        search.examine(search.representative[np.array(copies + ends, np.int64)])
        if len(search.links) == count:
            break


def _without_chains(search: _Search) -> Links:
    """Cut the chains among representatives, and add the links of their twins.

    A twin's link is left out if it could rejoin what was cut from its representative.
    """
    links = cut_chains(search.index, search.links_of_representatives())
    cut = {row for pair in links if links[pair].kind in ("part", "refused") for row in pair}
    for (a, b), evidence in search.links.items():
        ends = search.representative[a], search.representative[b]
        if ends[0] == ends[1] or cut.isdisjoint(ends):
            links.setdefault((a, b), evidence)
    return links


@one_opencv_thread()
def find_links_between(index: SearchIndex, held_out: Ints, train: Ints) -> Links:
    """Find the links between `held_out` and `train` rows, ignoring any known groups."""
    is_held_out, is_train = (np.isin(np.arange(len(index)), rows) for rows in (held_out, train))
    pairs = new_pairs(
        np.concatenate(
            [
                index.keypoint_pairs(
                    np.flatnonzero(is_held_out | is_train), 1 * is_train, is_train
                ),
                index.layout_pairs(held_out, train),
                index.similar,
                # A wide radius chains many pictures into one hash group, and each is paired only
                # with the group's first. So the narrow radii are searched too.
                *(index.hash_pairs(np.concatenate([train, held_out]), r) for r in LEAK_RADII),
            ]
        )
    )
    crosses = (is_held_out[pairs] & is_train[pairs[:, ::-1]]).any(axis=1)
    return cut_chains(index, index.compare(pairs[crosses]))


def links_table(links: Links, md5s: pl.Series) -> pl.DataFrame:
    """Turn `links` into a table. `degrees` is the clockwise turn from a to b, after any mirror."""
    rows = []
    for (a, b), link in links.items():
        mirrored = bool(np.linalg.det(link.affine) < 0)
        x, y = link.affine[:2, 0] * (-1 if mirrored else 1)
        evidence = link.kind, link.inliers, link.agreement, *link.cover, mirrored
        rows.append((md5s[a], md5s[b], *evidence, round(np.degrees(np.arctan2(y, x)))))
    return pl.DataFrame(rows, schema=LINKS_SCHEMA, orient="row").with_columns(
        pl.col(pl.Float64).round(3)
    )


def _are_twins(evidence: Evidence) -> bool:
    return evidence.kind == "copy" and min(evidence.agreement or 0, *evidence.cover) >= TWIN
