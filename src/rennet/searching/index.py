"""A project's features in memory, for exact search by cosine."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Floats, Ints
from rennet.project.paths import FEATURES, Project


@dataclass(frozen=True)
class FeatureIndex:
    """A row of unit-length `features` for each of `md5s`.

    They are held as float32, since NumPy has no fast product for the stored float16.
    """

    md5s: pl.Series
    features: Floats

    @staticmethod
    def of(project: Project) -> "FeatureIndex":
        table = project.read(FEATURES)
        width = table["features"].arr.len()[0]
        features = table["features"].cast(pl.Array(pl.Float32, width)).to_numpy()
        return FeatureIndex(table["md5"], features)

    def rows(self, md5s: pl.Series) -> Ints:
        """The row of each MD5, or -1 if it has none."""
        known = self.md5s.to_frame("md5").with_row_index()
        found = md5s.to_frame("md5").join(known, on="md5", how="left", maintain_order="left")
        return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()

    def cosines(self, query: Floats) -> Floats:
        """Each row's cosine to `query`, which may have any length."""
        direction = query / max(float(np.linalg.norm(query)), 1e-12)
        return np.asarray(self.features @ direction.astype(np.float32))


def best_matches(
    images: pl.DataFrame, index: FeatureIndex, query: Floats, top: int
) -> pl.DataFrame:
    """The `top` rows of `images` that are nearest to `query`, best first, with their `score`."""
    scores = pl.DataFrame({"md5": index.md5s, "score": index.cosines(query)})
    return images.join(scores, on="md5").sort(-pl.col("score"), "path").head(top)
