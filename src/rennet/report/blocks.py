"""What a section of the report is made of. Each block that shows a sample says so."""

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
    """A picture by its MD5, or a file that has none. `more` shows when it is pointed at."""

    md5: str | None
    caption: str
    more: str = ""


@dataclass(frozen=True)
class Strip:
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
    """
    >>> sampled(8, 1200, "by lot"), sampled(3, 3, "by lot")
    ('Showing 8 of 1,200: by lot.', '')
    """
    return f"Showing {shown:,} of {total:,}: {which}." if shown < total else ""


def table(title: str, rows: pl.DataFrame, source: str = "", most: int = MOST_ROWS) -> list[Block]:
    """No block if there are no rows. `source` is the file that holds them all."""
    rows = rows.select(column for column in rows if column.null_count() < len(rows))
    cells = [[_cell(*item) for item in row.items()] for row in rows.head(most).to_dicts()]
    note = sampled(len(cells), len(rows), f"the first. All are in {source}")
    columns = [name.replace("_", " ") for name in rows.columns]
    numeric = [dtype.is_numeric() for dtype in rows.dtypes]
    return [Table(title, columns, numeric, cells, note)] if cells else []


def tiles(images: pl.DataFrame, caption: str | pl.Expr = "label") -> list[Tile]:
    return [Tile(*row) for row in images.select("md5", caption=caption, more="path").iter_rows()]


def by_lot(title: str, images: pl.DataFrame, count: int, caption: str | pl.Expr = "label") -> Strip:
    """An MD5 is as good as a random number, and gives the same sample every time."""
    some = images.sort("md5", "path", nulls_last=True).head(count)
    return Strip(title, tiles(some, caption), sampled(len(some), len(images), "by lot"))


def strips_of(
    files: pl.DataFrame, unit: str, title: pl.Expr, most: int, caption: pl.Expr
) -> Iterator[Block]:
    """A strip for each of the largest values of `unit`."""
    units = (
        files.group_by(unit)
        .agg(size=pl.len(), title=title)
        .sort("size", unit, descending=[True, False])
    )
    if note := sampled(min(most, len(units)), len(units), "the largest"):
        yield Text(note, "note")
    for name, _, heading in units.head(most).iter_rows():
        own = files.filter(pl.col(unit) == name).sort(~KEPT, "path")
        shown = own.head(PICTURES)
        yield Strip(
            heading, tiles(shown, caption), sampled(len(shown), len(own), "kept ones first")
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
