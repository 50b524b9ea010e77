"""Cross-validate the probe and its gains."""

import polars as pl

from rennet.project.paths import CV_PREDICTIONS, Project


def run(project: Project) -> None:
    project.write(CV_PREDICTIONS, pl.DataFrame(schema={"md5": pl.String}))
    project.write_metrics("cross_validation", {})
