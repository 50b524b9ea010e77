"""Review's filter tab: active learning, with the filter refitted before each batch of images."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from rennet.base.arrays import Floats
from rennet.encoders.feature_table import features_of
from rennet.filtering.active_learning import ask, with_prompts
from rennet.filtering.filter_labels import FilterLabel, parse_filter_labels, with_md5s
from rennet.images.checks import describe_flag
from rennet.project.paths import FEATURES, FILTER_LABELS, FILTERED, Project
from rennet.report.reasons import REASONS
from rennet.review.gallery import Answer, Item, PictureRow, Progress, Verdict
from rennet.review.live_table import LiveTable

ANSWERS = {True: Answer("Keep", "keep"), False: Answer("Drop", "drop")}


class FilterGallery:
    table, keys = FILTER_LABELS, "yn"

    def __init__(
        self,
        project: Project,
        images: pl.DataFrame,
        files: pl.DataFrame,
        given_labels: Sequence[FilterLabel],
    ) -> None:
        """It asks about `images`. A row of the table may name any of `files` by its path."""
        self.project, self.files, self.given_labels = project, files, given_labels
        filtered = project.read(FILTERED).select("path", "prompt_odds", "flags")
        self.images = (
            images.join(filtered, on="path")
            .sort("md5", "path")
            .unique("md5", keep="first", maintain_order=True)
        )
        self.row_of = {md5: row for row, md5 in enumerate(self.images["md5"])}
        self.labels = LiveTable(project, self.table, self._labels_by_row)

    @cached_property
    def inputs(self) -> Floats:
        features = features_of(self.project.read(FEATURES), self.images["md5"])
        return with_prompts(features, self.images["prompt_odds"].fill_null(0).to_numpy())

    def _labels_by_row(self, data: bytes) -> dict[int, FilterLabel]:
        labels = with_md5s([*self.given_labels, *parse_filter_labels(data, self.table)], self.files)
        return {self.row_of[label.md5]: label for label in labels if label.md5 in self.row_of}

    def items(self, shown: set[str], count: int) -> list[Item]:
        labels = self.labels.now()
        answers = {row: label.keep for row, label in labels.items() if label.teaches}
        skipped = [*labels, *(self.row_of[md5] for md5 in shown if md5 in self.row_of)]
        rows, scores = ask(self.inputs, answers, np.array(skipped, int), count)
        return [
            self._item(int(row), None, f"wanted with probability {score:.0%}")
            for row, score in zip(rows, scores, strict=True)
        ]

    def cards(self, ids: Sequence[str]) -> list[Item]:
        labels = self.labels.now()
        rows = (self.row_of[md5] for md5 in ids if md5 in self.row_of)
        return [self._item(row, labels.get(row)) for row in rows]

    def _item(self, row: int, label: FilterLabel | None, *remarks: str) -> Item:
        image = self.images.row(row, named=True)
        flags = (f"{flag}: {describe_flag(flag)}" for flag in image["flags"])
        gone = [f"now dropped: {REASONS[image['reason']]}"] if image["fate"] == "dropped" else []
        note = " · ".join([image["path"], *remarks, *gone, *flags])
        decided = ANSWERS[label.keep] if label else None
        return Item(image["md5"], image["label"], note, [PictureRow("", [image["md5"]])], decided)

    def progress(self) -> Progress:
        decided = len(self.labels.now())
        return Progress(decided, len(self.images) - decided)

    def decide(self, item: str, key: str, text: str) -> Verdict:
        path, keep = self.images["path"][self.row_of[item]], "yes" if key == "y" else "no"
        return Verdict([{"path": path, "keep": keep, "md5": item}], ANSWERS[key == "y"])

    def check(self, data: bytes) -> None:
        """Nothing to check: no single answer can make the table unusable."""
