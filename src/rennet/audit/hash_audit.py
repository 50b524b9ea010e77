"""The paper's checks on the hash rule: is the radius right, and does the split still leak?"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from rennet.base.arrays import Floats, Ints
from rennet.copies.hash_search import group_hashes
from rennet.numerics.slicing import on_one_core

WIDEST_RADIUS = 6
AUDIT_RADIUS = 4
SAMPLED_PAIRS = 400
# The pixel correlation from which two files count as the same picture. The paper saw medians of
# 0.9996 for true copies, and 0.63 for the pairs that a radius of 4 bits would add.
SAME_PICTURE = 0.9

# Opens the picture that has a given MD5.
Opener = Callable[[str], Image.Image]


def radius_sweep(images: pl.DataFrame) -> pl.DataFrame:
    """Count the groups at each Hamming radius, and the size of the largest.

    A jump in that size means that chains of near matches are joining unrelated pictures.
    """
    rows = []
    for radius in range(WIDEST_RADIUS + 1):
        sizes = np.bincount(_groups(images, radius))
        rows.append({"radius": radius, "groups": len(sizes), "largest_group": int(sizes.max())})
    return pl.DataFrame(rows)


@on_one_core
def audit_copies(images: pl.DataFrame, radius: int, picture: Opener, seed: int) -> dict[str, Any]:
    """Check the hash rule by the pixel correlation of pairs of images.

    It samples the pairs that the rule joins at `radius`, whichever method made the project's
    groups, and those that a radius of 4 would add. It also checks every train-test pair within 4
    bits. `images` has the `md5`, `dhash`, `ahash` and `fate` of the filtered images.
    """
    rng = np.random.default_rng(seed)
    images = images.with_columns(group=_groups(images, radius))

    @lru_cache(maxsize=4096)
    def pixels(md5: str) -> Floats:
        return np.asarray(picture(md5).resize((64, 64), Image.Resampling.BOX), dtype=np.float32)

    distinct = images.unique("md5", keep="first").sort("md5")

    def correlations(pairs: list[tuple[str, str]]) -> Floats:
        chosen = (pairs[i] for i in rng.permutation(len(pairs))[:SAMPLED_PAIRS])
        return np.array([_correlation(pixels(a), pixels(b)) for a, b in chosen])

    # Compare each distinct file with the first of its group.
    merges = distinct.select("md5", first=pl.col("md5").first().over("group"))
    merged = correlations(merges.filter(pl.col("md5") != pl.col("first")).rows())
    near = _near_pairs(distinct, distinct)
    added = correlations([(a, b) for a, b, same_group in near if a < b and not same_group])

    test, train = (images.filter(fate=fate).unique("md5").sort("md5") for fate in ("test", "train"))
    crossing = [(a, b) for a, b, _ in _near_pairs(test, train)]
    leaks = [(a, b) for a, b in crossing if _correlation(pixels(a), pixels(b)) >= SAME_PICTURE]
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
    for part in shared.partition_by("wide"):
        others = part.filter(~pl.col("is_left"))
        dhashes, ahashes = others["dhash"].to_numpy(), others["ahash"].to_numpy()
        for md5, dhash, ahash, group, _, _ in part.filter("is_left").iter_rows():
            near = np.bitwise_count(dhashes ^ np.uint64(dhash)) <= AUDIT_RADIUS
            near &= np.bitwise_count(ahashes ^ np.uint64(ahash)) <= AUDIT_RADIUS
            for row in np.flatnonzero(near).tolist():
                yield md5, others["md5"][row], others["group"][row] == group


def _correlation(a: Floats, b: Floats) -> float:
    """Return Pearson's r of the pixels. For a flat picture: 1 if the two are equal, else 0."""
    if a.std() == 0 or b.std() == 0:
        return float(np.array_equal(a, b))
    return float(np.corrcoef(a.ravel(), b.ravel())[0, 1])


def _median(values: Floats) -> float | None:
    return float(np.median(values)) if len(values) else None
