"""Make blocks of pictures from tables of files, which have an `md5` and a `path`.

Each of `lines` is a column or an expression that gives a line of the caption, or null for none.
"""

from collections.abc import Sequence

import polars as pl

from rennet.report.page.blocks import Sets, Strip, Tile, sampled

# One row of pictures on a wide screen.
ROW = 8
ENDS = ("path", "other")
# The label, unless the path shows it.
LABEL = pl.when(~pl.col("path").str.contains(pl.col("label") + "/", literal=True)).then("label")
SIZE = pl.format("{} × {}", "width", "height")
Line = str | pl.Expr


def tiles(files: pl.DataFrame, *lines: Line) -> list[Tile]:
    rows = files.select("md5", "path", **{f"line {i}": line for i, line in enumerate(lines)})
    return [Tile(md5, path, list(filter(None, texts))) for md5, path, *texts in rows.iter_rows()]


def percent(score: str) -> pl.Expr:
    return pl.format("{}%", (100 * pl.col(score)).round().cast(pl.Int64))


def shuffled(files: pl.DataFrame) -> pl.DataFrame:
    """Sort by MD5, which is a random order that is the same in every run."""
    return files.sort("md5", "path", nulls_last=True)


def outside_test(files: pl.DataFrame) -> pl.DataFrame:
    """Leave out a project's test images, whose labels the user may yet check without a hint."""
    return files.filter(pl.col("fate") != "test") if "fate" in files else files


def random_strip(
    title: str, files: pl.DataFrame, source: str, *lines: Line, most: int = ROW
) -> Strip:
    return _strip(title, "A random", shuffled(files), source, lines, most)


def ranked_strip(
    title: str, files: pl.DataFrame, source: str, *lines: Line, most: int = 2 * ROW
) -> Strip:
    """A strip of the first of `files`, which are in order already."""
    return _strip(title, "The first", files, source, lines, most)


def _strip(
    title: str, which: str, files: pl.DataFrame, source: str, lines: Sequence[Line], most: int
) -> Strip:
    visible = outside_test(files)
    shown = visible.head(most)
    note = sampled(which, len(shown), len(files), source) if len(shown) else ""
    if len(visible) < len(files):
        note = f"{note} Test images are not shown.".lstrip()
    return Strip(title, tiles(shown, *lines), note)


def largest_sets(
    title: str, members: pl.DataFrame, heading: pl.Expr, source: str, *lines: Line, most: int = ROW
) -> Sets:
    """A box for each of the `most` largest values of the column `set`.

    `heading` aggregates a set's rows into its title. The members where `keep` is true come first.
    """
    sizes = members.group_by("set").agg(size=pl.len(), heading=heading)
    largest = sizes.sort("size", "set", descending=[True, False]).head(most)
    members = members.join(largest, on="set", how="semi").sort(~pl.col("keep"), "path")
    strips = []
    for name, size, text in largest.iter_rows():
        shown = members.filter(set=name).head(ROW)
        note = sampled("The first", len(shown), size, source)
        strips.append(Strip(text, tiles(shown, *lines), note))
    return Sets(title, strips, sampled("The largest", len(largest), len(sizes), source))


def paired(
    title: str, pairs: pl.DataFrame, files: pl.DataFrame, source: str, *lines: Line, most: int = ROW
) -> Sets:
    """A box for each of the first `pairs`, which name two of `files` in `path` and `other`.

    They may also have a `heading` and a `note`.
    """
    shown = pairs.head(most)
    named = files.filter(pl.col("path").is_in([*shown["path"], *shown["other"]]))
    tile_of = {tile.path: tile for tile in tiles(named, *lines)}
    strips = [
        Strip(row.get("heading", ""), [tile_of[row[end]] for end in ENDS], row.get("note", ""))
        for row in shown.iter_rows(named=True)
    ]
    return Sets(title, strips, sampled("The first", len(shown), len(pairs), source))
