"""Pairs of classes that the classifiers can't tell apart out of fold."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rennet.base.arrays import Floats, Ints
from rennet.cleansing.class_tables import ByRow, blocks
from rennet.numerics.statistics import auroc

LOOK_ALIKE_PAIRS = pl.Schema(
    {"label": pl.String, "other": pl.String, "confused": pl.Float64, "auroc": pl.Float64}
)
# Two names for the same thing would have half of their images confused, and an AUROC of 0.5. These
# limits allow for chance, and for images that are predicted as neither class.
LEAST_CONFUSED, MOST_AUROC = 0.2, 0.7
LEAST_SCENES = 5


def look_alikes(probs: ByRow, targets: Ints, names: Sequence[str]) -> pl.DataFrame:
    """List the pairs of classes that are often confused, the least separable first.

    `probs` has a row per scene. `label` is the smaller class of a pair. `confused` is the share of
    a class's scenes that are predicted as the other, averaged over the two. `auroc` is how well the
    log-odds between the two separate their scenes.
    """
    sizes = np.bincount(targets, minlength=len(names))
    best = [probs[rows].argmax(axis=1) for rows in blocks(np.arange(len(targets)), len(names))]
    pairs, counts = np.unique([targets, np.hstack(best)], axis=1, return_counts=True)
    confused: dict[tuple[int, int], float] = {}
    for (target, predicted), count in zip(pairs.T.tolist(), counts, strict=True):
        if target != predicted and min(sizes[target], sizes[predicted]) >= LEAST_SCENES:
            a, b = sorted((target, predicted), key=lambda c: (sizes[c], names[c]))
            confused[a, b] = confused.get((a, b), 0) + count / sizes[target] / 2
    rows = []
    for (a, b), share in confused.items():
        if share >= LEAST_CONFUSED:
            of_a, of_b = (_odds(probs, np.flatnonzero(targets == c), a, b) for c in (a, b))
            rows.append((names[a], names[b], round(share, 3), round(auroc(of_a, of_b), 3)))
    table = pl.DataFrame(rows, schema=LOOK_ALIKE_PAIRS, orient="row")
    return table.filter(pl.col("auroc") <= MOST_AUROC).sort("auroc", "label", "other")


def _odds(probs: ByRow, rows: Ints, a: int, b: int) -> Floats:
    """The log-odds of class `a` against class `b` in these rows."""
    logs = np.log(probs[rows][:, [a, b]].clip(1e-30))
    return np.asarray(logs[:, 0] - logs[:, 1])
