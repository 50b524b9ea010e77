"""Reading and writing the tables of features, which have a row per distinct image."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from rennet.base.arrays import Floats
from rennet.base.errors import RennetError
from rennet.encoders.stored_weights import EncoderWeights
from rennet.project.atomic_files import replace_file
from rennet.project.formats import FORMAT, FORMAT_KEY, encode_parquet
from rennet.project.paths import FEATURES, MORE_FEATURES, Project

WEIGHTS_KEY, MORE_KEY = "encoder_weights", "more_encoders"

# A function from files, keyed by MD5, to a row of features for each.
Embedder = Callable[[Mapping[str, Any]], Floats]


def write_features(
    project: Project, md5s: Sequence[str], features: Floats, weights: EncoderWeights
) -> None:
    """Write the table, and record in its metadata which `weights` made the features."""
    table = pl.DataFrame({"md5": md5s, "features": features})
    metadata = {FORMAT_KEY: str(FORMAT), WEIGHTS_KEY: weights.model_dump_json()}
    replace_file(project / FEATURES, encode_parquet(table, metadata=metadata))


def write_more_features(project: Project, table: pl.DataFrame, encoders: Mapping[str, Any]) -> None:
    """Write what `more_features` gives. The `encoders` go into the table's metadata."""
    metadata = {FORMAT_KEY: str(FORMAT), MORE_KEY: json.dumps(encoders)}
    replace_file(project / MORE_FEATURES, encode_parquet(table, metadata=metadata))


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
    """The features of these images, in this order."""
    return md5s.to_frame("md5").join(table, on="md5", maintain_order="left")["features"].to_numpy()


def stored_features(project: Project) -> Embedder:
    """An `Embedder` that looks features up in the project's table, and runs no model."""
    return lambda files: features_of(project.read(FEATURES), pl.Series(list(files)))
