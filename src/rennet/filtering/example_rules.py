"""Rules that drop every image which is like some examples: "drop images like these".

A rule is a few rows of the filter's table. It does not depend on the filter's probe or on other
rules, so what it drops can be shown exactly before it is saved. It also reaches the images that
review hides, and those that are added later.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Floats
from rennet.filtering.filter_labels import FilterLabel
from rennet.numerics.slicing import map_slices, on_one_core
from rennet.numerics.whitening import Whitening

# The ridge, as a share of the features' total variance. It is the one in `foreignness`.
RIDGE = 0.02
# The whitening is fitted on about this many images at most.
SAMPLE, BLOCK = 20_000, 4096
DECIMALS = 3


@dataclass(frozen=True)
class Rule:
    """Drops each image whose likeness to the `examples`, which are MD5s, is at least `least`."""

    name: str
    examples: tuple[str, ...]
    least: float


def rules_of(labels: Sequence[FilterLabel]) -> list[Rule]:
    """The rules among `labels`, which must have their MD5s.

    An example that is kept after all still defines its rule, so that keeping one image never drops
    another. A rule ends when all of its examples are kept. Its highest threshold counts.
    """
    rows = defaultdict(list)
    for label in labels:
        if label.rule:
            rows[label.rule].append(label)
    return [
        Rule(name, tuple(sorted({row.md5 for row in own})), max(row.likeness or 1 for row in own))
        for name, own in sorted(rows.items())
        if not all(row.keep for row in own)
    ]


class Likeness:
    """Compares images with a set of examples, by the cosine to their mean in whitened features.

    This is exemplar LDA. Whitening discounts what the archive's images have in common, so that a
    tennis logo is like other logos, and not like other pictures of tennis.
    """

    @on_one_core
    def __init__(self, md5s: pl.Series, features: Floats, images: pl.DataFrame) -> None:
        """`md5s` and `features` are the whole table of features. `images` has `md5` and `given`.

        The archive's own test set has no say in the whitening.
        """
        self.md5s, self._features = md5s, features.astype(np.float32, copy=False)
        outside_test = images.filter(pl.col("given").ne_missing("test"))["md5"]
        rows = md5s.is_in(outside_test.implode()).arg_true().to_numpy()
        sample = self._features[rows[:: len(rows) // SAMPLE + 1] if len(rows) else slice(SAMPLE)]
        whitening = Whitening.fit(sample, divisor=len(sample))
        self._mean = whitening.mean
        self._matrix = whitening.matrix(RIDGE * float(whitening.eigenvalues.sum()) + 1e-9)
        self._matrix = self._matrix.astype(np.float32)

        def lengths(block: slice) -> Floats:
            white = (self._features[block] - self._mean) @ self._matrix
            return np.asarray(np.linalg.norm(white, axis=1).clip(1e-12))

        self._lengths = np.concatenate(list(map_slices(lengths, len(md5s), BLOCK)))

    @on_one_core
    def to(self, examples: Iterable[str]) -> Floats:
        """Each of `md5s`' likeness, from -1 to 1. It is 0 if no example is in the archive."""
        rows = self.md5s.is_in(list(examples)).to_numpy()
        centre = (1 / self._lengths[rows]) @ (self._features[rows] - self._mean) @ self._matrix
        weights = self._matrix @ (centre / max(np.linalg.norm(centre), np.float32(1e-12)))
        cosines = (self._features @ weights - self._mean @ weights) / self._lengths
        return np.asarray(cosines.astype(np.float64).round(DECIMALS))

    def matches(self, rule: Rule) -> pl.DataFrame:
        """The `md5` of each image that `rule` drops, with the `rule`'s name and its `likeness`."""
        table = pl.DataFrame({"md5": self.md5s, "likeness": self.to(rule.examples)})
        return table.filter(pl.col("likeness") >= rule.least).with_columns(rule=pl.lit(rule.name))


def first_matches(matches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Join the `Likeness.matches` of any number of rules. An image counts under its first rule."""
    none = pl.Schema({"md5": pl.String, "likeness": pl.Float64, "rule": pl.String}).to_frame()
    return pl.concat([none, *matches]).unique("md5", keep="first", maintain_order=True)
