"""Which model a project hands over: the one that is best on val."""

from collections.abc import Mapping
from typing import Any

from rennet.config import COMPARED
from rennet.project.paths import METRICS, RUNS, Project, arm_file
from rennet.split.arms import Task
from rennet.training.cells import cell_name, named_cells, read_description


def rank_models(scores: Mapping[str, Mapping[str, Any]], named: list[str]) -> list[str]:
    """Order the models of `scores` with the best on val first, and the others as they are.

    Only the `named` ones have weights, so only they compete. They are compared in one setting that
    all have, or not at all. A tie goes to the probe, which is the cheapest to train again.
    """
    shared = [space for space in COMPARED if all(space in scores[model] for model in named)]
    if not shared:
        return list(scores)
    best = max(named, key=lambda model: (scores[model][shared[0]]["val_top1"], model == "probe"))
    return [best, *(model for model in scores if model != best)]


def default_cell(project: Project, labels: str | None = None) -> str:
    """Name the cell that `predict` uses: the chosen model's cleansed arm, its raw one or its first.

    The cleansed arm has canonical labels, so it serves for raw `labels` only if nothing is merged.
    """
    named = named_cells(project.params)
    evaluated = (project / METRICS / "evaluation.json").exists()
    ranked = [*(project.read_metrics("evaluation") if evaluated else []), *named]
    model = next(model for model in ranked if model in named)
    names = {arm: cell_name(model, arm, seed) for arm, seed in reversed(named[model])}
    if "cleansed" in names and (project / RUNS / names["cleansed"]).exists():
        description = read_description(project / RUNS / names["cleansed"])
        if labels != "raw" or not has_merged_labels(project, description):
            return names["cleansed"]
    return names.get("raw", names[named[model][0][0]])


def has_merged_labels(project: Project, description: dict[str, Any]) -> bool:
    if description.get("arm", "raw") == "raw":
        return False
    return bool(description["classes"] != Task.of(project.read(arm_file("raw"))).classes)
