"""The leaks that the archive's own split had, and that the ledger removed by dropping images."""

import polars as pl

from rennet.project.fates import KEPT
from rennet.split.units import has_user_groups

# An image leaks from a split of lower rank. The ledger drops the image that lies there.
RANK = pl.col("given").replace_strict({"val": 1, "test": 2}, default=0).fill_null(0)


def removed_leaks(files: pl.DataFrame) -> pl.DataFrame:
    """List the archive's own val and test images that are kept, and that leaked as it came.

    `files` is the ledger, with the split that the archive has `given` each file. The columns are
    the image's `path` and `fate`, the dropped image that it leaked from (`other`), and the `kind`:
    a `copy`, a `part` of a collage, or an image of the same user `group`.
    """
    files = files.with_columns(rank=RANK)
    held_out = files.filter(KEPT, pl.col("fate") == pl.col("given"), pl.col("rank") > 0)
    dropped = files.filter(~KEPT).sort("rank", "path")
    links = {
        "copy": ("group", dropped.select("rank", key="group", other="path")),
        "part": (
            "path",
            dropped.filter(reason="overlaps_other_split").select(
                "rank", key="detail", other="path"
            ),
        ),
    }
    if has_user_groups(files):
        tied = dropped.filter(pl.col("reason").str.starts_with("user_group_of_"))
        links["group"] = "user_group", tied.select("rank", key="user_group", other="path")
    leaks = [
        held_out.join(others.unique("key", keep="first"), left_on=column, right_on="key")
        .filter(pl.col("rank_right") < pl.col("rank"))
        .select("path", "fate", "other", kind=pl.lit(kind))
        for kind, (column, others) in links.items()
    ]
    return pl.concat(leaks).unique("path", keep="first").sort("fate", "path")
