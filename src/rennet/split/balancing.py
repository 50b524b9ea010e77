"""Draw the user's groups into splits or folds, with each class as near its shares as they allow.

The stratified draw in `draw` suits scenes, which are small and mostly of one class. A patient or a
photographer can span every class and hold a tenth of the images. So here each unit gets a part by a
hash of its name and the seed, and a local search then moves units while that lowers a cost: the
chi-squared distance of each class from its shares, a penalty for each part that a class lacks, a
penalty for an unusually large unit in val or test, and a toll on every unit that is not where it
was drawn. The toll keeps most units in place as the archive grows.
"""

from collections.abc import Mapping, Sequence

import numba
import numpy as np
import polars as pl

from rennet.base.arrays import Floats, Ints
from rennet.numerics.stable_random import stable_random

# The cost of a class that has no image in a split. For scale, a class with half of its images in a
# test set of 15% costs about 1. No gain is worth leaving a class without training images.
GAP_COSTS = {"test": 2.0, "train": 1e12, "val": 1.0}
# The cost of a part with no image at all, as a multiple of the above.
EMPTY = 1e3
# The search runs at each toll in turn, so that the moves that help most are made first.
TOLLS = (16.0, 8.0, 4.0, 2.0, 1.0, 0.5, 0.25)
# A test set that is mostly one patient measures that patient. So what a unit takes beyond a
# tenth of the part costs four times as much as leaving that room empty.
CROWDING, ROOMY = 4.0, 0.1


def draw_units(images: pl.DataFrame, shares: Mapping[str, float], seed: int) -> dict[str, str]:
    """Give each unit a split. `images` has two columns: each image's unit, and its label.

    `shares` holds the share of `val`, of `test`, or of both.
    """
    shares = {**shares, "train": 1 - sum(shares.values())}
    splits = [split for split in GAP_COSTS if split in shares]
    parts = _balance(images, [shares[s] for s in splits], [GAP_COSTS[s] for s in splits], seed)
    return {unit: splits[part] for unit, part in parts.items()}


def fold_units(images: pl.DataFrame, count: int, seed: int) -> Ints:
    """Give each image one of `count` folds, keeping units whole. `images` is as in `draw_units`."""
    fold_of = _balance(images, [1 / count] * count, [1.0] * count, seed)
    return images.to_series().replace_strict(fold_of, return_dtype=pl.Int64).to_numpy()


def _balance(
    images: pl.DataFrame, shares: Sequence[float], gap_costs: Sequence[float], seed: int
) -> dict[str, int]:
    """Give each unit the number of a part, where part `p` should hold `shares[p]` of each class."""
    if images.is_empty():
        return {}
    unit, label = images.columns
    lot_of = {name: stable_random(seed, name) for name in images[unit].unique()}
    names = sorted(lot_of, key=lambda name: (lot_of[name], name))
    numbered = images.select(
        unit=pl.col(unit).replace_strict(names, range(len(names)), return_dtype=pl.Int64),
        label=pl.col(label).rank("dense").cast(pl.Int64),
    )
    # Label 0 stands for all images together, and weighs as much as all classes.
    both = pl.concat([numbered, numbered.with_columns(label=pl.lit(0, pl.Int64))])
    units, labels, sizes = both.group_by("unit", "label").len().sort("unit", "label").to_numpy().T
    weights = np.ones(labels.max() + 1)
    weights[0] = labels.max()
    gaps = np.outer(weights, gap_costs)
    gaps[0] *= EMPTY

    # The parts divide 0 to 1. A unit's toll grows with the distance from its lot to the part.
    lots, ends = np.array([lot_of[name] for name in names])[:, None], np.cumsum(shares)
    distances = np.maximum(ends - shares - lots, lots - ends).clip(0)
    totals, parts = np.bincount(labels, sizes).astype(float), distances.argmin(axis=1)
    # A unit that alone would overfill its part for some class starts in the largest part. Single
    # moves could not undo such a start, since taking it out would first leave the part too small.
    drawn_share = np.array(shares)[parts[units]]
    lumps = units[(sizes > drawn_share * totals[labels]) & (drawn_share < max(shares))]
    parts[lumps] = np.argmax(shares)
    distances[lumps, parts[lumps]] = 0
    masses = np.bincount(units, sizes / totals[labels] * weights[labels])
    counts = np.zeros((len(weights), len(shares)))
    np.add.at(counts, (labels, parts[units]), sizes)
    starts = np.searchsorted(units, np.arange(len(names) + 1))
    problem = starts, labels.copy(), sizes.copy(), totals, weights, np.array(shares)
    crowding = weights[0] * _crowding(sizes[labels == 0], np.array(shares))
    # Gaps are ignored at first, or a huge unit could never leave a part in which it is alone.
    for toll, gap_weight in [(TOLLS[0], 0), (TOLLS[3], 0), *((toll, 1) for toll in TOLLS)]:
        tolls = toll * masses[:, None] * distances + crowding
        _descend(parts, counts, tolls, gap_weight * gaps, *problem)
    return dict(zip(names, parts.tolist(), strict=True))


def _crowding(sizes: Ints, shares: Floats) -> Floats:
    """The cost of each unit in each part but the largest, if it would crowd that part.

    It does with over `ROOMY` of the part, unless units of that size hold half of all images.
    """
    usual = np.quantile(sizes, 0.5, weights=sizes, method="inverted_cdf") / sizes.sum()
    excess = (sizes[:, None] / sizes.sum() - np.maximum(usual, ROOMY * shares)).clip(0)
    # Leaving that much room costs twice this: once for the classes, and once for all images.
    cost: Floats = CROWDING * 2 * excess**2 * (shares < shares.max()) / shares
    return cost


@numba.njit(cache=True)
def _descend(
    parts: Ints,
    counts: Floats,
    tolls: Floats,
    gaps: Floats,
    starts: Ints,
    labels: Ints,
    sizes: Ints,
    totals: Floats,
    weights: Floats,
    shares: Floats,
) -> None:
    """Move one unit at a time to its best part, in place, until no move lowers the cost.

    Unit `u` has `sizes[i]` images of `labels[i]`, for `i` from `starts[u]` to `starts[u + 1]`.
    `counts` and `gaps` are (labels, parts), and `tolls` is (units, parts).
    """
    moved = True
    while moved:
        moved = False
        for unit in range(len(parts)):
            costs = tolls[unit].copy()
            for i in range(starts[unit], starts[unit + 1]):
                label, added = labels[i], sizes[i] / totals[labels[i]]
                counts[label, parts[unit]] -= sizes[i]
                for part, share in enumerate(shares):
                    excess = counts[label, part] / totals[label] - share
                    costs[part] += weights[label] * added * (2 * excess + added) / share
                    if counts[label, part] == 0:
                        costs[part] -= gaps[label, part]
            if costs.min() < costs[parts[unit]] - 1e-9:
                parts[unit], moved = costs.argmin(), True
            for i in range(starts[unit], starts[unit + 1]):
                counts[labels[i], parts[unit]] += sizes[i]
