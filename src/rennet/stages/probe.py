"""Fit the linear probe for one arm."""

from rennet.base.progress import note
from rennet.encoders.feature_table import describe_encoder, features_of
from rennet.project.paths import FEATURES, RUNS, Project, arm_file
from rennet.split.arms import Task
from rennet.training.cells import cell_name, write_cell
from rennet.training.probe import fit_probe


def run(project: Project, arm: str) -> None:
    table = project.read(arm_file(arm))
    task = Task.of(table)
    features = features_of(project.read(FEATURES), table["md5"])
    cs = project.params.probe.c
    model = fit_probe(features, task.targets, task.rows, len(task.classes), cs, arm == "balanced")
    note(f"The {arm} probe does best on val with C = {model.c:g}.")
    write_cell(
        project / RUNS / cell_name("probe", arm),
        weights={
            "mean": model.mean,
            "scale": model.scale,
            "weight": model.weight,
            "bias": model.bias,
        },
        description={
            "model": "probe",
            "arm": arm,
            "classes": task.classes,
            **describe_encoder(project),
            "c": model.c,
        },
        arm=table,
        probs={fate: model.probs(features[task.rows[fate]]) for fate in ("val", "test")},
    )
