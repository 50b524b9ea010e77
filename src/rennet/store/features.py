"""The table of CLIP features: a row per distinct image."""

from collections.abc import Sequence

import polars as pl

from rennet.base.arrays import Floats


def features_table(md5s: Sequence[str], features: Floats) -> pl.DataFrame:
    return pl.DataFrame({"md5": md5s, "features": features})


def features_of(table: pl.DataFrame, md5s: pl.Series) -> Floats:
    """The features of these images, in this order."""
    return md5s.to_frame("md5").join(table, on="md5", maintain_order="left")["features"].to_numpy()
