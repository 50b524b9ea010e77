"""The blocks that a section of a page is made of. `kind` selects each one's part of the template.

A block that shows only some of its rows or pictures says so, and says where they all are.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Text:
    """A paragraph. `kind` may also be note or code."""

    text: str
    kind: str = "text"


@dataclass(frozen=True)
class Banner:
    """A verdict. Its `tone` is good, warn, bad or plain."""

    title: str
    text: str
    tone: str = "plain"
    kind: str = "banner"


@dataclass(frozen=True)
class Figure:
    """A number in large type."""

    value: str
    text: str
    kind: str = "figure"


@dataclass(frozen=True)
class Item:
    """An entry of a list. Its `title` links to the `section` of that name, if there is one."""

    text: str
    title: str = ""
    section: str = ""


@dataclass(frozen=True)
class Items:
    entries: list[Item]
    numbered: bool = False
    kind: str = "items"


@dataclass(frozen=True)
class Panels:
    """Boxes side by side, by their titles."""

    panels: dict[str, list["Block"]]
    kind: str = "panels"


@dataclass(frozen=True)
class Table:
    """Cells of text. Each row may have a share and its interval in `bars`, to draw beside it."""

    title: str
    columns: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    note: str = ""
    bars: list[tuple[float, float, float]] = field(default_factory=list)
    kind: str = "table"


@dataclass(frozen=True)
class Tile:
    """A file's picture by its MD5, or a blank if it has none, over its `lines` and its `path`."""

    md5: str | None
    path: str
    lines: list[str]


@dataclass(frozen=True)
class Strip:
    """A titled row of pictures. `share`, from 0 to 1, is drawn as a bar above them."""

    title: str
    tiles: list[Tile]
    note: str = ""
    share: float | None = None
    kind: str = "strip"


@dataclass(frozen=True)
class Sets:
    """Small strips, each in a box, such as a dropped copy beside the one that was kept."""

    title: str
    sets: list[Strip]
    note: str = ""
    share: float | None = None
    kind: str = "sets"


@dataclass(frozen=True)
class Axis:
    """`ticks` pairs each tick's position with its label."""

    title: str
    ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class Series:
    """The `points` of a line or the tops of bars, and the outline of a `band` around them."""

    name: str
    points: list[tuple[float, float]]
    band: list[tuple[float, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Chart:
    """Lines, or bars if they have a `bar_width`. `marks` are named vertical lines."""

    title: str
    x: Axis
    y: Axis
    series: list[Series]
    note: str = ""
    bar_width: float | None = None
    marks: dict[str, float] = field(default_factory=dict)
    kind: str = "chart"


Block = Text | Banner | Figure | Items | Panels | Table | Strip | Sets | Chart


def sampled(which: str, shown: int, total: int, source: str) -> str:
    """A note that says `which` items are shown and where the rest are, or nothing if all are.

    >>> sampled("A random", 8, 1200, "a.csv"), sampled("A random", 3, 3, "a.csv")
    ('A random 8 of 1,200. All are listed in a.csv.', '')
    """
    return f"{which} {shown:,} of {total:,}. All are listed in {source}." if shown < total else ""
