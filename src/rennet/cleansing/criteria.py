"""The rule that an image must pass: two criteria per classifier, and a vote of the classifiers.

It follows Kiryu, Miyamoto and Nakamura (2025). See docs/cleansing.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Floats, Ints
from rennet.config import Vote


@dataclass(frozen=True)
class Opinions:
    """The classifiers' results on canonical classes. Each array is (images, classifiers).

    `margin` is the gap between the two highest probabilities, `preferred` the highest one's class,
    and `own` the probability of the image's own class.
    """

    margin: Floats
    preferred: Ints
    own: Floats

    @staticmethod
    def blank(images: int, classifiers: int) -> "Opinions":
        shape = images, classifiers
        return Opinions(
            np.zeros(shape, np.float32), np.zeros(shape, int), np.zeros(shape, np.float32)
        )

    def fill(self, rows: Ints, first: int, probs: Sequence[Floats], targets: Ints) -> None:
        """Record the (rows, classes) `probs` of some classifiers, in columns from `first` on."""
        for column, class_probs in enumerate(probs, start=first):
            second, top = np.partition(np.pad(class_probs, ((0, 0), (1, 0))), -2, axis=1)[:, -2:].T
            self.margin[rows, column] = top - second
            self.preferred[rows, column] = class_probs.argmax(axis=1)
            self.own[rows, column] = class_probs[np.arange(len(rows)), targets[rows]]


@dataclass(frozen=True)
class Rule:
    """The two criteria, and the `vote` that combines the classifiers.

    An image passes a classifier if its margin is at least `threshold` and the top class matches its
    label. A `threshold` of 0 turns off the first criterion, and `match=False` the second.
    """

    threshold: float
    vote: Vote
    match: bool = True

    def passes(self, margin: Floats, matches: Bools) -> Bools:
        """Return which images pass the vote. A majority is more than half.

        `margin` and `matches` are (images, classifiers).
        """
        votes = ((margin >= self.threshold) & (matches | (not self.match))).sum(axis=1)
        voters = margin.shape[1]
        passed: Bools = votes >= {"all": voters, "majority": voters // 2 + 1, "any": 1}[self.vote]
        return passed

    def failed(self, margin: Floats, matches: Bools) -> pl.Series:
        """Name the criterion that each image fails: `margin`, `match`, `both`, or null for none."""
        by_margin = ~Rule(self.threshold, self.vote, match=False).passes(margin, matches)
        by_match = ~Rule(0, self.vote).passes(margin, matches)
        names = np.select([by_margin == by_match, by_margin], ["both", "margin"], "match")
        return pl.Series(names).scatter(np.flatnonzero(self.passes(margin, matches)), None)


def with_floor(keep: Bools, doubt: Floats, targets: Ints, floor: int) -> Bools:
    """Restore the least doubted images of any class that would keep fewer than `floor`."""
    order = np.lexsort((doubt, ~keep, targets))
    place = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    kept = keep.copy()
    kept[order[place < floor]] = True
    return kept
