"""Lay out line charts and histograms, which the template draws as inline SVG.

Positions are percentages of the plot, from its left and its top. So a chart fits any width while
its text keeps its size, and it takes the page's colours. A plotting library's SVG does neither.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.report.page.blocks import Axis, Block, Chart, Series

# The style sheet has this many colours.
MOST_SERIES = 10
MOST_TICKS = 6


@dataclass(frozen=True)
class _Scale:
    """An axis from `low` to `high`, which are multiples of the `step` between its ticks."""

    low: float
    high: float
    step: float
    downwards: bool

    @staticmethod
    def around(values: list[float], downwards: bool = False) -> "_Scale":
        """The scale with the finest step of 1, 2 or 5 times a power of ten that holds `values`.

        >>> _Scale.around([24.3, 55.5])
        _Scale(low=20.0, high=60.0, step=10.0, downwards=False)
        """
        least, most = min(values), max(values)
        rough = (most - least or 1) / MOST_TICKS
        if all(isinstance(value, int) for value in values):
            rough = max(rough, 1)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * times for times in (1, 2, 5, 10) if power * times >= rough)
        low, high = math.floor(round(least / step, 9)), math.ceil(round(most / step, 9))
        return _Scale(low * step, max(high, low + 1) * step, step, downwards)

    def place(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(100 * (1 - share if self.downwards else share), 2)

    def axis(self, title: str) -> Axis:
        ticks = np.arange(self.low, self.high + self.step / 2, self.step).tolist()
        return Axis(title, [(self.place(tick), f"{round(tick, 9):z,.9g}") for tick in ticks])


def lines(
    title: str, rows: pl.DataFrame, x: str, y: str, by: str | None = None, note: str = ""
) -> list[Block]:
    """A line for each value of `by`, in a band from `low` to `high` if `rows` has those.

    The columns' names label the axes.
    """
    if (rows := rows.drop_nulls(y)).is_empty():
        return []
    parts = rows.partition_by(by) if by else [rows]
    if len(parts) > MOST_SERIES:
        title += f" (the first {MOST_SERIES} of {len(parts)})"
    heights = [name for name in (y, "low", "high") if name in rows.columns]
    across = _Scale.around(rows[x].to_list())
    up = _Scale.around([value for name in heights for value in rows[name]], downwards=True)
    series = []
    for part in parts[:MOST_SERIES]:
        points, *ends = (_points(part[x, name], across, up) for name in heights)
        band = ends[0] + ends[1][::-1] if ends else []
        series.append(Series(part[by][0] if by else "", points, band))
    return [Chart(title, across.axis(x), up.axis(y), series, note)]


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
    centres = np.unique(rows[x])
    width = float(np.diff(centres).min(initial=np.ptp(centres) / 10 or 0.1))
    across = _Scale.around([centres[0] - width / 2, centres[-1] + width / 2, *marks.values()])
    up = _Scale.around([0, *rows[y]], downwards=True)
    series = [
        Series(part[by][0] if by else "", _points(part[x, y], across, up))
        for part in (rows.partition_by(by) if by else [rows])
    ]
    placed = {name: across.place(value) for name, value in marks.items()}
    bar = across.place(across.low + width)
    return [Chart(title, across.axis(x), up.axis(y), series, note, bar, placed)]


def _points(rows: pl.DataFrame, across: _Scale, up: _Scale) -> list[tuple[float, float]]:
    return [(across.place(x), up.place(y)) for x, y in rows.iter_rows()]
