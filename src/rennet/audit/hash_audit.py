"""The paper's checks on the hash rule: is the radius right, and does the split still leak?"""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from rennet.base.arrays import Floats, Ints
from rennet.copies.hash_search import group_hashes
from rennet.numerics.stable_random import stable_random

WIDEST_RADIUS = 6
AUDIT_RADIUS = 4
SAMPLED_PAIRS = 400
# The pixel correlation from which two files count as the same picture. The paper saw medians of
# 0.9996 for true copies, and 0.63 for the pairs that a radius of 4 bits would add.
SAME_PICTURE = 0.9

# Gives the correlation of the pixels of each pair of MD5s.
Correlator = Callable[[Sequence[tuple[str, str]]], Floats]


def radius_sweep(images: pl.DataFrame) -> pl.DataFrame:
    """Count the groups at each Hamming radius, and the size of the largest.

    A jump in that size means that chains of near matches are joining unrelated pictures.
    """
    rows = []
    for radius in range(WIDEST_RADIUS + 1):
        sizes = np.bincount(_groups(images, radius))
        rows.append({"radius": radius, "groups": len(sizes), "largest_group": int(sizes.max())})
    return pl.DataFrame(rows)


def audit_copies(
    images: pl.DataFrame, radius: int, correlate: Correlator, seed: int
) -> dict[str, Any]:
    """Check the hash rule by the pixel correlation of pairs of images.

    It samples the pairs that the rule joins at `radius`, whichever method made the project's
    groups, and those that a radius of 4 would add. It also checks every train-test pair within 4
    bits. `images` has the `md5`, `dhash`, `ahash` and `fate` of the filtered images.
    """
    images = images.with_columns(group=_groups(images, radius))
    distinct = images.unique("md5", keep="first").sort("md5")

    def correlations(pairs: list[tuple[str, str]]) -> Floats:
        # A pair's chance depends on itself alone, so a small change draws few new pairs.
        drawn = sorted(pairs, key=lambda pair: stable_random(seed, *pair))
        return correlate(drawn[:SAMPLED_PAIRS])

    # Compare each distinct file with the first of its group.
    merges = distinct.select("md5", first=pl.col("md5").first().over("group"))
    merged = correlations(merges.filter(pl.col("md5") != pl.col("first")).rows())
    near = _near_pairs(distinct, distinct)
    added = correlations([(a, b) for a, b, same_group in near if a < b and not same_group])

    test, train = (images.filter(fate=fate).unique("md5").sort("md5") for fate in ("test", "train"))
    crossing = [(a, b) for a, b, _ in _near_pairs(test, train)]
    leaks = list(compress(crossing, correlate(crossing) >= SAME_PICTURE))
    leaking = images.filter(fate="test")["md5"].is_in([a for a, _ in leaks])
    return {
        "merges": {
            "sampled": len(merged),
            "median_correlation": _median(merged),
            "false_merge_rate": float(np.mean(merged < SAME_PICTURE)) if len(merged) else None,
        },
        "added_at_4_bits": {"sampled": len(added), "median_correlation": _median(added)},
        "train_test_at_4_bits": {
            "pairs": len(crossing),
            "same_picture": len(leaks),
            "leaking_test_images": int(leaking.sum()),
        },
    }


def _groups(images: pl.DataFrame, radius: int) -> Ints:
    return group_hashes(images["dhash"].to_numpy(), images["ahash"].to_numpy(), radius)


def _near_pairs(left: pl.DataFrame, right: pl.DataFrame) -> Iterator[tuple[str, str, bool]]:
    """Yield both MD5s of each pair within `AUDIT_RADIUS`, and whether they share a group.

    Only images that are grouped together at that radius need to be compared.
    """
    both = pl.concat([left, right]).select("md5", "dhash", "ahash", "group")
    wide = _groups(both, AUDIT_RADIUS)
    both = both.with_columns(wide=wide, is_left=np.arange(len(both)) < len(left))
    shared = both.filter(pl.col("md5").n_unique().over("wide") > 1)
    md5s, dhashes, ahashes, groups, wide, is_left = (
        column.to_numpy() for column in shared.sort("wide", maintain_order=True)
    )
    for rows in np.split(np.arange(len(wide)), np.flatnonzero(np.diff(wide)) + 1):
        others = rows[~is_left[rows]]
        for row in rows[is_left[rows]]:
            near = np.bitwise_count(dhashes[others] ^ dhashes[row]) <= AUDIT_RADIUS
            near &= np.bitwise_count(ahashes[others] ^ ahashes[row]) <= AUDIT_RADIUS
            for other in others[near]:
                yield md5s[row], md5s[other], groups[other] == groups[row]


def _median(values: Floats) -> float | None:
    return float(np.median(values)) if len(values) else None
