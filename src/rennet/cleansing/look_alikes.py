"""Pairs of classes that the classifiers can't tell apart out of fold."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rennet.base.arrays import Floats, Ints

LOOK_ALIKE_PAIRS = pl.Schema(
    {"label": pl.String, "other": pl.String, "confused": pl.Float64, "auroc": pl.Float64}
)
# Two names of one thing would have half of their images swapped, and an AUROC of a half. These
# leave room for chance, and for the images that go to neither.
LEAST_CONFUSED, MOST_AUROC = 0.2, 0.7
LEAST_SCENES = 5


def look_alikes(probs: Floats, targets: Ints, names: Sequence[str]) -> pl.DataFrame:
    """`probs` has a row per scene. `label` is the smaller of a pair, and the worst come first.

    `confused` is the mean, over the two, of the share that is taken for the other. `auroc` is how
    well the odds between the two sort their scenes.
    """
    sizes = np.bincount(targets, minlength=len(names))
    pairs, counts = np.unique([targets, probs.argmax(axis=1)], axis=1, return_counts=True)
    confused: dict[tuple[int, int], float] = {}
    for (own, taken), count in zip(pairs.T.tolist(), counts, strict=True):
        if own != taken and min(sizes[own], sizes[taken]) >= LEAST_SCENES:
            a, b = sorted((own, taken), key=lambda one: (sizes[one], names[one]))
            confused[a, b] = confused.get((a, b), 0) + count / sizes[own] / 2
    rows = []
    for (a, b), share in confused.items():
        if share >= LEAST_CONFUSED:
            odds = np.log(probs[:, a].clip(1e-30)) - np.log(probs[:, b].clip(1e-30))
            ranks = pl.Series(np.concatenate([odds[targets == a], odds[targets == b]])).rank()
            wins = float(ranks[: sizes[a]].sum()) - sizes[a] * (sizes[a] + 1) / 2
            rows.append((names[a], names[b], round(share, 3), round(wins / sizes[a] / sizes[b], 3)))
    found = pl.DataFrame(rows, schema=LOOK_ALIKE_PAIRS, orient="row")
    return found.filter(pl.col("auroc") <= MOST_AUROC).sort("auroc", "label", "other")
