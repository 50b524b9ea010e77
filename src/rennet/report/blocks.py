"""The blocks that a section of the report is made of: text, tables, charts and picture strips.

A block that shows only some of its rows or pictures says so.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from rennet.base.wording import points
from rennet.project.fates import KEPT

MOST_ROWS, PICTURES = 30, 8
# Columns of Rennet's tables that hold gains, and those that hold shares. Both are fractions.
GAINS = ("gain", "definitional", "residual", "low", "high", "mean", "sd", "seed_low", "seed_high")
SHARES = (
    *("top1", "top5", "raw", "argmax_mapped", "rescored", "retrained", "macro_recall", "share"),
    *("rarest", "middle", "commonest", "probe", "neighbour", "confused", "val_top1"),
)


@dataclass(frozen=True)
class Text:
    text: str
    kind: str = "text"


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    note: str
    kind: str = "table"


@dataclass(frozen=True)
class Tile:
    """A picture by its MD5, or a blank for a file that is not one. `more` is its tooltip."""

    md5: str | None
    caption: str
    more: str = ""


@dataclass(frozen=True)
class Strip:
    """A titled row of pictures. `share`, from 0 to 1, is drawn as a bar above them."""

    title: str
    tiles: list[Tile]
    note: str = ""
    share: float | None = None
    kind: str = "strip"


@dataclass(frozen=True)
class Chart:
    title: str
    svg: bytes
    kind: str = "chart"


Block = Text | Table | Strip | Chart


def sampled(shown: int, total: int, which: str) -> str:
    """A note that says how many items are shown and `which`, or nothing if all are.

    >>> sampled(8, 1200, "chosen at random"), sampled(3, 3, "chosen at random")
    ('Showing 8 of 1,200, chosen at random.', '')
    """
    return f"Showing {shown:,} of {total:,}, {which}." if shown < total else ""


def table(title: str, rows: pl.DataFrame, source: str = "", most: int = MOST_ROWS) -> list[Block]:
    """A table of the first `most` rows, or no block if there are none. `source` has them all."""
    rows = rows.select(column for column in rows if column.null_count() < len(rows))
    cells = [[_cell(*item) for item in row.items()] for row in rows.head(most).to_dicts()]
    note = sampled(len(cells), len(rows), f"from the top. All are listed in {source}")
    columns = [name.replace("_", " ") for name in rows.columns]
    numeric = [dtype.is_numeric() for dtype in rows.dtypes]
    return [Table(title, columns, numeric, cells, note)] if cells else []


def tiles(images: pl.DataFrame, caption: str | pl.Expr = "label") -> list[Tile]:
    return [Tile(*row) for row in images.select("md5", caption=caption, more="path").iter_rows()]


def random_strip(
    title: str, images: pl.DataFrame, count: int, caption: str | pl.Expr = "label"
) -> Strip:
    """A strip of a random sample of `images`. It sorts by MD5, so every run shows the same."""
    shown = images.sort("md5", "path", nulls_last=True).head(count)
    return Strip(title, tiles(shown, caption), sampled(len(shown), len(images), "chosen at random"))


def strips_of(
    files: pl.DataFrame, unit: str, title: pl.Expr, most: int, caption: pl.Expr
) -> Iterator[Block]:
    """A strip for each of the `most` largest groups or scenes, as the column `unit` says."""
    units = (
        files.group_by(unit)
        .agg(size=pl.len(), title=title)
        .sort("size", unit, descending=[True, False])
    )
    if note := sampled(min(most, len(units)), len(units), "the largest first"):
        yield Text(note, "note")
    for name, _, heading in units.head(most).iter_rows():
        members = files.filter(pl.col(unit) == name).sort(~KEPT, "path")
        shown = members.head(PICTURES)
        yield Strip(
            heading, tiles(shown, caption), sampled(len(shown), len(members), "kept ones first")
        )


def _cell(column: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
    if column.endswith("sd"):
        return f"{100 * value:.1f}"
    if column.startswith(GAINS) or column.endswith("_gain"):
        return points(value)
    return f"{value:.1%}" if column.startswith(SHARES) else f"{value:.3g}"
