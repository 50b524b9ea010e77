"""Find the examples of one class that were given one other class's label, many at a time.

A search for "hockey" returns a good share of ice hockey. A probe then learns that such pictures are
often labelled "hockey", and none of them surprises it. What gives them away is that the label has
two separate clusters, one of which is another class.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, dok_array

from rennet.base.arrays import Bools, Floats, Ints
from rennet.cleansing.class_tables import blocks
from rennet.cleansing.label_noise import TINY
from rennet.cleansing.least_squares import DIRECTIONS
from rennet.numerics.statistics import auroc, wilson
from rennet.numerics.sums import sum_by

# A pair of classes needs this many strays, and this share of the cluster that they lie in.
LEAST_STRAYS, LEAST_SHARE = 6, 0.1
# The upper bound on the share of examples midway between two clusters with a gap. It is 21% of one
# Gaussian cloud that is cut in two.
MOST_MIDWAY = 0.17
# The upper bound on the share with the other cluster's label. Random labels would give a half.
MOST_MIXED = 0.45
# Strays are like the other examples of their cluster. The probes tell them apart no better than
# this, as an AUROC.
MOST_AUROC = 0.65


@dataclass(frozen=True)
class Strays:
    """Each example's class in `labels`, which for a stray is that of its cluster.

    `odds` is (label, class): how many strays a class has with that label, for each with its own.
    """

    labels: Ints
    odds: csr_array | None

    def doubt(self, doubt: Floats, probs: Floats, labels: Ints) -> Floats:
        """Add the chance of being a stray to a `doubt` that knows only the other wrong labels."""
        if self.odds is None:
            return doubt
        own = probs[np.arange(len(labels)), labels].astype(np.float64) + TINY
        stray = (1 - doubt) * self.odds[labels].multiply(probs).sum(axis=1) / own
        return np.asarray((doubt + stray) / (1 + stray))


def find_strays(
    vectors: Callable[[Ints], Floats], labels: Ints, classes: int, scores: Callable[[Ints], Floats]
) -> Strays:
    """`vectors` gives some rows' features.

    `scores` gives their (rows, classes) scores, each from probes fitted to the other rows.
    """
    sizes = np.bincount(labels, minlength=classes)
    every = blocks(np.arange(len(labels)), max(classes, 2 * DIRECTIONS))
    sums = np.asarray(sum(sum_by(vectors(rows), labels[rows], classes) for rows in every))
    nearest = np.hstack(
        [_distances(vectors(rows), labels[rows], sums, sizes).argmin(axis=1) for rows in every]
    )
    pairs, counts = np.unique([nearest, labels], axis=1, return_counts=True)
    many = (pairs[0] != pairs[1]) & (counts >= (LEAST_SHARE * sizes[pairs[0]]).clip(LEAST_STRAYS))
    corrected, odds = labels.copy(), dok_array((classes, classes))
    for pair in pairs.T[many]:
        home, label = pair
        rows = np.flatnonzero(np.isin(labels, pair) & np.isin(nearest, pair))
        at_home, midway = _two_clusters(vectors(rows), nearest[rows] == home)
        cluster = rows[at_home]
        strays = labels[cluster] == label
        if not (
            wilson(midway, len(rows))[1] <= MOST_MIDWAY
            and wilson((at_home != (labels[rows] == home)).sum(), len(rows))[1] <= MOST_MIXED
            and min(strays.sum(), (~at_home).sum()) >= LEAST_STRAYS
            and strays.mean() < 0.5
        ):
            continue
        lead = np.hstack([scores(some)[:, pair] @ (-1, 1) for some in blocks(cluster, classes)])
        if auroc(lead[strays], lead[~strays]) <= MOST_AUROC:
            corrected[cluster[strays]], odds[label, home] = home, strays.sum() / (~strays).sum()
    return Strays(corrected, odds.tocsr())


def _distances(vectors: Floats, own: Ints, sums: Floats, sizes: Ints) -> Floats:
    """Each row's squared distance to each class's centre. It is left out of its `own` class's."""
    centres = sums / sizes.clip(1).astype(np.float32)[:, None]
    squares = np.vecdot(vectors, vectors)[:, None]
    distances = squares - 2 * vectors @ centres.T + np.vecdot(centres, centres)
    distances[np.arange(len(own)), own] *= np.square(sizes[own] / (sizes[own] - 1).clip(1))
    distances[:, sizes == 0] = np.inf
    return np.asarray(distances)


def _two_clusters(vectors: Floats, first: Bools) -> tuple[Bools, int]:
    """Refine the split into the `first` rows and the rest, by 2-means.

    Also returns how many rows lie in the middle third between the two centres.
    """
    for _ in range(3):
        side = first.astype(np.int64)
        sums, sizes = sum_by(vectors, side, 2), np.bincount(side, minlength=2)
        if sizes.min() < 2:
            return first, len(first)
        apart = np.square(sums[0] / sizes[0] - sums[1] / sizes[1]).sum() + 1e-12
        # From -1 at the second centre to 1 at the first.
        place = _distances(vectors, side, sums, sizes) @ (1, -1) / apart
        first = place > 0
    return first, int((np.abs(place) <= 1 / 3).sum())
