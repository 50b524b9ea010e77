"""Draw the report's charts as SVG. Text stays text, so the browser can show any alphabet."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rennet.report.page.blocks import Block, Chart

STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "rennet",
    "text.parse_math": False,
    "savefig.transparent": True,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
}
MOST_LINES = 10


def lines(
    title: str, rows: pl.DataFrame, x: str, y: str, by: str | None = None, note: str = ""
) -> list[Block]:
    """A line for each value of `by`, in a band from `low` to `high` if `rows` has those.

    The columns' names label the axes.
    """
    made: list[Block] = []
    if rows.is_empty():
        return made
    parts = rows.partition_by(by) if by else [rows]
    if len(parts) > MOST_LINES:
        title += f" (the first {MOST_LINES} of {len(parts)})"
    with _chart(title, note, made, 2.8 + 0.12 * min(len(parts), MOST_LINES)) as axes:
        for part in parts[:MOST_LINES]:
            marker = "." if len(part) <= 40 else ""
            [line] = axes.plot(part[x], part[y], marker=marker, label=part[by][0] if by else None)
            if "low" in part.columns:
                band = part[x], part["low"], part["high"]
                axes.fill_between(*band, color=line.get_color(), alpha=0.12, linewidth=0)
        _finish(axes, rows, x, y, bool(by))
    return made


def histogram(
    title: str,
    rows: pl.DataFrame,
    x: str,
    y: str,
    marks: dict[str, float],
    by: str | None = None,
    note: str = "",
) -> list[Block]:
    """Draw counts `y` at the bin centres `x`. Each of `marks` is a named vertical line."""
    made: list[Block] = []
    with _chart(title, note, made, 3.0) as axes:
        for part in rows.partition_by(by) if by else [rows]:
            width = np.diff(np.unique(rows[x])).min(initial=np.ptp(rows[x].to_numpy()) / 10 or 0.1)
            axes.bar(part[x], part[y], width, alpha=0.7, label=part[by][0] if by else None)
        for name, place in marks.items():
            axes.axvline(place, color="black", linestyle="--", label=name)
        _finish(axes, rows, x, y, True)
    return made


def _finish(axes: Axes, rows: pl.DataFrame, x: str, y: str, legend: bool) -> None:
    axes.set(xlabel=x, ylabel=y)
    for axis, column in ((axes.xaxis, x), (axes.yaxis, y)):
        if rows[column].dtype.is_integer():
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    if rows[y].dtype.is_integer():
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    if legend:
        longest = max(map(len, axes.get_legend_handles_labels()[1]))
        axes.figure.legend(loc="outside upper center", ncols=1 if longest > 28 else 2)


@contextmanager
def _chart(title: str, note: str, made: list[Block], height: float) -> Iterator[Axes]:
    """Yield the axes to draw on, and then append the finished chart to `made`."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws them, in its own fonts.
        figure, buffer = Figure((5.0, height), layout="constrained"), io.BytesIO()
        yield figure.add_subplot()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    made.append(Chart(title, buffer.getvalue(), note))
