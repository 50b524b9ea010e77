"""Tables for a terminal, in which the user's names are never taken for markup."""

from rich import box
from rich.console import Console
from rich.table import Table


def plain_console(record: bool = False) -> Console:
    return Console(markup=False, highlight=False, emoji=False, record=record)


def plain_table(first: str, *numbers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for header in numbers:
        table.add_column(header, justify="right", no_wrap=True)
    return table
