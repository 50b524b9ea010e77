"""Compute each distinct image's features with cleansing's other encoders, if an arm needs them."""

import polars as pl

from rennet.archive.inventory import labelled_images
from rennet.archive.snapshot import Snapshot
from rennet.encoders.more_features import more_features
from rennet.project.cluster import workers_of
from rennet.project.paths import FILES, MORE_FEATURES, SNAPSHOT, Project


def run(project: Project) -> None:
    table, params = pl.DataFrame(schema={"md5": pl.String}), project.params
    if params.cleanses:
        md5s = labelled_images(project.read(FILES))["md5"]
        sources = Snapshot(project / SNAPSHOT).by_md5(md5s)
        table = more_features(md5s, sources, params.cleanse, workers_of(params.cluster))
    project.write(MORE_FEATURES, table)
