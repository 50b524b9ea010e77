"""Rank the images that are left by how likely they are junk, and cluster the likeliest."""

import numpy as np
from scipy.special import logit

from rennet.base.arrays import Floats, Ints

# The suspects are this share of the images, within these bounds. Clustering is quadratic in them.
SUSPECT_SHARE, FEWEST_SUSPECTS, MOST_SUSPECTS = 0.06, 12, 2000
# A cluster has about this many images, or more where there would be over MOST_CLUSTERS.
CLUSTER_SIZE, MOST_CLUSTERS = 8, 30


def junk_scores(off_topic: Floats, like_dropped: Floats) -> Floats:
    """The mean of two robust z-scores: being foreign, and being like what was dropped as junk.

    So the ranking learns from each drop. On Sports the two together rank better than either.
    """
    return (robust_z(logit(off_topic.clip(1e-6, 1 - 1e-6))) + robust_z(like_dropped)) / 2


def robust_z(values: Floats) -> Floats:
    """Standardize by the median, and by the range that holds the middle 68%."""
    low, middle, high = np.quantile(values, [0.16, 0.5, 0.84])
    return np.asarray((values - middle) / max((high - low) / 2, 1e-6))


def suspect_count(images: int) -> int:
    return int(np.clip(SUSPECT_SHARE * images, FEWEST_SUSPECTS, MOST_SUSPECTS))


def cluster_suspects(features: Floats, scores: Floats) -> list[Ints]:
    """Divide the suspects into clusters of look-alikes, by Ward's method, as lists of rows.

    The cluster with the highest mean score comes first, and so does each cluster's highest row.
    """
    from scipy.cluster.hierarchy import fcluster, ward

    if len(features) < 2:
        return [np.arange(1)] * len(features)
    count = int(np.clip(len(features) // CLUSTER_SIZE, 1, MOST_CLUSTERS))
    numbers, order = fcluster(ward(features), count, "maxclust"), np.argsort(-scores, kind="stable")
    clusters = [order[numbers[order] == number] for number in np.unique(numbers)]
    return sorted(clusters, key=lambda rows: -scores[rows].mean())
