"""Browsing, searching and deciding on many images at once."""

from collections.abc import Callable
from typing import Any

from rennet.review.run import Run
from rennet.review.session import Session


def calls(session: Session) -> list[Callable[..., Any]]:
    return []


def warm(run: Run) -> None:
    """Load what the first grid needs."""
