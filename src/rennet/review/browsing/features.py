"""What is computed from a run's features. Each function here is for `Run.once`."""

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.filtering.example_rules import Likeness
from rennet.review.browsing.catalog import catalog
from rennet.review.run import Run
from rennet.searching.index import FeatureIndex
from rennet.searching.layout import cached_layout


def index(run: Run) -> FeatureIndex:
    return FeatureIndex.of(run.project)


def feature_rows(run: Run) -> Ints:
    """For each id, its row in the `index`, or -1 if it has no picture."""
    shown = run.once(catalog).shown
    return np.where(shown["group"].is_null(), -1, run.once(index).rows(shown["md5"]))


def likeness(run: Run) -> Likeness:
    found = run.once(index)
    images = run.once(catalog).files.drop_nulls("group").select("md5", "given", label="folder")
    return Likeness(found.md5s, found.features, images)


def places(run: Run) -> Floats:
    """For each id, its place on the map, or NaNs. Hidden images have no say in the layout."""
    rows = run.once(feature_rows)
    placed = np.full((len(rows), 2), np.nan, np.float32)
    placed[rows >= 0] = cached_layout(run.once(index).features[rows[rows >= 0]])
    return placed


def by_id(run: Run, values: Floats) -> Floats:
    """Turn a value for each row of the `index` into one for each id. NaN stands for no picture."""
    rows = run.once(feature_rows)
    return np.where(rows >= 0, values[rows], np.nan)
