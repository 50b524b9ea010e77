"""The interface of a gallery, and the rule for which images may be shown."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from rennet.curation.decisions import Decision


@dataclass(frozen=True)
class Action:
    """A `key` on the keyboard, and the text that its button `says`.

    If `asks` is set, the page shows it as a prompt, and the user types a name.
    """

    key: str
    says: str
    asks: str = ""


@dataclass(frozen=True)
class PictureRow:
    caption: str
    md5s: list[str]


@dataclass(frozen=True)
class Item:
    """One card to decide on. `decided` describes the decision, if one was already made.

    The `id` is built from what the card asks about, so it means the same in every run.
    """

    id: str
    title: str
    note: str
    strips: list[PictureRow]
    decided: str = ""


def item_id(*about: str) -> str:
    return json.dumps(about)


class Gallery(Protocol):
    """One tab of the page.

    `table` is the curation file that it writes. `names` are the suggestions for an action that asks
    for a name.
    """

    title: str
    question: str
    when_empty: str
    table: str
    actions: Sequence[Action]
    names: list[str]

    def items(self, shown: set[str], count: int) -> list[Item]:
        """The next `count` cards, the most useful first, leaving out the ids in `shown`."""

    def decide(self, item: str, key: str, text: str) -> tuple[list[Decision], str]:
        """Turn a key press on a card into the rows to write, and the decision in words."""

    def check(self, data: bytes) -> object:
        """Raise if the next run could not use the table with these bytes."""


def examples(images: pl.DataFrame, by: str, count: int) -> dict[str, list[str]]:
    """Up to `count` training MD5s for each value of the column `by`, all of different scenes."""
    distinct = images.filter(fate="train").sort("md5").unique([by, "scene"], keep="first")
    return dict(distinct.group_by(by).agg(pl.col("md5").sort().head(count)).iter_rows())
