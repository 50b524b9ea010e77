"""The gallery in which the user accepts or overrules the classifiers' doubts about labels."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rennet.base.errors import RennetError
from rennet.base.spelling import label_key
from rennet.curation.decisions import Decision
from rennet.curation.files import read_optional
from rennet.curation.path_finder import PathFinder
from rennet.encoders.feature_table import features_of
from rennet.merges.tables import read_merge_map
from rennet.project.paths import CLEANSE, FEATURES, LABEL_FIXES, MERGE_MAP, VAL_DOUBTS, Project
from rennet.review.gallery import Action, Item, PictureRow, examples, item_id
from rennet.split.label_fixes import parse_label_fixes

EXAMPLES = 4
# To suggest one raw label of a merged class, an image is compared with this many images of each.
TYPICAL = 20


class LabelGallery:
    title, table = "Labels", LABEL_FIXES
    question = "Is this image's label right? The most doubted come first."
    when_empty = (
        "There is no doubtful label to show. `dvc repro` looks for them if probe.arms in "
        "params.yaml has cleansed."
    )
    actions: Sequence[Action] = (
        Action("y", "Label is right"),
        Action("n", "Wrong: drop"),
        Action("m", "Wrong: move to suggestion"),
        Action("e", "Move to…", asks="Its true label"),
    )

    def __init__(self, project: Project, images: pl.DataFrame, finder: PathFinder) -> None:
        self.finder = finder
        self.project, self.examples = project, examples(images, "label", TYPICAL)
        self.names = sorted(self.examples)
        merges = read_merge_map(project / MERGE_MAP).filter(pl.col("raw").is_in(self.names))
        self.members = dict(merges.group_by("canonical").agg(pl.col("raw").sort()).iter_rows())
        self.doubted: dict[str, dict[str, str]] = {}
        self.features = pl.DataFrame()
        table = project.read(CLEANSE)
        if "preferred" in table:
            if (project / VAL_DOUBTS).is_file():  # An earlier Rennet did not judge val.
                val = project.read(VAL_DOUBTS).with_columns(keep=True, in_val=True)
                table = pl.concat([table, val], how="diagonal")
            undecided = images.filter(~pl.col("reason").is_in(["confirmed", "relabelled"]))
            table = table.join(undecided, on="path", how="semi").sort(-pl.col("doubt"), "path")
            doubted = table.filter((pl.col("preferred") != pl.col("canonical")) | ~pl.col("keep"))
            rows = doubted.select("path", "md5", "label", "doubt", "preferred", "keep", "^in_val$")
            self.doubted = {
                item_id(row["md5"], row["label"], row["preferred"]): row
                for row in rows.iter_rows(named=True)
            }
            self.features = project.read(FEATURES)

    def items(self, shown: set[str], count: int) -> list[Item]:
        fixes = parse_label_fixes(read_optional(self.project, self.table), self.table)
        done = {(fix.md5 or self.finder.find(fix.path, fix.where)[1], fix.label) for fix in fixes}
        items: list[Item] = []
        for item, row in self.doubted.items():
            if len(items) == count:
                break
            if item not in shown and done.isdisjoint(
                (row["md5"], label) for label in (row["label"], "")
            ):
                items.append(self._item(item, row))
        return items

    def _item(self, item: str, row: dict[str, str]) -> Item:
        other = self._suggestion(row)
        strips = [PictureRow("This image", [row["md5"]])] + [
            PictureRow(
                caption, [m for m in self.examples.get(name, []) if m != row["md5"]][:EXAMPLES]
            )
            for caption, name in (
                (f"Label: {row['label']}", row["label"]),
                (f"Suggestion: {other}", other),
            )
        ]
        cleansed = "" if row["keep"] else " · cleansing removes it"
        in_val = " · in val, which is never cleansed" if row.get("in_val") else ""
        note = f"{row['path']} · doubt {row['doubt']:.0%}{cleansed}{in_val}"
        return Item(item, f"{row['label']}, or {other}?", note, strips)

    def _suggestion(self, row: dict[str, str]) -> str:
        """Of the raw labels in the classifiers' preferred class, the one most like this image."""
        members: list[str] = self.members.get(row["preferred"], [row["label"]])
        if len(members) == 1:
            return members[0]
        md5s = [row["md5"], *(md5 for name in members for md5 in self.examples[name])]
        features, *others = features_of(self.features, pl.Series(md5s)).astype(np.float32)
        ends = np.cumsum([len(self.examples[name]) for name in members])[:-1]
        return members[
            np.argmax([part.mean() for part in np.split(np.array(others) @ features, ends)])
        ]

    def decide(self, item: str, key: str, text: str) -> tuple[list[Decision], str]:
        row = self.doubted[item]
        typed = self._suggestion(row) if key == "m" else text if key == "e" else ""
        new = next((name for name in self.names if label_key(name) == label_key(typed)), "")
        if key in "me" and not new:
            raise RennetError(f"There is no class {typed!r}.", "Choose one from the list.")
        right = key == "y" or new == row["label"]
        about = {column: row[column] for column in ("path", "md5", "label")}
        answer = {"right": "yes" if right else "no", "new_label": "" if right else new}
        return [about | answer], "Label is right" if right else f"Move to {new}" if new else "Drop"

    def check(self, data: bytes) -> None:
        """Nothing to check: one decision on a label can't make the table invalid."""
