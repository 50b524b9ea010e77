"""Progress bars and notes. All of it goes to standard error."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich import progress as bars
from rich.console import Console

from rennet.base.errors import printable

T = TypeVar("T")

SECONDS_BETWEEN_LOG_LINES = 15


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


def track(items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    """Yield `items` under a bar on a terminal, or with an occasional line in a log."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield from _logged(items, total, doing)
        return
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        disable=total == 0,
    ) as bar:
        yield from bar.track(items, total=total, description=doing)


def _logged(items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    last = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if time.monotonic() - last >= SECONDS_BETWEEN_LOG_LINES:
            note(f"{doing}: {done:,} of {total:,}")
            last = time.monotonic()
