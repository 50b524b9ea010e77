"""Review's filter tab: active learning, with the filter refitted before each batch of images."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rennet.curation.decisions import Decision
from rennet.curation.files import read_optional
from rennet.curation.path_finder import PathFinder
from rennet.encoders.feature_table import features_of
from rennet.filtering.active_learning import ask, with_prompts
from rennet.filtering.filter_labels import FilterLabel, parse_filter_labels
from rennet.images.checks import describe_flag
from rennet.project.paths import FEATURES, FILTER_LABELS, FILTERED, Project
from rennet.review.gallery import Action, Item, PictureRow


class FilterGallery:
    title, table = "Filter", FILTER_LABELS
    question = "Does this picture belong in the data set? The filter learns from each answer."
    when_empty = "Every image has a label."
    actions: Sequence[Action] = (Action("y", "Keep"), Action("n", "Drop"))

    def __init__(
        self,
        project: Project,
        images: pl.DataFrame,
        finder: PathFinder,
        given_labels: Sequence[FilterLabel],
    ) -> None:
        self.project, self.names = project, list[str]()
        filtered = project.read(FILTERED).select("path", "prompt_odds", "flags")
        self.images = (
            images.join(filtered, on="path")
            .sort("md5", "path")
            .unique("md5", keep="first", maintain_order=True)
        )
        self.row_of = {md5: row for row, md5 in enumerate(self.images["md5"])}
        features = features_of(project.read(FEATURES), self.images["md5"])
        self.inputs = with_prompts(features, self.images["prompt_odds"].fill_null(0).to_numpy())
        self.finder = finder
        self.given_labels = given_labels

    def items(self, shown: set[str], count: int) -> list[Item]:
        saved = parse_filter_labels(read_optional(self.project, self.table), self.table)
        labels = {
            label.md5 or self.finder.find(label.path, label.where)[1]: label.keep
            for label in (*self.given_labels, *saved)
        }
        answers = {self.row_of[md5]: keep for md5, keep in labels.items() if md5 in self.row_of}
        skipped = [self.row_of[md5] for md5 in shown if md5 in self.row_of]
        rows, scores = ask(self.inputs, answers, np.array(skipped, int), count)
        return [
            Item(md5, label, _note(path, score, flags), [PictureRow("", [md5])])
            for (md5, label, path, flags), score in zip(
                self.images[rows]["md5", "label", "path", "flags"].iter_rows(), scores, strict=True
            )
        ]

    def decide(self, item: str, key: str, text: str) -> tuple[list[Decision], str]:
        keep, said = ("yes", "Keep") if key == "y" else ("no", "Drop")
        return [{"path": self.images["path"][self.row_of[item]], "keep": keep, "md5": item}], said

    def check(self, data: bytes) -> None:
        """Nothing to check: no single answer can make the table unusable."""


def _note(path: str, score: float, flags: list[str]) -> str:
    """The line under an image: its path, the filter's score, and what each of its flags means."""
    described = (f"{flag}: {describe_flag(flag)}" for flag in flags)
    return " · ".join([path, f"wanted with probability {score:.0%}", *described])
