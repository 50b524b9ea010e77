"""The user's decisions on copies, from `curation/copies.csv`, applied over the links."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rennet.base.errors import RennetError
from rennet.curation.files import COLUMNS, image_named, yes_or_no
from rennet.curation.path_finder import PathFinder
from rennet.curation.tables import read_table
from rennet.project.paths import (
    COPY_FIXES,
)


@dataclass(frozen=True)
class CopyFix:
    """Whether two images, each a (path, md5), are the `same` photograph."""

    first: tuple[str, str]
    second: tuple[str, str]
    same: bool
    where: str


def copy_decisions(
    fixes: Sequence[CopyFix], files: pl.DataFrame
) -> dict[tuple[str, str], tuple[bool, str]]:
    """By pair of MD5s in order: whether they are the same photograph, and the row that says so."""
    finder = PathFinder(
        files if any(not f.first[1] or not f.second[1] for f in fixes) else files[:0]
    )
    verdicts: dict[tuple[str, str], tuple[bool, str]] = {}
    for fix in fixes:
        ends = (
            md5 or finder.find(path, fix.where)[1] or "" for path, md5 in (fix.first, fix.second)
        )
        a, b = sorted(ends)
        same, where = verdicts.setdefault((a, b), (fix.same, fix.where))
        if same != fix.same:
            raise RennetError(
                f"{where} and {fix.where} disagree about two images.", "Delete one of the rows."
            )
    return verdicts


def cuts_for(
    copies: Sequence[tuple[str, str]], verdicts: dict[tuple[str, str], tuple[bool, str]]
) -> set[tuple[str, str]]:
    """The links to cut so that no group holds two images that the user has separated.

    The user's joins are made first, then `copies` in order, so it is the weakest that give way.
    """
    apart = defaultdict(list)
    for (a, b), (same, where) in verdicts.items():
        if not same and a == b:
            raise RennetError(f"{where} separates identical files.", "Delete the row.")
        if not same:
            apart[a].append((b, where))
            apart[b].append((a, where))
    joins = [pair for pair, (same, _) in verdicts.items() if same]
    group_of: dict[str, set[str]] = {}
    cuts = set()
    for number, (a, b) in enumerate([*joins, *copies] if apart else []):
        small, large = sorted((group_of.setdefault(end, {end}) for end in (a, b)), key=len)
        if small is large:
            continue
        if against := [w for one in small for other, w in apart.get(one, []) if other in large]:
            if number < len(joins):
                raise RennetError(
                    f"{min(against)} separates two images that other rows join, among them "
                    f"{verdicts[a, b][1]}.",
                    "Change one of those decisions.",
                )
            cuts.add((a, b))
            continue
        large |= small
        group_of.update(dict.fromkeys(small, large))
    return cuts


def correct_links(
    links: pl.DataFrame, images: pl.DataFrame, verdicts: dict[tuple[str, str], tuple[bool, str]]
) -> pl.DataFrame:
    """A cut link becomes one of a scene: both images stay, and a mistaken cut leaks nothing."""
    if not verdicts:
        return links
    copies = links.filter(kind="copy").sort(-pl.col("agreement"), "a", "b")
    cuts = cuts_for(copies["a", "b"].rows(), verdicts)
    path_of = dict(images.sort("path", descending=True)["md5", "path"].iter_rows())
    rows = [(a, b, "scene", "you separated them") for a, b in cuts]
    rows += [
        (a, b, "copy", "you joined them")
        for (a, b), (same, _) in verdicts.items()
        if same and a != b and a in path_of and b in path_of
    ]
    schema = dict.fromkeys(["a", "b", "kind", "evidence"], pl.String)
    own = pl.DataFrame(rows, schema=schema, orient="row").with_columns(
        **{f"path_{end}": pl.col(end).replace(path_of) for end in "ab"}
    )
    ends = pl.min_horizontal("a", "b").alias("low"), pl.max_horizontal("a", "b").alias("high")
    both = pl.concat([links, own], how="diagonal").with_columns(ends)
    return both.unique(["low", "high"], keep="last").drop("low", "high").sort("a", "b")


def parse_copy_fixes(data: bytes, name: str) -> list[CopyFix]:
    return [
        CopyFix(image_named(row), image_named(row, "other_"), yes_or_no(row, "same"), row.where)
        for row in read_table(data, name, COLUMNS[COPY_FIXES])
        if row["same"]
    ]
