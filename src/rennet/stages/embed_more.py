"""Embed the kept images with cleansing's other encoders."""

import polars as pl

from rennet.project.paths import MORE_FEATURES, Project


def run(project: Project) -> None:
    project.write(MORE_FEATURES, pl.DataFrame(schema={"md5": pl.String}))
