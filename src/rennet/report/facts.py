"""The counts that the verdict on a data set rests on, each read once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from rennet.audit.removed_leaks import removed_leaks
from rennet.config import COMPARED
from rennet.merges.tables import read_merge_map
from rennet.project.fates import KEPT, SPLITS
from rennet.project.paths import FILES, LEDGER, MERGE_MAP, Project
from rennet.split.losses import dropped_classes

Json = dict[str, Any]
# With fewer training images than this, a class's accuracy depends on which ones they are.
FEW_IMAGES = 10
# If the classifiers dispute this share of the labels beyond those that they expect to be wrong,
# many more may be.
UNEXPLAINED = 0.25
# With this many wrong labels from one class to one other, the pair is named.
LEAST_IN_PAIR = 6
HARD_OR_WRONG = "Most are taken for hard images, but wrong labels can look the same."


def is_unexplained(disputed: float, wrong: float, labels: int) -> bool:
    return disputed - wrong > UNEXPLAINED * labels


def commonest_mistake(labels: pl.Series, suggested: pl.Series) -> Iterator[str]:
    """Name the pair of classes behind many of the wrong `labels` that were removed, if one is."""
    pairs = pl.DataFrame({"label": labels, "suggested": suggested}).drop_nulls()
    counts = pairs.group_by(pl.all()).len().sort("len", "label", "suggested")
    for label, other, count in counts.tail(1).iter_rows():
        if count >= max(LEAST_IN_PAIR, len(labels) / 3):
            yield (
                f"{count:,} of the {len(labels):,} images with a wrong label are labelled "
                f"{label!r} and look like {other!r}. If one class includes the other, merge them."
            )


@dataclass(frozen=True)
class Facts:
    project: Project

    @cached_property
    def split(self) -> Json:
        return self.project.read_metrics("split")

    @cached_property
    def cleanse(self) -> Json:
        return self.project.read_metrics("cleanse")

    @cached_property
    def truth(self) -> Json:
        return self.project.read_metrics("truth")

    @cached_property
    def audit(self) -> Json:
        return self.project.read_metrics("audit")

    @cached_property
    def ledger(self) -> pl.DataFrame:
        return self.project.read(LEDGER)

    @cached_property
    def merge_map(self) -> pl.DataFrame:
        return read_merge_map(self.project / MERGE_MAP)

    @property
    def canonical(self) -> pl.Expr:
        """The canonical class of each `label`."""
        return pl.col("label").replace(self.merge_map["raw"], self.merge_map["canonical"])

    @property
    def kept(self) -> int:
        return sum(self.split["images"].values())

    def dropped(self, *reasons: str) -> int:
        return sum(self.split["dropped"].get(reason, 0) for reason in reasons)

    @cached_property
    def removed_leaks(self) -> pl.DataFrame:
        return removed_leaks(self.ledger.join(self.project.read(FILES)["path", "given"], on="path"))

    def remaining_leaks(self, fate: str) -> int:
        """The images of val or test that have a copy in train, or share a scene with it."""
        return sum(self.audit["leaks"][fate].values())

    @cached_property
    def wrong_labels(self) -> dict[str, tuple[float, int]]:
        """The expected number of wrong labels that remain, and of labels, by the splits' names.

        Only test is judged if cleansing did not run. A test set that was drawn is a sample of all
        the images, so its share of wrong labels holds for a split whose own estimate the user's
        answers rule out.
        """
        cleanse, truth = self.cleanse, self.truth
        wrong = {"test": (truth["wrong_labels"]["value"], truth["test_images"])}
        if not cleanse["ran"]:
            return wrong
        drawn = "test" not in self.project.read(FILES)["given"]
        share, least = (
            (truth["wrong_labels"][key] or 0) / truth["test_images"] for key in ("value", "low")
        )

        def left(expected: float, labels: int, removed: int = 0) -> tuple[float, int]:
            if drawn and expected + removed < least * labels:
                expected = share * labels - removed
            return expected, labels - removed

        return {
            "training": left(cleanse["wrong_in_kept"], cleanse["images"], cleanse["removed"]),
            "val": left(cleanse["wrong_in_val"], cleanse["val_images"]),
        } | wrong

    @cached_property
    def unexplained_mistakes(self) -> int:
        """The probe's test mistakes, if none is checked and they far exceed the wrong labels."""
        scores = self.project.read_metrics("evaluation").get("probe", {})
        top1 = max((scores[s]["top1"] for s in COMPARED if s in scores), default=1)
        wrong, tested = self.wrong_labels["test"]
        mistakes = round((1 - top1) * tested)
        return mistakes * (not self.truth["answers"] and is_unexplained(mistakes, wrong, tested))

    @cached_property
    def class_sizes(self) -> pl.DataFrame:
        """Each canonical `class`, with its number of images in each split."""
        counts = {fate: (pl.col("fate") == fate).sum() for fate in SPLITS}
        by_class = self.ledger.filter(KEPT).group_by(self.canonical.alias("class"))
        return by_class.agg(**counts).sort("class")

    @cached_property
    def lost_classes(self) -> int:
        """The number of labels that were dropped for having too few images."""
        if not self.dropped("small_class"):
            return 0
        return len(dropped_classes(self.ledger).filter(reason="small_class"))
