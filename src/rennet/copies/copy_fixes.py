"""The user's decisions on copies: parse `curation/copies.csv`, and apply it to the links."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.errors import RennetError
from rennet.curation.files import COLUMNS, image_named, yes_or_no
from rennet.curation.path_finder import PathFinder
from rennet.curation.tables import read_table
from rennet.numerics.components import find_root, union
from rennet.project.paths import COPY_FIXES

# For each pair of MD5s, the lower first: whether they are the same photograph, and the file and
# line that say so.
CopyDecisions = dict[tuple[str, str], tuple[bool, str]]


@dataclass(frozen=True)
class CopyFix:
    """One row: whether two images, each a (path, md5), are the `same` photograph.

    `where` names the row's file and line.
    """

    first: tuple[str, str]
    second: tuple[str, str]
    same: bool
    where: str


def parse_copy_fixes(data: bytes, name: str) -> list[CopyFix]:
    """Parse the table's bytes. A row with a blank `same` is undecided, and is skipped."""
    return [
        CopyFix(image_named(row), image_named(row, "other_"), yes_or_no(row, "same"), row.where)
        for row in read_table(data, name, COLUMNS[COPY_FIXES])
        if row["same"]
    ]


def copy_decisions(fixes: Sequence[CopyFix], files: pl.DataFrame) -> CopyDecisions:
    """Resolve each row's two images to MD5s, and raise if two rows disagree about a pair."""
    has_bare_paths = any(not md5 for fix in fixes for _, md5 in (fix.first, fix.second))
    finder = PathFinder(files if has_bare_paths else files.clear())  # Indexing all files is slow.
    decisions: CopyDecisions = {}
    for fix in fixes:
        a, b = sorted(
            md5 or finder.find(path, fix.where)[1] or "" for path, md5 in (fix.first, fix.second)
        )
        same, where = decisions.setdefault((a, b), (fix.same, fix.where))
        if same != fix.same:
            raise RennetError(
                f"{where} and {fix.where} disagree about two images.", "Delete one of the rows."
            )
    return decisions


def correct_links(
    links: pl.DataFrame, images: pl.DataFrame, decisions: CopyDecisions
) -> pl.DataFrame:
    """Add a copy link for each pair that the user joined, and cut between separated pairs.

    A cut link becomes a scene link. Both images are then kept, and in one split, so a mistaken cut
    leaks nothing.
    """
    if not decisions:
        return links
    copies = links.filter(kind="copy").sort(-pl.col("agreement"), "a", "b")
    cuts = cuts_for(copies["a", "b"].rows(), decisions)
    path_of = dict(images.sort("path", descending=True)["md5", "path"].iter_rows())
    rows = [(a, b, "scene", "you separated them") for a, b in cuts]
    rows += [
        (a, b, "copy", "you joined them")
        for (a, b), (same, _) in decisions.items()
        if same and a != b and a in path_of and b in path_of
    ]
    schema = dict.fromkeys(["a", "b", "kind", "evidence"], pl.String)
    users_links = pl.DataFrame(rows, schema=schema, orient="row").with_columns(
        **{f"path_{end}": pl.col(end).replace(path_of) for end in "ab"}
    )
    ends = pl.min_horizontal("a", "b").alias("low"), pl.max_horizontal("a", "b").alias("high")
    combined = pl.concat([links, users_links], how="diagonal").with_columns(ends)
    return combined.unique(["low", "high"], keep="last").drop("low", "high").sort("a", "b")


def cuts_for(copies: Sequence[tuple[str, str]], decisions: CopyDecisions) -> set[tuple[str, str]]:
    """Choose the links to cut, so that no group holds two images that the user has separated.

    Give `copies` strongest first. As in Kruskal's algorithm, the user's joins and then `copies` are
    added one by one. A link is cut if it would connect a separated pair, so the weakest are cut.
    """
    joins = [pair for pair, (same, _) in decisions.items() if same]
    separations = {pair: where for pair, (same, where) in decisions.items() if not same}
    if not separations:
        return set()
    md5s = dict.fromkeys(md5 for pair in [*decisions, *copies] for md5 in pair)
    row_of = {md5: row for row, md5 in enumerate(md5s)}
    parent = np.arange(len(row_of))
    # For each group's root, the separated pairs that have an image in the group.
    separated: dict[int, set[tuple[str, str]]] = defaultdict(set)
    for (a, b), where in separations.items():
        if a == b:
            raise RennetError(f"{where} separates identical files.", "Delete the row.")
        separated[row_of[a]].add((a, b))
        separated[row_of[b]].add((a, b))

    cuts = set()
    for number, (a, b) in enumerate([*joins, *copies]):
        low, high = sorted((find_root(parent, row_of[a]), find_root(parent, row_of[b])))
        if low == high:
            continue
        if not (violated := separated[low] & separated[high]):
            union(parent, low, high)
            separated[low] |= separated.pop(high)
        elif number >= len(joins):
            cuts.add((a, b))
        else:
            raise RennetError(
                f"{min(separations[pair] for pair in violated)} separates two images that other "
                f"rows join, among them {decisions[a, b][1]}.",
                "Change one of those decisions.",
            )
    return cuts
