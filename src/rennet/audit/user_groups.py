"""Check that no user group is in two splits, and measure what ignoring them would have claimed."""

from collections.abc import Callable
from typing import Any

import polars as pl

from rennet.audit.filename_split import probe_hits, redrawn
from rennet.base.arrays import Floats
from rennet.config import Params
from rennet.copies.tables import shared_user_groups
from rennet.numerics.statistics import share_interval
from rennet.project.fates import KEPT, SPLITS
from rennet.split.units import number_units, with_units


def audit_user_groups(
    images: pl.DataFrame, features_by_md5: Callable[[pl.Series], Floats], params: Params
) -> dict[str, Any]:
    """Count the groups and the images that share one across splits, and score two probes.

    `images` is from `join_images`. The counts compare the groups' names alone, so they do not rest
    on the code that drew the split.
    """
    images = with_units(images)
    kept, ignoring = images.filter(KEPT), _ignoring_groups(images, params)

    def score(split: pl.DataFrame, by_group: bool) -> dict[str, Any]:
        test, train = (split.filter(fate=fate) for fate in ("test", "train"))
        right = probe_hits(split, features_by_md5(split["md5"]), params.audit.c)
        low, high = share_interval(right, number_units(test) if by_group else None)
        shared = len(shared_user_groups(test, train))
        counts = {"test_images": len(test), "sharing_with_train": shared}
        return counts | {"top1": float(right.mean()), "low": low, "high": high}

    def sharing(one: str, other: str) -> int:
        return len(shared_user_groups(kept.filter(fate=one), kept.filter(fate=other)))

    named = kept.drop_nulls("user_group")
    return {
        "groups": {fate: named.filter(fate=fate)["user_group"].n_unique() for fate in SPLITS},
        "images_in_no_group": len(kept) - len(named),
        "sharing": {
            f"{one}_with_{other}": sharing(one, other)
            for one, other in (("test", "train"), ("val", "train"), ("test", "val"))
        },
        "kept_apart": score(kept, by_group=True),
        "ignored": score(ignoring, by_group=False),
    }


def _ignoring_groups(images: pl.DataFrame, params: Params) -> pl.DataFrame:
    """The images as they would be split with no user groups.

    The archive's own test set would be the same, and the images that were dropped for sharing a
    group would be back. Any other split is drawn again, by scene.
    """
    images = images.filter(KEPT | pl.col("reason").str.starts_with("user_group_of_"))
    if "test" not in images.filter(fate="test")["given"]:
        return redrawn(images, "scene", params.split, params.audit.seed)
    fate = pl.when(KEPT).then("fate").otherwise(pl.col("given").fill_null("train"))
    return images.with_columns(fate=fate)


def user_group_table(images: pl.DataFrame) -> pl.DataFrame:
    """Count each user group's images, classes and fates, largest first.

    `tied_with` counts the other groups that copies or scenes hold in the same split.
    """
    named = with_units(images).drop_nulls("user_group")
    together = pl.col("user_group").filter(KEPT).n_unique().over("unit")
    return (
        named.with_columns(tied_with=pl.when(KEPT).then(together - 1))
        .group_by("user_group")
        .agg(
            images=pl.len(),
            classes=pl.n_unique("label"),
            **{fate: (pl.col("fate") == fate).sum() for fate in (*SPLITS, "dropped")},
            tied_with=pl.max("tied_with").fill_null(0),
        )
        .sort("images", "user_group", descending=[True, False])
    )
