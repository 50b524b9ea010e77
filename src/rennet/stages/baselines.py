"""Train the models that price the cleaning."""

from rennet.project.paths import BASELINES, Project


def run(project: Project) -> None:
    (project / BASELINES).mkdir(exist_ok=True)
