"""Make a block of text cells from one of Rennet's tables. Numbers are rounded here, and once."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from rennet.base.wording import points
from rennet.report.page.blocks import Block, Table, sampled

MOST_ROWS = 30
# Columns of Rennet's tables that hold gains, and those that hold shares. Both are fractions.
GAINS = ("gain", "definitional", "residual", "low", "high", "mean", "sd", "seed_low", "seed_high")
SHARES = (
    *("top1", "top5", "raw", "argmax_mapped", "rescored", "retrained", "macro_recall", "share"),
    *("rarest", "middle", "commonest", "probe", "neighbour", "confused", "val_top1", "precision"),
)
HEADINGS = {"top1": "top-1", "top5": "top-5", "auroc": "AUROC"}
# A cell that the caller has formatted: figures, or an interval.
FIGURES = re.compile(r"(exact|[-+\d.,%\[\] ]|to)*")


def table(
    title: str,
    rows: pl.DataFrame,
    source: str = "",
    *,
    note: str = "",
    headings: Mapping[str, str] | None = None,
    bars: str | None = None,
    most: int = MOST_ROWS,
) -> list[Block]:
    """A table of the first `most` rows, or no block if there are none.

    `source` lists them all. Without one, every row is shown. Empty columns are left out, and
    `X_low` and `X_high` become one column. `bars` names a share to draw, with those two ends.
    """
    rows = rows.select(column for column in rows if column.null_count() < len(rows))
    if rows.is_empty():
        return []
    shown = rows.head(most) if source else rows
    cells = {name: [_cell(name, value) for value in shown[name]] for name in shown.columns}
    names = {name: name.replace("_", " ") for name in cells} | HEADINGS
    for low in [name for name in cells if name.rpartition("_")[2] == "low"]:
        ends = zip(cells[low], cells.pop(low.removesuffix("low") + "high"), strict=True)
        cells[low], names[low] = [a and f"{a} to {b}" for a, b in ends], "95% interval"
    names |= headings or {}
    numeric = [
        rows[name].dtype.is_numeric() or all(map(FIGURES.fullmatch, column))
        for name, column in cells.items()
    ]
    note = f"{note} {sampled('The first', len(shown), len(rows), source)}".strip()
    drawn = shown.select(bars, f"{bars}_low", f"{bars}_high").rows() if bars else []
    by_row = list(map(list, zip(*cells.values(), strict=True)))
    return [Table(title, [names[name] for name in cells], numeric, by_row, note, drawn)]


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
