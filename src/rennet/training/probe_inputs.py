"""What the probe sees: the L2-normalised features of each of its encoders, side by side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rennet.base.arrays import Floats
from rennet.encoders.feature_table import describe_encoder, describe_more_encoders, features_of
from rennet.project.paths import FEATURES, MORE_FEATURES, Project


@dataclass(frozen=True)
class ProbeInputs:
    """A table of `md5` and `features` for each encoder, `embed`'s first."""

    tables: list[pl.DataFrame]

    @staticmethod
    def of(project: Project) -> "ProbeInputs":
        tables = [project.read(FEATURES)]
        if names := project.params.probe.more_encoders:
            more = project.read(MORE_FEATURES)
            describe_more_encoders(project, names)  # Raises if one is missing.
            tables += [more.select("md5", features=more[name]) for name in names]
        return ProbeInputs(tables)

    def first_alone(self) -> "ProbeInputs":
        return ProbeInputs(self.tables[:1])

    @property
    def widths(self) -> list[int]:
        return [table["features"].head(1).to_numpy().shape[1] for table in self.tables]

    def features(self, md5s: pl.Series) -> Floats:
        """The features of these images, in this order."""
        return np.hstack([features_of(table, md5s) for table in self.tables])


def describe_encoders(project: Project) -> dict[str, Any]:
    """The entries of a probe's model.json that say which encoders it takes."""
    more = describe_more_encoders(project, project.params.probe.more_encoders)
    return describe_encoder(project) | more
