"""The rules that say whether a data set is fit to train on. docs/report.md lists them.

They judge what remains after cleaning. Each limit is a convention, and its comment gives the
reasoning.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import polars as pl

from rennet.report import problems
from rennet.report.facts import FEW_IMAGES, Facts, Json


class Fitness(IntEnum):
    FIT = 0
    WITH_CARE = 1
    UNFIT = 2


@dataclass(frozen=True)
class Rule:
    """A share from which a data set needs `care`, and one from which it is `unfit`.

    `measure` names the share, and `finding` states it. `problem` is the title of what it measures.
    """

    measure: str
    finding: str
    problem: str
    care: float
    unfit: float | None = None


# A leaking share can add as many points to the accuracy. Five is more than most gains.
LEAKS = Rule(
    "test images that leak from train",
    "{share:.1%} of test images leak",
    problems.LEAKS,
    0.01,
    0.05,
)
# Curated benchmarks have a few wrong labels in a hundred. At one in five, the noise rivals the
# model's own errors. An off-topic image has a wrong label too, so it gets the same limits.
TRAINING_LABELS = Rule(
    "training labels that may be wrong",
    "about {share:.1%} of training labels may be wrong",
    problems.WRONG_LABELS,
    0.05,
    0.2,
)
TEST_LABELS = Rule(
    "test labels that may be wrong",
    "about {share:.1%} of test labels may be wrong",
    problems.WRONG_LABELS,
    0.05,
    0.2,
)
OFF_TOPIC = Rule(
    "kept images that may be off topic",
    "{share:.1%} of kept images may be off topic",
    problems.OFF_TOPIC,
    0.05,
    0.2,
)
# With half of the classes untested, the accuracy describes another task.
UNTESTED = Rule(
    "classes with no test image",
    "{share:.1%} of classes have no test image",
    problems.SMALL_CLASSES,
    0.05,
    0.5,
)
THIN = Rule(
    f"classes with under {FEW_IMAGES} training images",
    f"{{share:.1%}} of classes have under {FEW_IMAGES} training images",
    problems.SMALL_CLASSES,
    0.2,
)
# That is 10 points either way, or about a hundred independent test images.
WIDTH = Rule(
    "width of the test accuracy's interval",
    "the test set is so small that the accuracy's interval spans {points:.1f} points",
    "",
    0.2,
)
# These two hold or they don't, so their share is 0 if they do, and otherwise 1.
GUESSING = Rule(
    "the model clearly beats guessing the largest class",
    "the model is not shown to beat guessing the largest class",
    "",
    1,
)
UNLEARNT = Rule(
    "a classifier predicts the labels above chance",
    "no classifier predicts the labels above chance",
    problems.UNLEARNT,
    1,
    1,
)


@dataclass(frozen=True)
class Check:
    rule: Rule
    share: float

    @property
    def finding(self) -> str:
        return self.rule.finding.format(share=self.share, points=100 * self.share)

    @property
    def fitness(self) -> Fitness:
        if self.rule.unfit is not None and self.share >= self.rule.unfit:
            return Fitness.UNFIT
        return Fitness.WITH_CARE if self.share >= self.rule.care else Fitness.FIT


def check_fitness(facts: Facts, accuracy: Json) -> list[Check]:
    """Apply each rule that can be. `accuracy` is the headline's, from metrics/evaluation.json."""
    return [Check(rule, float(share)) for rule, share in _shares(facts, accuracy)]


def _shares(facts: Facts, accuracy: Json) -> Iterator[tuple[Rule, float]]:
    learnt, sizes = facts.truth["learnt"], facts.class_sizes
    yield UNLEARNT, not learnt
    yield LEAKS, facts.remaining_leaks("test") / facts.split["images"]["test"]
    for rule, split in ((TRAINING_LABELS, "training"), (TEST_LABELS, "test")):
        if learnt and split in facts.wrong_labels:
            wrong, labels = facts.wrong_labels[split]
            yield rule, wrong / labels
    yield OFF_TOPIC, facts.split["suspects"] / facts.kept
    yield UNTESTED, len(sizes.filter(test=0)) / len(sizes)
    yield THIN, len(sizes.filter(pl.col("train") < FEW_IMAGES)) / len(sizes)
    yield WIDTH, accuracy["top1_high"] - accuracy["top1_low"]
    yield GUESSING, accuracy["top1_low"] <= accuracy["largest_class_top1"]
