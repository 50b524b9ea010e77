"""Reading and writing the tables of features, which have a row per distinct image."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from rennet.base.arrays import STORED, Floats
from rennet.base.errors import RennetError
from rennet.encoders.stored_weights import EncoderWeights
from rennet.numerics.slicing import slices
from rennet.project.atomic_files import replace_file
from rennet.project.formats import FORMAT, FORMAT_KEY, encode_parquet, scan_parquet
from rennet.project.paths import FEATURES, MORE_FEATURES, Project

WEIGHTS_KEY, MORE_KEY = "encoder_weights", "more_encoders"
# In `cleanse.probes`, this stands for the `embed` stage's encoder.
EMBED = "embed"
# zstd would save 12% and take ten times as long to write.
LAYOUT = {"row_group_size": 8192, "compression": "uncompressed", "statistics": False}
ROWS_AT_ONCE = 4 * 8192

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

    The tables are read a few row groups at a time, so the result is the only copy in memory.
    """
    ends = np.cumsum([0, *feature_widths(project, encoders)])
    features = np.empty((len(md5s), ends[-1]), STORED)
    for name, start, end in zip(encoders, ends, ends[1:], strict=False):
        file, column = _column_of(name)
        with scan_parquet(project / file) as table:
            stored = table.select("md5").collect().with_row_index()
            wanted = md5s.cast(pl.String).to_frame("md5").with_row_index("place")
            found = wanted.join(stored, on="md5").sort("index")
            if len(found) != len(md5s):
                raise RennetError(
                    f"{file} lacks images that the other tables in data/ name.",
                    "Run `dvc checkout` or `dvc repro` to bring them into step.",
                )
            rows, places = found["index"].to_numpy(), found["place"].to_numpy()
            for part in slices(len(stored), ROWS_AT_ONCE):
                if len(rows[here := slice(*rows.searchsorted([part.start, part.stop]))]):
                    block = table.select(column)[part].collect().to_series().to_numpy()
                    features[places[here], start:end] = block[rows[here] - part.start]
    return features


def feature_widths(project: Project, encoders: Sequence[str]) -> list[int]:
    """Each encoder's number of features."""
    widths = []
    for file, column in map(_column_of, encoders):
        with scan_parquet(project / file) as table:
            kind = table.collect_schema().get(column)
        if not isinstance(kind, pl.Array):
            raise RennetError(
                f"{file} was not made with the encoder {column}.",
                "Run `dvc repro`, with `embed_more` not frozen.",
            )
        widths.append(kind.size)
    return widths


def _column_of(encoder: str) -> tuple[str, str]:
    return (FEATURES, "features") if encoder == EMBED else (MORE_FEATURES, encoder)


def stored_features(project: Project) -> Embedder:
    """An `Embedder` that looks features up in the project's table, and runs no model."""
    return lambda files: read_features(project, pl.Series(list(files)))
