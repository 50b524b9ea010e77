"""Reading and writing the tables of features, which have a row per distinct image."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from rennet.base.arrays import STORED, Floats
from rennet.base.errors import RennetError, first_line
from rennet.encoders.stored_weights import EncoderWeights
from rennet.project.atomic_files import replace_file
from rennet.project.formats import (
    FORMAT,
    FORMAT_KEY,
    check_format,
    damaged,
    encode_parquet,
    require,
)
from rennet.project.paths import FEATURES, MORE_FEATURES, Project

WEIGHTS_KEY, MORE_KEY = "encoder_weights", "more_encoders"
# In `cleanse.probes`, this stands for the `embed` stage's encoder.
EMBED = "embed"
# A row group is what a reader holds at once. zstd saves 12% and takes ten times as long to write.
LAYOUT = {"row_group_size": 8192, "compression": "uncompressed", "statistics": False}

# A function from files, keyed by MD5, to a row of features for each.
Embedder = Callable[[Mapping[str, Any]], Floats]


def write_features(
    project: Project, md5s: Sequence[str], features: Floats, weights: EncoderWeights
) -> None:
    """Write the table, and record in its metadata which `weights` made the features."""
    table = pl.DataFrame({"md5": md5s, "features": features})
    metadata = {FORMAT_KEY: str(FORMAT), WEIGHTS_KEY: weights.model_dump_json()}
    replace_file(project / FEATURES, encode_parquet(table, metadata=metadata, **LAYOUT))


def write_more_features(project: Project, table: pl.DataFrame, encoders: Mapping[str, Any]) -> None:
    """Write what `more_features` gives. The `encoders` go into the table's metadata."""
    metadata = {FORMAT_KEY: str(FORMAT), MORE_KEY: json.dumps(encoders)}
    replace_file(project / MORE_FEATURES, encode_parquet(table, metadata=metadata, **LAYOUT))


def describe_encoder(project: Project) -> dict[str, Any]:
    """The entries of a cell's model.json that say which encoder made the project's features."""
    weights = _metadata(project, FEATURES, WEIGHTS_KEY)
    return {"encoder": project.params.embed.model_dump(), WEIGHTS_KEY: weights}


def describe_more_encoders(project: Project, names: Sequence[str]) -> dict[str, Any]:
    """The same for the columns `names` of the table of more features."""
    encoders = _metadata(project, MORE_FEATURES, MORE_KEY) if names else {}
    if not encoders.keys() >= set(names):
        raise RennetError(
            f"{MORE_FEATURES} was not made with the encoders of probe.more_encoders.",
            "Run `dvc repro`, with `embed_more` not frozen.",
        )
    return {MORE_KEY: [encoders[name] for name in names]}


def _metadata(project: Project, table: str, key: str) -> Any:
    with (project / table).open("rb") as file:
        return json.loads(pl.read_parquet_metadata(file).get(key, "{}"))


def features_of(table: pl.DataFrame, md5s: pl.Series) -> Floats:
    """The features of these images, in this order, from a table that is in memory."""
    return md5s.to_frame("md5").join(table, on="md5", maintain_order="left")["features"].to_numpy()


def read_features(project: Project, md5s: pl.Series, encoders: Sequence[str] = (EMBED,)) -> Floats:
    """The stored features of these images, in this order, with the `encoders` side by side.

    The tables are read a row group at a time, so the result is the only copy in memory.
    """
    ends = np.cumsum([0, *feature_widths(project, encoders)])
    features = np.empty((len(md5s), ends[-1]), STORED)
    for name, start, end in zip(encoders, ends, ends[1:], strict=False):
        with _open_column(project, name) as (table, column):
            stored = pl.Series(table.read(["md5"])["md5"]).to_frame("md5").with_row_index()
            wanted = md5s.cast(pl.String).to_frame("md5").with_row_index("place")
            rows, places = (
                wanted.join(stored, on="md5").sort("index")["index", "place"].to_numpy().T
            )
            if len(rows) != len(md5s):
                raise RennetError(
                    "The stored features lack images that the tables in data/ name.",
                    "Run `dvc checkout` or `dvc repro` to bring them into step.",
                )
            first = 0
            for group in range(table.num_row_groups):
                size = table.metadata.row_group(group).num_rows
                if len(rows[here := slice(*rows.searchsorted([first, first + size]))]):
                    block = pl.Series(table.read_row_group(group, [column])[column]).to_numpy()
                    features[places[here], start:end] = block[rows[here] - first]
                first += size
    return features


def feature_widths(project: Project, encoders: Sequence[str]) -> list[int]:
    """Each encoder's number of features."""
    widths = []
    for name in encoders:
        with _open_column(project, name) as (table, column):
            widths.append(table.schema_arrow.field(column).type.list_size)
    return widths


@contextmanager
def _open_column(project: Project, encoder: str) -> Iterator[tuple[Any, str]]:
    """Open the table that has this encoder's features, and name their column."""
    import pyarrow.parquet as pq  # Polars can't read a single row group.
    from pyarrow import ArrowException

    name, column = (FEATURES, "features") if encoder == EMBED else (MORE_FEATURES, encoder)
    with require(path := project / name).open("rb") as file:
        try:
            table = pq.ParquetFile(file)
            version = (table.metadata.metadata or {}).get(FORMAT_KEY.encode(), b"1")
            check_format(path, {FORMAT_KEY: version.decode(errors="replace")})
            if column not in table.schema_arrow.names:
                raise RennetError(
                    f"{name} was not made with the encoder {encoder}.",
                    "Run `dvc repro`, with `embed_more` not frozen.",
                )
            yield table, column
        except (ArrowException, OSError) as error:
            raise damaged(path, first_line(error)) from None


def stored_features(project: Project) -> Embedder:
    """An `Embedder` that looks features up in the project's table, and runs no model."""
    return lambda files: read_features(project, pl.Series(list(files)))
