"""What the probe sees: the L2-normalised features of each of its encoders, side by side."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rennet.base.arrays import Floats
from rennet.encoders.feature_table import (
    EMBED,
    describe_encoder,
    describe_more_encoders,
    feature_widths,
    read_features,
)
from rennet.project.paths import Project


@dataclass(frozen=True)
class ProbeInputs:
    """`features` gives a row for each of some MD5s. `widths` are the encoders', `embed`'s first."""

    features: Callable[[pl.Series], Floats]
    widths: list[int]

    @staticmethod
    def of(project: Project) -> "ProbeInputs":
        names = project.params.probe.more_encoders
        describe_more_encoders(project, names)  # Raises if one is missing.
        read = partial(read_features, project, encoders=[EMBED, *names])
        return ProbeInputs(read, feature_widths(project, [EMBED, *names]))

    def holding(self, md5s: pl.Series) -> "ProbeInputs":
        """The same for these images alone, read once. It suits a caller that makes many fits."""
        rows = md5s.unique().to_frame("md5").with_row_index()
        held = self.features(rows["md5"])

        def features(some: pl.Series) -> Floats:
            found = some.to_frame("md5").join(rows, on="md5", how="left", maintain_order="left")
            return np.asarray(held[found["index"].to_numpy()])

        return ProbeInputs(features, self.widths)

    def first_alone(self) -> "ProbeInputs":
        return ProbeInputs(lambda md5s: self.features(md5s)[:, : self.widths[0]], self.widths[:1])


def describe_encoders(project: Project) -> dict[str, Any]:
    """The entries of a probe's model.json that say which encoders it takes."""
    more = describe_more_encoders(project, project.params.probe.more_encoders)
    return describe_encoder(project) | more
