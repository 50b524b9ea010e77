"""Fine-tune one backbone, for one arm and one seed."""

from dataclasses import asdict

from rennet.archive.snapshot import Snapshot
from rennet.config import CLEANSING_ARMS
from rennet.project.paths import RUNS, SNAPSHOT, Project, arm_file
from rennet.split.arms import Task, images_before_cleansing
from rennet.training.cells import cell_name, write_cell
from rennet.training.confidence import fit_confidence
from rennet.training.finetune import fine_tune


def run(project: Project, backbone: str, arm: str, seed: str) -> None:
    table = project.read(arm_file(arm))
    task = Task.of(table)
    pictures = Snapshot(project / SNAPSHOT).by_content(table["md5"])
    params = project.params.train
    model = fine_tune(
        pictures,
        task.targets,
        task.rows,
        len(task.classes),
        backbone,
        int(seed),
        params,
        arm == "balanced",
        images_before_cleansing(table) if arm in CLEANSING_ARMS else None,
    )
    write_cell(
        project / RUNS / cell_name(backbone, arm, int(seed)),
        weights=model.weights,
        description={
            "model": backbone,
            "arm": arm,
            "seed": int(seed),
            "classes": task.classes,
            "parameters": model.parameters,
            "inputs": asdict(model.inputs),
            "recipe": params.recipe(),
            "kept_epoch": model.kept_epoch,
            "history": [asdict(epoch) for epoch in model.history],
        },
        arm=table,
        probs={"val": model.val_probs, "test": model.test_probs},
        confidence=fit_confidence(table, model.features, model.val_probs),
    )
