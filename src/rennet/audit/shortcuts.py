"""Find shortcuts: traits such as size or format that predict the class with no look at the subject.

A model learns such a trait, and then fails on images from another source. Each trait is cut into
bins, and a class is predicted by its share of the image's bin in the other folds. The effect size
is that predictor's AUROC for the class against all others. Chance is ruled out by a permutation
test on the largest statistic of all traits and classes, so many classes bring no false alarms.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Floats, Ints
from rennet.cleansing.doubt import draw_folds
from rennet.numerics.stable_random import stable_random

# Each trait as a number, or as text if its values have no order.
TRAITS = {
    "size": (pl.col("width") * pl.col("height")).sqrt(),
    "aspect": pl.col("width") / pl.col("height"),
    "brightness": pl.col("mean_grey"),
    "format": pl.col("format"),
    "sharpness": pl.col("sharpness"),
}
FOLDS, MOST_BINS = 5, 32
# A class with fewer scenes can't be in every fold.
LEAST_SCENES = FOLDS
# Subjects differ in brightness and shape by nature: in a scrape of 22 sports, brightness gives
# boxing an AUROC of 0.83, and ice hockey 0.81. So one class must stand out further than that.
LEAST_AUROC = 0.85
# A trait that cuts many classes into two halves reaches only 0.75 for each. It shows in the mean.
LEAST_MEAN_AUROC = 0.7
# A statistic must beat that of every shuffle. With two statistics, chance does so once in 100.
PERMUTATIONS = 199


@dataclass(frozen=True)
class Shortcut:
    """A `trait` that predicts some `classes`.

    That table has each one's `class`, its `auroc`, and the trait's `usual` value in it and
    `elsewhere`, as text. The best predicted comes first.
    """

    trait: str
    classes: pl.DataFrame


def find_shortcuts(images: pl.DataFrame, seed: int) -> list[Shortcut] | None:
    """The traits that predict the class, or None if fewer than two classes are large enough.

    `images` has `md5`, `class`, `scene`, and the columns that `TRAITS` reads. A scene counts once
    in each class, and lies in one fold.
    """
    sample = (
        images.sort("class", "md5")
        .unique(["class", "scene"], keep="first", maintain_order=True)
        .filter(pl.len().over("class") >= LEAST_SCENES)
        .select("class", "scene", **TRAITS)
    )
    names, targets = np.unique(sample["class"].to_numpy(), return_inverse=True)
    if len(names) < 2:
        return None
    scenes = np.unique(sample["scene"].to_numpy(), return_inverse=True)[1]
    keys = np.array([stable_random(seed, "shortcut", scene) for scene in sample["scene"]])
    folds = draw_folds(scenes, targets, FOLDS, keys)
    binned = [_Binned.of(sample[trait], folds) for trait in TRAITS]

    # Both are (traits, classes).
    auroc, z = np.stack([trait.auroc(targets, len(names)) for trait in binned], axis=1)
    strong, broad = auroc >= LEAST_AUROC, auroc.mean(axis=1) >= LEAST_MEAN_AUROC
    for labels in _shuffles(targets, folds, seed):
        if not (strong.any() or broad.any()):
            break
        by_chance = np.stack([trait.auroc(labels, len(names))[1] for trait in binned])
        strong &= z > by_chance.max()
        broad &= z.mean(axis=1) > by_chance.mean(axis=1).max()
    # Where one class stands out, the others are predicted only by being unlike it.
    broad &= ~strong.any(axis=1)
    concerned = strong | (broad[:, None] & (auroc >= LEAST_MEAN_AUROC))
    return [
        _describe(sample, trait, names[chosen].tolist(), scores[chosen])
        for trait, chosen, scores in zip(TRAITS, concerned, auroc, strict=True)
        if chosen.any()
    ]


@dataclass(frozen=True)
class _Binned:
    """One trait: each image's `cell`, which stands for its fold and its bin.

    `smoothing` is (bins, bins), and lets neighbouring bins of a number share their counts.
    """

    cells: Ints
    smoothing: Floats

    @staticmethod
    def of(values: pl.Series, folds: Ints) -> "_Binned":
        if values.dtype.is_numeric():
            count = min(MOST_BINS, round(len(values) ** 0.5))
            bins = ((values.rank().to_numpy() - 1) * count / len(values)).astype(np.int64)
            smoothing = 2 * np.eye(count) + np.eye(count, k=1) + np.eye(count, k=-1)
        else:
            kinds, bins = np.unique(values.to_numpy(), return_inverse=True)
            smoothing = np.eye(len(kinds))
        return _Binned(folds * len(smoothing) + bins, smoothing)

    def auroc(self, targets: Ints, classes: int) -> Floats:
        """Two rows: each class's out-of-fold AUROC, and its Mann-Whitney z-score."""
        shape = classes, FOLDS, len(self.smoothing)
        cells = targets * shape[1] * shape[2] + self.cells
        own = np.bincount(cells, minlength=np.prod(shape)).reshape(shape).astype(np.float64)
        others = own.sum(axis=0) - own
        seen = (own.sum(axis=1, keepdims=True) - own) @ self.smoothing
        prior = own.sum(axis=(1, 2), keepdims=True) / len(targets)
        order = np.argsort((seen + prior) / (seen.sum(axis=0) + 1), kind="stable")
        own, others = (np.take_along_axis(counts, order, axis=2) for counts in (own, others))
        # Each image of the class is compared with the other classes' images in its fold.
        inside, outside = own.sum(axis=2), others.sum(axis=2)
        pairs = (inside * outside).sum(axis=1)
        lead = (own * (others.cumsum(axis=2) - others / 2)).sum(axis=(1, 2)) - pairs / 2
        variance = (inside * outside * (inside + outside + 1) / 12).sum(axis=1)
        return np.stack([0.5 + lead / pairs.clip(1), lead / np.sqrt(variance.clip(0.25))])


