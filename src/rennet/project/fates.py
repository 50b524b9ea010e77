"""What can become of a file: one of three splits, or `dropped`."""

import polars as pl

SPLITS = ("train", "val", "test")
KEPT = pl.col("fate") != "dropped"
