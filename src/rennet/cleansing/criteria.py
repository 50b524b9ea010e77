"""The second paper's rule: two criteria under each classifier, and a vote between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Floats, Ints
from rennet.config import Vote


@dataclass(frozen=True)
class Opinions:
    """What the classifiers say of each image, on canonical classes: (images, classifiers) each.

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
        """From the (rows, classes) probabilities of the classifiers from `first` on."""
        for column, own in enumerate(probs, start=first):
            second, top = np.partition(np.pad(own, ((0, 0), (1, 0))), -2, axis=1)[:, -2:].T
            self.margin[rows, column] = top - second
            self.preferred[rows, column] = own.argmax(axis=1)
            self.own[rows, column] = own[np.arange(len(rows)), targets[rows]]


@dataclass(frozen=True)
class Rule:
    """An image passes one classifier if its margin reaches `threshold` and its label is the match.

    A `threshold` of 0 leaves the first criterion out, and `match` False the second.
    """

    threshold: float
    vote: Vote
    match: bool = True

    def passes(self, margin: Floats, matches: Bools) -> Bools:
        """Both are (images, classifiers). A majority is more than half."""
        votes = ((margin >= self.threshold) & (matches | (not self.match))).sum(axis=1)
        voters = margin.shape[1]
        passed: Bools = votes >= {"all": voters, "majority": voters // 2 + 1, "any": 1}[self.vote]
        return passed

    def failed(self, margin: Floats, matches: Bools) -> pl.Series:
        """`margin` or `match` where that criterion alone fails the vote, else `both`, or null."""
        by_margin = ~Rule(self.threshold, self.vote, match=False).passes(margin, matches)
        by_match = ~Rule(0, self.vote).passes(margin, matches)
        names = np.select([by_margin == by_match, by_margin], ["both", "margin"], "match")
        return pl.Series(names).scatter(np.flatnonzero(self.passes(margin, matches)), None)


def with_floor(keep: Bools, doubt: Floats, targets: Ints, floor: int) -> Bools:
    """Give back the least doubted images of each class that has fewer than `floor` left."""
    order = np.lexsort((doubt, ~keep, targets))
    place = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    kept = keep.copy()
    kept[order[place < floor]] = True
    return kept