def _shuffles(targets: Ints, folds: Ints, seed: int) -> Iterator[Ints]:
    """The labels, shuffled within each fold so that the folds stay stratified."""
    random, shuffled = np.random.default_rng(seed), targets.copy()
    members = [np.flatnonzero(folds == fold) for fold in range(FOLDS)]
    for _ in range(PERMUTATIONS):
        for rows in members:
            shuffled[rows] = random.permutation(targets[rows])
        yield shuffled


def _describe(sample: pl.DataFrame, trait: str, classes: list[str], auroc: Floats) -> Shortcut:
    rows = []
    for name, score in zip(classes, auroc.tolist(), strict=True):
        inside = sample["class"] == name
        own, others = sample[trait].filter(inside), sample[trait].filter(~inside)
        if own.dtype.is_numeric():
            # Where its middle is usual elsewhere too, the class may differ by its spread alone.
            low, high = np.quantile(others, spread := [0.1, 0.9])
            levels = spread if low <= np.median(own) <= high else [0.5]
            usual = [_in_words(trait, np.quantile(side, levels)) for side in (own, others)]
        else:
            kind = own.mode().sort()[0]
            usual = [f"{np.mean((side == kind).to_numpy()):.0%} {kind}" for side in (own, others)]
        rows.append((name, score, *usual))
    table = pl.DataFrame(rows, schema=["class", "auroc", "usual", "elsewhere"], orient="row")
    return Shortcut(trait, table.sort(-pl.col("auroc"), "class"))


def _in_words(trait: str, values: Floats) -> str:
    number = {"size": "{:,.0f}", "aspect": "{:.2f}:1", "brightness": "{:.0%}"}.get(trait, "{:.2f}")
    unit = {"size": " px a side", "brightness": " of white"}.get(trait, "")
    return " to ".join(dict.fromkeys(map(number.format, values))) + unit
