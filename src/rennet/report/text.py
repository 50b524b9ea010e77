"""Print plain tables in a terminal. The user's names are never read as Rich's markup."""

from functools import partial
from typing import TextIO

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table

from rennet.base.errors import printable

FILE_WIDTH = 100
# A line of hyphens under the header, which every terminal can show.
HEADER_RULE = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)


def plain_console(file: TextIO | None = None) -> Console:
    """A console for standard output, or for `file`, with a fixed width and no colour."""
    plain = partial(Console, markup=False, highlight=False, emoji=False)
    if file is None:
        return plain()
    return plain(file=file, width=FILE_WIDTH, force_terminal=False, legacy_windows=False)


def plain_table(first: str, *numbers: str) -> Table:
    table = Table(box=HEADER_RULE, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for header in numbers:
        table.add_column(header, justify="right", no_wrap=True)
    return table


def print_predictions(predictions: pl.DataFrame) -> None:
    table = plain_table("image")
    table.add_column("label", overflow="fold")
    table.add_column("probability", justify="right")
    table.add_column("")
    for path, rank, label, probability, problem, unknown in predictions.iter_rows():
        table.add_row(
            printable(path) if rank in (None, 1) else "",
            printable(problem or label),
            "" if problem else f"{probability:.1%}",
            "unknown" if unknown and rank == 1 else "",
        )
    console = plain_console()
    console.print(table)
    if predictions["unknown"].any():
        console.print("unknown: the image is like none of the classes, so don't trust its label.")
