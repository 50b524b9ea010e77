"""Score every model in every label space, and say where each point of accuracy came from."""

import polars as pl

from rennet.encoders.feature_table import read_features
from rennet.gain.breakdown import break_down, explain_models
from rennet.project.csv_outputs import write_table
from rennet.project.formats import write_json
from rennet.project.paths import (
    CLEANSE,
    DECOMPOSITION,
    RESULT_TABLES,
    TEST_PREDICTIONS,
    Project,
    arm_file,
)
from rennet.report.paper_tables import breakdown_table, paper_tables
from rennet.training.cells import named_cells
from rennet.training.choosing import rank_models
from rennet.training.scoring import list_predictions, score_cells


def run(project: Project) -> None:
    ablations, removed = _ablate(project) if project.params.cleanses else ({}, 0)
    results = score_cells(project)
    tables = paper_tables(results) | ablations

    steps = {model: break_down(results, model) for model in results.runs}
    scores = {model: results.summary(model) for model in results.runs}
    if project.params.evaluate.model == "best_on_val":
        ranked = rank_models(scores, list(named_cells(project.params)))
        scores = {model: scores[model] for model in ranked}
    project.write_metrics("evaluation", scores)
    project.write(TEST_PREDICTIONS, list_predictions(project, results))
    write_json(project / DECOMPOSITION, explain_models(results, steps, removed))
    for name, table in (tables | {"breakdown": breakdown_table(steps)}).items():
        write_table(project / RESULT_TABLES / f"{name}.csv", table)


def _ablate(project: Project) -> tuple[dict[str, pl.DataFrame], int]:
    """The tables of cleansing's ablation, and the number of images that cleansing removed."""
    from rennet.cleansing.ablation import ablation_tables

    assessed, arm = project.read(CLEANSE), project.read(arm_file("canonical"))
    features = read_features(project, arm["md5"])
    tables = ablation_tables(assessed, arm, features, project.params.cleanse)
    return tables, int((~assessed["keep"]).sum())
