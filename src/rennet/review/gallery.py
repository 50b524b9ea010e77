"""The interface of a gallery: a queue of cards, and the rows that an answer on one writes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from rennet.curation.decisions import Decision


@dataclass(frozen=True)
class PictureRow:
    caption: str
    md5s: list[str]


@dataclass(frozen=True)
class Answer:
    """A decision in words. Its `tone` is `keep`, `drop` or blank, and gives its colour."""

    said: str
    tone: str = ""


@dataclass(frozen=True)
class Item:
    """One card to decide on. It is `decided` if its table has an answer.

    The `id` is built from what the card asks about, so it means the same in every run.
    """

    id: str
    title: str
    note: str
    strips: list[PictureRow]
    decided: Answer | None = None


@dataclass(frozen=True)
class Verdict:
    """The `rows` that an answer writes. With a `warning`, the user must first agree to that.

    `card` is the id of the card that then shows the answer, if that is another one.
    """

    rows: Sequence[Decision]
    answer: Answer
    warning: Item | None = None
    card: str = ""


@dataclass(frozen=True)
class Progress:
    decided: int
    remaining: int


def item_id(*about: str) -> str:
    return json.dumps(about)


class Gallery(Protocol):
    """One queue. It writes the curation file `table`, and each of its `keys` is an answer."""

    table: str
    keys: str

    def items(self, shown: set[str], count: int) -> list[Item]:
        """The next `count` cards, the most useful first, leaving out the ids in `shown`."""

    def cards(self, ids: Sequence[str]) -> list[Item]:
        """Those of these cards that still exist, as they stand now."""

    def progress(self) -> Progress: ...

    def decide(self, item: str, key: str, text: str) -> Verdict:
        """Turn a key press on a card into rows. `text` is the class that was chosen, if any."""

    def check(self, data: bytes) -> object:
        """Raise if the next run could not use the table with these bytes."""
