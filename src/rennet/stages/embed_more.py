"""Embed the kept images with cleansing's other encoders."""

import polars as pl

from rennet.archive.snapshot import Snapshot
from rennet.cleansing.evidence import more_features
from rennet.project.paths import MORE_FEATURES, SNAPSHOT, Project, arm_file


def run(project: Project) -> None:
    table = pl.DataFrame(schema={"md5": pl.String})
    if project.params.cleanses:
        md5s = project.read(arm_file("raw"))["md5"]
        sources = Snapshot(project / SNAPSHOT).by_md5(md5s)
        table = more_features(md5s, sources, project.params.cleanse)
    project.write(MORE_FEATURES, table)
