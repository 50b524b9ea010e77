"""What every gallery shows and does, and the images that may be shown at all."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from rennet.curation.decisions import Decision
from rennet.project.csv_outputs import read_output
from rennet.project.paths import AUDIT_TABLES, GROUPS, LEDGER, Project


@dataclass(frozen=True)
class Action:
    """A `key` on the keyboard, and what it `says`. If it `asks`, the user types a name too."""

    key: str
    says: str
    asks: str = ""


@dataclass(frozen=True)
class Strip:
    caption: str
    md5s: list[str]


@dataclass(frozen=True)
class Item:
    """One thing to decide. `decided` describes a decision that already stands.

    The `id` is made of what the card asks about, so it means the same in every run.
    """

    id: str
    title: str
    note: str
    strips: list[Strip]
    decided: str = ""


def item_id(*about: str) -> str:
    return json.dumps(about)


class Gallery(Protocol):
    """`table` is the curation file that it writes. `names` are offered where an action asks."""

    title: str
    question: str
    when_empty: str
    table: str
    actions: Sequence[Action]
    names: list[str]

    def items(self, shown: set[str], count: int) -> list[Item]:
        """The next ones that are most worth deciding."""

    def decide(self, item: str, key: str, text: str) -> tuple[list[Decision], str]:
        """The rows to write, and the decision in words."""

    def check(self, data: bytes) -> object:
        """Raise if the next run could not use the table with these bytes."""


def reviewable(project: Project) -> pl.DataFrame:
    """The ledger's images, less every scene that gives away a test image.

    That is the test set's own scenes, those that overlap one, and those that the audit found.
    """
    images = project.read(LEDGER).drop_nulls("scene")
    tested = images.filter((pl.col("fate") == "test").any().over("scene"))
    parts = (
        project.read(GROUPS).join(tested, on="path", how="semi")["overlaps"].explode().drop_nulls()
    )
    leaks = read_output(project / AUDIT_TABLES / "leaks.csv", ["train_path", "fate"])
    telling = (
        (pl.col("fate") == "test")
        | pl.col("group").is_in(parts.implode())
        | pl.col("path").is_in(leaks.filter(fate="test")["train_path"].implode())
    )
    return images.filter(~telling.any().over("scene"))


def examples(images: pl.DataFrame, by: str, count: int) -> dict[str, list[str]]:
    """A few training images for each value of the column `by`, each of another scene."""
    distinct = images.filter(fate="train").sort("md5").unique([by, "scene"], keep="first")
    return dict(distinct.group_by(by).agg(pl.col("md5").sort().head(count)).iter_rows())
