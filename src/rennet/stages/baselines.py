"""Train the models that price the cleaning, and the cleansed arm's control."""

from collections.abc import Mapping
from dataclasses import asdict

from rennet.gain.evaluation import ONE_ENCODER
from rennet.gain.outputs import LazyRows, Values
from rennet.project.formats import write_json
from rennet.project.paths import BASELINES, SNAPSHOT, Project
from rennet.split.arms import Task
from rennet.training.baselines import Lineup
from rennet.training.calibrated_probe import CalibratedProbe
from rennet.training.cells import write_predictions
from rennet.training.probe import tune_probe
from rennet.training.probe_inputs import ProbeInputs

# Only top-1 and top-5 are taken from these models, so they store this many classes of each image.
TOP = 100


def run(project: Project) -> None:
    lineup, params, trained = Lineup(project), project.params, []
    inputs = ProbeInputs.of(project)
    for model, arm, seed in lineup.to_train():
        table, folder = lineup.table(arm), lineup.folder(model, arm, seed)
        description: dict[str, object] = {"model": model, "arm": arm}
        probs: Mapping[str, Values]
        if seed is None and arm == "raw":  # Rescoring needs its probabilities calibrated too.
            whole = CalibratedProbe.fit(table, inputs, params.probe)
            probs, description = whole.probs, description | asdict(whole.tuning)
            del whole
        elif seed is None:
            task, seen = Task.of(table), inputs.first_alone() if arm == ONE_ENCODER else inputs
            features = seen.features(table["md5"])
            probe, chosen = tune_probe(features, seen.widths, task, params.probe)
            probs = {
                fate: LazyRows.of(probe.probs, features, task.rows[fate])
                for fate in ("val", "test")
            }
            del features
            description |= asdict(chosen)
        else:
            from rennet.archive.snapshot import Snapshot
            from rennet.training.controls import control_probs  # torch takes seconds to import.

            pictures = Snapshot(project / SNAPSHOT).by_content(table["md5"])
            probs = control_probs(table, pictures, model, seed, params.train)
            description["seed"] = seed
        top = None if arm == "raw" else TOP  # Rescoring sums all of the raw arm's.
        write_predictions(folder, description, table, probs, top)
        del probs  # Free them before the next fit.
        trained.append(folder.name)
    # Also so that the folder is never empty, which a DVC remote could not restore.
    write_json(project / BASELINES / "trained.json", {"cells": trained})
