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

from rennet.base.arrays import Floats, Ints
from rennet.base.spelling import label_key
from rennet.filtering.filter_labels import FilterLabel
from rennet.numerics.slicing import map_slices, on_one_core, stack_slices
from rennet.numerics.whitening import Whitening

# The ridge, as a share of the features' total variance. It is the one in `foreignness`.
RIDGE = 0.02
# The share of a class's mean that is taken from its images. On Sports, a half found junk better
# than none or all.
CLASS_SHARE = 0.5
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
            rows[label_key(label.rule)].append(label)
    return [
        Rule(
            own[0].rule,
            tuple(sorted({row.md5 for row in own})),
            max(row.likeness or 1 for row in own),
        )
        for _, own in sorted(rows.items())
        if not all(row.keep for row in own)
    ]


class Likeness:
    """Compares images with a set of examples, by the cosine to their mean in whitened features.

    This is exemplar LDA. A part of its class's mean is first taken from each image, so that a
    tennis logo is like other logos, more than it is like other pictures of tennis.
    """

    @on_one_core
    def __init__(self, md5s: pl.Series, features: Floats, images: pl.DataFrame) -> None:
        """`md5s` and `features` are the whole table of features, in float16 or float32.

        `images` has each file's `md5`, `label` and `given`. The archive's own test set has no say
        in the means or in the whitening.
        """
        from scipy.sparse import csc_array

        self.md5s, self._features = md5s, features
        distinct = images.group_by("md5").agg(
            pl.min("label"), counts=pl.col("given").ne_missing("test").any()
        )
        distinct = md5s.to_frame("md5").join(distinct, on="md5", how="left", maintain_order="left")
        self._classes = distinct["label"].fill_null("").rank("dense").cast(pl.Int64).to_numpy() - 1
        rows = distinct["counts"].fill_null(False).arg_true().to_numpy().astype(np.int64)
        shape = self._classes.max() + 1, len(md5s)
        members = csc_array((np.ones(len(rows), np.float32), (self._classes[rows], rows)), shape)
        parts = map_slices(lambda part: members[:, part] @ self._floats(part), len(md5s), BLOCK)
        sums, sizes = np.asarray(sum(parts)), members.sum(axis=1)[:, None]
        mean = sums.sum(axis=0) / len(rows)
        self._origins = mean + CLASS_SHARE * (sums - sizes * mean) / sizes.clip(1)

        sample = self._centred(rows[:: len(rows) // SAMPLE + 1])
        whitening = Whitening.fit(sample, divisor=len(sample))
        ridge = RIDGE * float(whitening.eigenvalues.sum()) + 1e-9
        self._matrix = whitening.matrix(ridge).astype(np.float32)

        def lengths(block: slice) -> Floats:
            return np.asarray(np.linalg.norm(self._centred(block) @ self._matrix, axis=1))

        self._lengths = stack_slices(lengths, len(md5s), BLOCK).clip(1e-12)

    def _floats(self, rows: Ints | slice) -> Floats:
        return self._features[rows].astype(np.float32, copy=False)

    def _centred(self, rows: Ints | slice) -> Floats:
        return np.asarray(self._floats(rows) - self._origins[self._classes[rows]])

    def directions(self, rows: Ints) -> Floats:
        """These rows' whitened unit vectors."""
        return np.asarray(self._centred(rows) @ self._matrix / self._lengths[rows, None])

    @on_one_core
    def to(self, examples: Iterable[str]) -> Floats:
        """Each of `md5s`' likeness, from -1 to 1. It is 0 if no example is in the archive."""
        rows = np.flatnonzero(self.md5s.is_in(list(examples)))
        centre = (1 / self._lengths[rows]) @ self._centred(rows) @ self._matrix
        weights = self._matrix @ (centre / max(np.linalg.norm(centre), np.float32(1e-12)))
        products = stack_slices(lambda part: self._floats(part) @ weights, len(self.md5s), BLOCK)
        products -= (self._origins @ weights)[self._classes]
        return np.asarray((products / self._lengths).astype(np.float64).round(DECIMALS))

    def matches(self, rule: Rule) -> pl.DataFrame:
        """The `md5` of each image that `rule` drops, with the `rule`'s name and its `likeness`."""
        table = pl.DataFrame({"md5": self.md5s, "likeness": self.to(rule.examples)})
        return table.filter(pl.col("likeness") >= rule.least).with_columns(rule=pl.lit(rule.name))


def among_themselves(likenesses: Floats) -> float:
    """The examples' median likeness to the other examples, from their likenesses to all of them.

    The examples' unit vectors sum to a length that equals the sum of those likenesses.
    """
    length = likenesses.sum()
    others = np.sqrt((length**2 - 2 * length * likenesses + 1).clip(1e-9))
    return float(np.median((length * likenesses - 1) / others)) if len(likenesses) > 1 else 0.0


def first_matches(matches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Join the `Likeness.matches` of any number of rules. An image counts under its first rule."""
    none = pl.Schema({"md5": pl.String, "likeness": pl.Float64, "rule": pl.String}).to_frame()
    return pl.concat([none, *matches]).unique("md5", keep="first", maintain_order=True)
