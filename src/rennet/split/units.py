"""Join the user's groups into units, which are what is drawn, folded and resampled.

A *user group* is a patient, a site or the like, named in the column `user_group`. A *unit* is a
user group with every scene that it touches, and with the other user groups that those touch.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rennet.base.arrays import Ints
from rennet.project.fates import KEPT
from rennet.split.draw import draw_scenes

# An image that touches no user group has no `unit`, and its scene takes that part.
UNIT = pl.coalesce("unit", "scene")
# It keeps a unit's name from equalling a scene's.
PREFIX = "user:"
# A picture in this many user groups, or in all of three, ties none of them together. It is a
# placeholder or a stock picture, and no sign that two of the groups are one.
PLACEHOLDER_GROUPS = 4


def has_user_groups(files: pl.DataFrame) -> bool:
    """Whether any file has a user group. A ledger from before Rennet had them lacks the column."""
    return "user_group" in files.columns and files["user_group"].is_not_null().any()


def in_many_user_groups(files: pl.DataFrame) -> pl.Expr:
    """Select the files whose photograph is in too many user groups to tie them together."""
    many = min(PLACEHOLDER_GROUPS, max(3, files["user_group"].drop_nulls().n_unique()))
    return pl.col("user_group").drop_nulls().n_unique().over("group") >= many


def tying_files(files: pl.DataFrame, kept: pl.Expr) -> pl.DataFrame:
    """The files that tie their user group to their scene.

    Those are the `kept` ones and their dropped copies, since one photograph under two patients'
    numbers suggests one patient. A photograph of which no copy is kept ties nothing.
    """
    has_kept_copy = kept.any().over("group") & ~in_many_user_groups(files)
    return files.filter(kept | has_kept_copy).drop_nulls("user_group")


def with_units(files: pl.DataFrame, kept: pl.Expr = KEPT) -> pl.DataFrame:
    """Add each file's `unit`, which is null if its scene touches no user group.

    A unit is named after its least user group, so that it keeps its name as its images change.
    """
    if not has_user_groups(files):
        return files.with_columns(unit=pl.lit(None, pl.String))
    from rennet.numerics.components import component_roots  # It imports Numba, which is slow.

    ties = tying_files(files, kept).select(
        "scene", "user_group", first=pl.min("user_group").over("scene")
    )
    names = ties["user_group"].unique().sort()
    ends = [names.search_sorted(ties[end]).to_numpy() for end in ("first", "user_group")]
    roots = component_roots(len(names), np.stack(ends, axis=1))
    units = ties.select("scene", unit=PREFIX + names.gather(roots[ends[0]])).unique()
    return files.drop("unit", strict=False).join(
        units, on="scene", how="left", maintain_order="left"
    )


def number_units(images: pl.DataFrame) -> Ints | None:
    """Number each image's `UNIT` from 0. Returns None if no image touches a user group."""
    if "unit" not in images.columns or images["unit"].is_null().all():
        return None
    return independent_units(images)


def independent_units(images: pl.DataFrame) -> Ints:
    """Number each image's user group, or its scene if it has none."""
    return images.select(UNIT.rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()


def draw_images(images: pl.DataFrame, shares: Mapping[str, float], seed: int) -> dict[str, str]:
    """Give a split to each `UNIT` of `images`, which are from `with_units`."""
    pairs = images.select(UNIT, "label")
    if images["unit"].is_null().all():
        return draw_scenes(pairs.iter_rows(), shares, seed)
    from rennet.split.balancing import draw_units  # It imports Numba, which is slow.

    return draw_units(pairs, shares, seed)
