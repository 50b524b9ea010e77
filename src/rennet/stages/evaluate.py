"""Score every recogniser in every label space, from the saved probabilities."""

from collections.abc import Sequence
from typing import Any

from rennet.core.arms import Task
from rennet.core.evaluation import mean_over_seeds, score_run
from rennet.store.cells import cell_name, read_probs
from rennet.store.project import RUNS, Project, arm_file


def run(project: Project) -> None:
    tables = {arm: project.read(arm_file(arm)) for arm in ("raw", "canonical")}
    raw, canonical = Task.of(tables["raw"]), Task.of(tables["canonical"])

    def score(model: str, arms: Sequence[str], seed: int | None = None) -> dict[str, Any]:
        # Cells come from the params: ones that they no longer name may still lie on disk.
        cells = {arm: project / RUNS / cell_name(model, arm, seed) for arm in arms}
        return score_run({arm: read_probs(cells[arm], tables[arm]) for arm in arms}, raw, canonical)

    train, models = project.params.train, {}
    for backbone in train.backbones if train.has_cells else []:
        runs = {str(seed): score(backbone, train.arms, seed) for seed in train.seeds}
        models[backbone] = mean_over_seeds(list(runs.values()))
        if len(runs) > 1:
            models[backbone]["seeds"] = runs
    if project.params.probe.arms:
        models["probe"] = score("probe", project.params.probe.arms)
    project.write_metrics("evaluation", models)
