"""The labels and other fields that a container stores beside each image."""

from collections.abc import Callable

import polars as pl


def read_records(listing: pl.DataFrame, read: Callable[[str], bytes]) -> pl.DataFrame | None:
    """One row per image that has a record, or None if the archive's labels are not in records.

    All columns are text. `path` is the image's path in `listing`, and the others are the record's
    own fields. `read` returns the bytes of a listed file.
    """
    return None
