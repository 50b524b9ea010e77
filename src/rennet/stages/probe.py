"""Fit the linear probe for one arm."""

from dataclasses import asdict

from rennet.base.progress import note
from rennet.project.paths import RUNS, Project, arm_file
from rennet.split.arms import Task
from rennet.training.calibrated_probe import CalibratedProbe
from rennet.training.cells import cell_name, write_cell
from rennet.training.probe_inputs import ProbeInputs, describe_encoders


def run(project: Project, arm: str) -> None:
    table, inputs = project.read(arm_file(arm)), ProbeInputs.of(project)
    probe = CalibratedProbe.fit(table, inputs, project.params.probe, arm == "balanced")
    note(f"The {arm} probe does best on val with {probe.tuning}.")
    write_cell(
        project / RUNS / cell_name("probe", arm),
        weights={
            "mean": probe.model.mean,
            "scale": probe.model.scale,
            "weight": probe.model.weight,
            "bias": probe.model.bias,
        },
        description={
            "model": "probe",
            "arm": arm,
            "classes": Task.of(table).classes,
            "features": "each encoder's, L2-normalised, side by side",
            **describe_encoders(project),
            **asdict(probe.tuning),
        },
        arm=table,
        probs=probe.probs,
        confidence=probe.confidence,
    )
