"""Estimate the true accuracy from a sample of answers."""

from rennet.project.paths import TRUTH_QUEUE, Project


def run(project: Project) -> None:
    (project / TRUTH_QUEUE).write_text("path,md5,label\n")
    project.write_metrics("truth", {})
