"""Fit the linear probe for one arm."""

from dataclasses import asdict

from rennet.base.arrays import Floats, Ints
from rennet.base.progress import note
from rennet.numerics.logistic import Linear
from rennet.project.paths import RUNS, Project, arm_file
from rennet.split.arms import Task
from rennet.training.cells import cell_name, write_cell
from rennet.training.confidence import features_by_fate, fit_confidence
from rennet.training.probe import fit_choice, tune_probe
from rennet.training.probe_inputs import ProbeInputs, describe_encoders


def run(project: Project, arm: str) -> None:
    table = project.read(arm_file(arm))
    task = Task.of(table)
    inputs = ProbeInputs.of(project)
    features = inputs.features(table["md5"])
    balanced = arm == "balanced"
    model, chosen = tune_probe(features, inputs.widths, task, project.params.probe.c, balanced)
    note(f"The {arm} probe does best on val with {chosen}.")
    probs = {fate: model.probs(features[task.rows[fate]]) for fate in ("val", "test")}

    def refit(features: Floats, targets: Ints) -> Linear:
        return fit_choice(features, inputs.widths, targets, len(task.classes), chosen)

    by_fate = features_by_fate(table, features)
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
            "features": "each encoder's, L2-normalised, side by side",
            **describe_encoders(project),
            **asdict(chosen),
        },
        arm=table,
        probs=probs,
        confidence=fit_confidence(table, by_fate, probs["val"], None if balanced else refit),
    )
