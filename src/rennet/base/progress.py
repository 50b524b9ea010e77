"""Progress bars and notes. All of it goes to standard error."""

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from rennet.base.errors import printable

T = TypeVar("T")

# Work shows its progress once it has taken this long, or as long as `RENNET_PROGRESS_AFTER` says.
SECONDS_OF_SILENCE = 2.0
SECONDS_BETWEEN_LOG_LINES = 15
SECONDS_BETWEEN_TICKS = 0.25
ERASE_LINE = "\r\x1b[K"


class _Screen:
    """What standard error shows. A status is a terminal's last line, which is drawn over."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.doing: list[str] = []  # The open `working` blocks, the innermost last.
        self.bars = 0
        self.has_status = False
        self.noted_at = 0.0

    def show_status(self, text: str) -> None:
        """Replace the status. An empty `text` erases it."""
        with self.lock:
            if text or self.has_status:
                print(ERASE_LINE, text, sep="", end="\r", file=sys.stderr, flush=True)
            self.has_status = bool(text)


_SCREEN = _Screen()


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    with _SCREEN.lock:
        _SCREEN.show_status("")
        print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)
        _SCREEN.noted_at = time.monotonic()


def track(items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    """Yield `items` under a bar on a terminal, or with an occasional line in a log."""
    return (_under_bar if _on_terminal() else _logged)(items, total, doing)


@contextmanager
def working(doing: str) -> Iterator[None]:
    """Show `doing` and the seconds so far during slow work that has no steps to count.

    It is also a decorator. Blocks may nest, and nothing is shown while `track` shows more.
    """
    ended = threading.Event()
    with _SCREEN.lock:
        if not _SCREEN.doing:
            threading.Thread(target=_tick, args=[ended, time.monotonic()], daemon=True).start()
        _SCREEN.doing.append(doing)
    try:
        yield
    finally:
        with _SCREEN.lock:
            ended.set()
            _SCREEN.doing.remove(doing)
            _SCREEN.show_status("")


def _tick(ended: threading.Event, began: float) -> None:
    pause = _silence()
    while not ended.wait(SECONDS_BETWEEN_TICKS):
        now = time.monotonic()
        with _SCREEN.lock, suppress(OSError, ValueError):  # Standard error may have been closed.
            if ended.is_set() or _SCREEN.bars or now - began < _silence():
                continue
            text = f"{printable(_SCREEN.doing[-1])}: {now - began:.0f} s so far"
            if _on_terminal():
                _SCREEN.show_status(text)
            elif now - _SCREEN.noted_at >= pause:
                note(text)
                pause = SECONDS_BETWEEN_LOG_LINES + 1  # So a line from `track` comes first.


def _silence() -> float:
    try:
        return float(os.environ.get("RENNET_PROGRESS_AFTER", SECONDS_OF_SILENCE))
    except ValueError:
        return SECONDS_OF_SILENCE


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def _under_bar(items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    from rich import progress as bars
    from rich.console import Console

    with _SCREEN.lock:
        _SCREEN.show_status("")
        _SCREEN.bars += 1
    try:
        with bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(elapsed_when_finished=True),
            console=Console(stderr=True),
            disable=total == 0,
        ) as bar:
            yield from bar.track(items, total=total, description=doing)
    finally:
        with _SCREEN.lock:
            _SCREEN.bars -= 1


def _logged(items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    due = time.monotonic() + min(_silence(), SECONDS_BETWEEN_LOG_LINES)
    for done, item in enumerate(items, start=1):
        yield item
        if time.monotonic() >= due:
            note(f"{doing}: {done:,} of {total:,}")
            due = time.monotonic() + SECONDS_BETWEEN_LOG_LINES
