"""The table of CLIP features: a row per distinct image."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from rennet.base.arrays import Floats
from rennet.store.project import FEATURES, Project

# Gives the features of some files, which are keyed by MD5, in their order.
Embedder = Callable[[Mapping[str, Any]], Floats]


def features_table(md5s: Sequence[str], features: Floats) -> pl.DataFrame:
    return pl.DataFrame({"md5": md5s, "features": features})


def features_of(table: pl.DataFrame, md5s: pl.Series) -> Floats:
    """The features of these images, in this order."""
    return md5s.to_frame("md5").join(table, on="md5", maintain_order="left")["features"].to_numpy()


def stored_features(project: Project) -> Embedder:
    return lambda files: features_of(project.read(FEATURES), pl.Series(list(files)))
