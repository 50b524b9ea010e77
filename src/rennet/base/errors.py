"""`RennetError`, the one exception that users see, and how it is printed."""

import errno
import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# Control characters, and those that reverse the direction of the text after them.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class RennetError(Exception):
    """Something that the user can put right: `cause` says what is wrong, `fix` what to do."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}\n{self.fix}".rstrip()


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Show a `RennetError` or an `OSError` as a message with exit status 2, not a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except (RennetError, OSError) as error:
        fix = ""
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            fix = "\nMake room on the disk, then run again. Nothing is lost."
        lines = map(printable, f"{error}{fix}".split("\n"))
        print("error:", "\n       ".join(lines), file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def printable(line: str) -> str:
    r"""Escape the control characters in a line, so that a user's name can't drive the terminal.

    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], line)


def some(names: Iterable[object], most: int = 5) -> str:
    """Quote the first few names for a message.

    >>> some("abc", most=2)
    "'a', 'b' and 1 more"
    """
    listed = [repr(name) for name in names]
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def first_line(error: BaseException) -> str:
    """The first line of an exception's message, or its class's name if it has none."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
