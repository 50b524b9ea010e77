"""The options that say how an archive is labelled, which `init` and `check` share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Labels and groups")


Merges = Annotated[
    Path | None, typer.Option("--map", help="Your own merges: a CSV of raw and canonical.")
]
Labels = Annotated[
    str | None, option("FILE", "A table of labels: CSV, TSV, JSON Lines, Parquet or xlsx.")
]
PathColumn = Annotated[str | None, option("NAME", "Its column of paths or ids.")]
LabelColumn = Annotated[str | None, option("NAME", "Its column of labels.")]
SplitColumn = Annotated[str | None, option("NAME", "Its column of train/val/test.")]
GroupColumn = Annotated[
    str | None, option("NAME", "Its column of groups. Each group stays in one split.")
]
GroupPattern = Annotated[
    str | None, option("REGEX", r"Groups from the path, such as 'patient(\d+)'.")
]
ClassNames = Annotated[
    str | None, option("NAMES", "Names of the labels 0, 1, ...: a file, or cat,dog.")
]
LeaveOut = Annotated[
    list[str] | None, option("LABEL", "A label to drop, such as 'Not sure'. Repeatable.")
]
