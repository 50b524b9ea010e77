"""The gallery in which the user accepts or overrules the classifiers' doubts about labels."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from rennet.encoders.feature_table import features_of
from rennet.filtering.filter_labels import labels_by_md5, parse_filter_labels
from rennet.merges.tables import read_merge_map
from rennet.project.paths import (
    CLEANSE,
    FEATURES,
    FILTER_LABELS,
    LABEL_FIXES,
    MERGE_MAP,
    VAL_DOUBTS,
)
from rennet.review.examples import any_examples, trusted_examples
from rennet.review.gallery import Answer, Item, PictureRow, Progress, Verdict, item_id
from rennet.review.live_table import LiveTable
from rennet.review.moves import Fixes, class_named, move, saved_fixes
from rennet.review.run import Run

Doubt = dict[str, Any]

EXAMPLES = 4
RIGHT, DROP = Answer("Label is right", "keep"), Answer("Drop", "drop")


class LabelGallery:
    table, keys = LABEL_FIXES, "ynme"

    def __init__(self, run: Run) -> None:
        self.run, self.fixes = run, run.once(saved_fixes)
        merges = read_merge_map(run.project / MERGE_MAP).filter(pl.col("raw").is_in(run.classes))
        self.members = dict(merges.group_by("canonical").agg(pl.col("raw").sort()).iter_rows())
        self.doubted = {
            item_id(row["md5"], row["label"], row["preferred"]): row for row in _doubts(run)
        }
        self.unwanted = LiveTable(run.project, FILTER_LABELS, self._unwanted_md5s)

    def _unwanted_md5s(self, data: bytes) -> set[str]:
        answers = labels_by_md5(parse_filter_labels(data, FILTER_LABELS), self.run.ledger)
        return {md5 for md5, keep in answers.items() if not keep}

    def _waiting(self, fixes: Fixes) -> Iterator[str]:
        """The cards with no fix, apart from images that were dropped in another view."""
        unwanted = self.unwanted.now()
        for item, row in self.doubted.items():
            if row["md5"] not in unwanted and not fixes.of(row["md5"], row["label"]):
                yield item

    @cached_property
    def features(self) -> pl.DataFrame:
        return self.run.project.read(FEATURES)

    def items(self, shown: set[str], count: int) -> list[Item]:
        waiting = (item for item in self._waiting(self.fixes.now()) if item not in shown)
        return self.cards(list(islice(waiting, count)))

    def cards(self, ids: Sequence[str]) -> list[Item]:
        fixes = self.fixes.now()
        return [self._item(item, fixes) for item in ids if item in self.doubted]

    def progress(self) -> Progress:
        """Every saved fix counts as decided, since the next run no longer doubts its image."""
        fixes = self.fixes.now()
        return Progress(len(fixes.md5s), len(list(self._waiting(fixes))))

    def _item(self, item: str, fixes: Fixes) -> Item:
        row = self.doubted[item]
        label, other = row["label"], self._suggestion(row)
        strips = [PictureRow("", [row["md5"]]), self._examples("Label", label, row, fixes)]
        if other != label:
            strips.append(self._examples("Suggestion", other, row, fixes))
        cleansed = "" if row["keep"] else " · cleansing removes it"
        in_val = " · in val, which is never cleansed" if row.get("in_val") else ""
        note = f"{row['path']} · doubt {row['doubt']:.0%}{cleansed}{in_val}"
        fix = fixes.of(row["md5"], label)
        decided = self._verdict(row, fixes.label_after(row["md5"], label)).answer if fix else None
        title = f"{label}?" if other == label else f"{label}, or {other}?"
        return Item(item, title, note, strips, decided)

    def _examples(self, role: str, name: str, row: Doubt, fixes: Fixes) -> PictureRow:
        md5s = [
            md5
            for md5 in self.run.once(trusted_examples).get(name, [])
            if md5 != row["md5"] and fixes.label_after(md5, name) == name
        ]
        lacking = "" if md5s else " · none of its images is trusted"
        return PictureRow(f"{role}: {name}{lacking}", md5s[:EXAMPLES])

    def _suggestion(self, row: Doubt) -> str:
        """Of the raw labels in the classifiers' preferred class, the one most like this image."""
        members: list[str] = self.members.get(row["preferred"], [row["label"]])
        if len(members) == 1:
            return members[0]
        examples = self.run.once(any_examples)
        members = [name for name in members if name in examples] or [row["label"]]
        md5s = [row["md5"], *(md5 for name in members for md5 in examples[name])]
        features, *others = features_of(self.features, pl.Series(md5s)).astype(np.float32)
        ends = np.cumsum([len(examples[name]) for name in members])[:-1]
        return members[
            np.argmax([part.mean() for part in np.split(np.array(others) @ features, ends)])
        ]

    def decide(self, item: str, key: str, text: str) -> Verdict:
        row = self.doubted[item]
        if key in "yn":
            return self._verdict(row, row["label"] if key == "y" else "")
        return self._verdict(
            row, self._suggestion(row) if key == "m" else class_named(self.run, text)
        )

    def _verdict(self, row: Doubt, new: str) -> Verdict:
        """The verdict that the image's true label is `new`, or if that is blank, to drop it."""
        about = {column: row[column] for column in ("path", "md5", "label")}
        if new == row["label"]:
            return Verdict([about | {"right": "yes", "new_label": ""}], RIGHT)
        rows = [about | {"right": "no", "new_label": new}]
        return Verdict(rows, *move(self.run, **about, target=new)) if new else Verdict(rows, DROP)

    def check(self, data: bytes) -> None:
        """Nothing to check: one decision on a label can't make the table invalid."""


def _doubts(run: Run) -> list[Doubt]:
    """The images of train and val whose label is doubted, the most doubted first."""
    table = run.project.read(CLEANSE)
    if "preferred" not in table:
        return []
    if (run.project / VAL_DOUBTS).is_file():  # An earlier Rennet did not judge val.
        val = run.project.read(VAL_DOUBTS).with_columns(keep=True, in_val=True)
        table = pl.concat([table, val], how="diagonal")
    undecided = run.images.filter(~pl.col("reason").is_in(["confirmed", "relabelled"]))
    table = table.join(undecided, on="path", how="semi").sort(-pl.col("doubt"), "path")
    doubted = table.filter((pl.col("preferred") != pl.col("canonical")) | ~pl.col("keep"))
    return doubted.select(
        "path", "md5", "label", "doubt", "preferred", "keep", "^in_val$"
    ).to_dicts()
