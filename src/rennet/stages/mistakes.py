"""Say where the cross-validated probe fails, and whether more images would help."""

import polars as pl

from rennet.accuracy.cross_validation_folds import Folds
from rennet.accuracy.learning_curve import CURVE, GAINS, measure_curve
from rennet.accuracy.mistakes import (
    accuracy_by_class,
    confident_mistakes,
    confusions,
    rows_that_predict_uses,
    summarise_mistakes,
    without_predictions,
)
from rennet.project.csv_outputs import write_table
from rennet.project.paths import CV_PREDICTIONS, GROUPS, LEDGER, MISTAKE_TABLES, Project
from rennet.training.probe_inputs import ProbeInputs


def run(project: Project) -> None:
    predictions = project.read(CV_PREDICTIONS)
    rows = rows_that_predict_uses(predictions, project.params.probe.arms)
    tables = {
        "by_class": accuracy_by_class(rows),
        "confusions": confusions(rows),
        "confident_mistakes": confident_mistakes(rows),
        "learning_curve": CURVE.to_frame(),
        "gains_by_class": GAINS.to_frame(),
    }
    metrics = without_predictions()
    if len(rows):
        files = project.read(LEDGER)["path", "group", "user_group"]
        files = files.join(project.read(GROUPS)["path", "overlaps"], on="path")
        unscored, seed = _unscored(project, rows), project.params.evaluate.seed
        inputs = ProbeInputs.of(project).holding(pl.concat([rows["md5"], unscored["md5"]]))
        curve = measure_curve(predictions, rows["space"][0], files, inputs, seed, unscored)
        tables |= {"learning_curve": curve.table(), "gains_by_class": curve.gains_by_class()}
        metrics = summarise_mistakes(rows, tables["by_class"], tables["confusions"])
        metrics["more_images"] = curve.answer()
    for name, table in tables.items():
        write_table(project / MISTAKE_TABLES / f"{name}.csv", table)
    project.write_metrics("mistakes", metrics)


def _unscored(project: Project, rows: pl.DataFrame) -> pl.DataFrame:
    """The images of the folds that `rows` leave out, each with its `target` in the same names."""
    if len(rows) < project.params.evaluate.cv_images:
        return rows.clear()
    images = Folds.of_project(project).images.filter(scored=False)
    return images.with_columns(target="label") if rows["names"][0] == "raw" else images
