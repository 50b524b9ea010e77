"""Cross-validate the probe and its gains, on train and val."""

import polars as pl

from rennet.accuracy.cross_validation import (
    CV_SCHEMA,
    predict_folds,
    summarise_folds,
    without_folds,
)
from rennet.accuracy.cross_validation_folds import Cleanser, Folds
from rennet.base.progress import note
from rennet.cleansing.evidence import judge_labels, stored_evidence
from rennet.merges.tables import read_merge_map
from rennet.project.paths import CV_PREDICTIONS, MERGE_MAP, Project, arm_file
from rennet.training.baselines import Lineup
from rennet.training.cells import read_description
from rennet.training.probe import Tuning
from rennet.training.probe_inputs import ProbeInputs


def run(project: Project) -> None:
    lineup, params = Lineup(project), project.params.evaluate
    folds = Folds.of_project(project)
    tunings = {
        arm: Tuning.of(read_description(lineup.folder("probe", arm, None)))
        for arm, _ in lineup.cells.get("probe", [])
    }
    if why := folds.why_impossible() if tunings else "probe.arms is empty.":
        note(f"There is no cross-validated accuracy. {why}")
        project.write(CV_PREDICTIONS, CV_SCHEMA.to_frame())
        project.write_metrics("cross_validation", without_folds(why))
        return

    cleanser = _cleanser(project, folds.images) if "random_removal" in tunings else None
    scrape, merge_map = project.read(arm_file("scrape")), read_merge_map(project / MERGE_MAP)
    training = folds.training(tunings, scrape, cleanser)
    features = ProbeInputs.of(project).holding(pl.concat([folds.images["md5"], scrape["md5"]]))
    predictions = predict_folds(folds.images, training, features, merge_map, [*tunings.values()])
    project.write(CV_PREDICTIONS, predictions)
    project.write_metrics("cross_validation", summarise_folds(predictions, params))


def _cleanser(project: Project, images: pl.DataFrame) -> Cleanser | None:
    """Cleansing that sees only one fold's training images. None if it can't run, or was vetoed."""
    outcome = project.read_metrics("cleanse")
    if not outcome["ran"] or outcome["vetoed"]:
        return None
    evidence = stored_evidence(project, images)
    return lambda fitted: judge_labels(images, evidence, fitted, project.params.cleanse).keep
