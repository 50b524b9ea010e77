"""A cell's predictions.parquet: its arm's val and test rows, each with its `probs`.

The table can be larger than memory, so it is written and read a block of rows at a time.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from rennet.base.arrays import Floats, Ints
from rennet.base.errors import RennetError
from rennet.gain.outputs import LazyRows, Outputs, Values
from rennet.project.atomic_files import replacing
from rennet.project.formats import FORMAT, FORMAT_KEY, damaged, scan_parquet


def write_probs(
    path: Path, arm: pl.DataFrame, probs: Mapping[str, Values], top: int | None = None
) -> None:
    """Write each split's `probs`. With `top`, all but that many of a row, and their ties, are 0.

    Zeros take next to no room, and an accuracy within the `top` classes stays exact.
    """
    from pyarrow.parquet import ParquetWriter  # Polars can't add a row group to a file.

    width = next(iter(probs.values())).shape[1]
    empty = arm.clear().with_columns(probs=pl.Series([], dtype=pl.Array(pl.Float32, width)))
    schema = empty.to_arrow().schema
    layout = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    with replacing(path) as file, ParquetWriter(file, schema, **layout) as writer:
        writer.add_key_value_metadata({FORMAT_KEY: str(FORMAT)})
        for fate, values in probs.items():
            images = arm.filter(fate=fate)
            for rows, block in Outputs(values).blocks() if len(values) else ():
                block = block.astype(np.float32, copy=False)
                if top and top < width:
                    block = block * (block >= np.partition(block, -top, axis=1)[:, [-top]])
                writer.write_table(images[rows].with_columns(probs=block).rechunk().to_arrow())


def scan_probs(path: Path, arm: pl.DataFrame) -> dict[str, LazyRows]:
    """The val and test probabilities, unread. Raises if they are not for this `arm`'s images."""
    with scan_parquet(path) as table:
        images, kind = table.drop("probs").collect(), table.collect_schema()["probs"]
    if not isinstance(kind, pl.Array):
        raise damaged(path, f"its probs are of type {kind}")
    parts = {}
    for fate in ("val", "test"):
        if not images.filter(fate=fate).equals(arm.filter(fate=fate)):
            raise RennetError(
                f"The cell {path.parent.name} was trained on another split or other labels.",
                "Run `dvc repro`, with no stage after `ingest` frozen.",
            )
        places = np.flatnonzero(images["fate"] == fate)
        parts[fate] = LazyRows((len(places), kind.size), partial(_read, path, places))
    return parts


def _read(path: Path, places: Ints, rows: slice) -> Floats:
    first, last = (int(end) for end in places[rows][[0, -1]]) if len(places[rows]) else (0, -1)
    with scan_parquet(path) as table:
        span = table.select("probs").slice(first, last + 1 - first).collect()
    return span.to_series().to_numpy()[places[rows] - first]
