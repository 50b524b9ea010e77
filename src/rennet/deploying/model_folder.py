"""Writing the model's folder. It appears only once its own script has passed the trial."""

import shutil
from pathlib import Path

import polars as pl

from rennet.archive.snapshot import Snapshot
from rennet.base.progress import note
from rennet.deploying.findings import ExportedModel, Rounding
from rennet.deploying.model_card import write_model_card
from rennet.deploying.trial import Trial, require_agreement, run_script, trial_images
from rennet.exporting.writing import export_folder, require_replaceable
from rennet.project.csv_outputs import write_table
from rennet.project.paths import SNAPSHOT, Project, arm_file
from rennet.training.cells import read_probs
from rennet.training.serving import Served

# It lists each file with its digest, as in a data set's export.
CONTENTS = ".rennet-model.json"
GRAPH, SCRIPT = "model.onnx", "predict.py"


def write_model(
    project: Project,
    target: Path,
    cell: str | None,
    labels: str | None,
    int8: bool,
    unknown_from: str,
) -> ExportedModel:
    target = target.resolve()
    require_replaceable(project, target, CONTENTS)
    served = Served.of(project, cell, labels, unknown_from)
    arm = project.read(arm_file(served.description.get("arm", "raw")))
    test_probs = served.finish(read_probs(served.folder, arm)["test"])
    if class_map := served.class_map:
        canonical = [class_map.names[number] for number in class_map.canonical_of]
        arm = arm.with_columns(pl.col("target").replace(served.description["classes"], canonical))
    tried = trial_images(arm)
    images = Snapshot(project / SNAPSHOT).by_content(tried["md5"])
    probs, unknown = served.answer({image.md5: image for image in images})
    expected = [served.classes[number] for number in probs.argmax(axis=1)]

    from rennet.deploying.eight_bits import round_weights
    from rennet.deploying.graph import build_graph, save_graph  # torch takes seconds to import.

    note("Building the ONNX graph.")
    graph = build_graph(served)
    with export_folder(project, target, CONTENTS) as draft:
        save_graph(graph, draft / GRAPH)
        shutil.copyfile(Path(__file__).with_name(SCRIPT), draft / SCRIPT)
        classes = pl.DataFrame({"label": served.classes}).with_row_index()
        write_table(draft / "classes.csv", classes)
        trial, rounding = run_script(draft, images), None
        agrees = trial.gives(expected)
        require_agreement(agrees, trial.is_close(probs.max(axis=1), unknown))
        if int8:
            exact, float_megabytes = trial, _megabytes(draft)
            round_weights(graph)
            save_graph(graph, draft / GRAPH)
            trial = run_script(draft, images)
            rounding = _cost_of_rounding(exact, trial, tried, expected, float_megabytes)
        exported = ExportedModel(
            served.folder.name,
            len(classes),
            _megabytes(draft),
            len(tried),
            int(agrees.sum()),
            trial.seconds_to_start,
            trial.seconds_per_image,
            rounding,
        )
        inputs = [value.name for value in graph.graph.input]
        card = write_model_card(project, served, arm, test_probs, exported, inputs)
        (draft / "README.md").write_text(card, encoding="utf-8", newline="\n")
    return exported


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.glob(f"{GRAPH}*")) / 1e6


def _cost_of_rounding(
    exact: Trial, rounded: Trial, tried: pl.DataFrame, expected: list[str], float_megabytes: float
) -> Rounding:
    in_test = (tried["fate"] == "test").to_numpy()
    before, after = (trial.gives(tried["target"].to_list())[in_test] for trial in (exact, rounded))
    return Rounding(
        float_megabytes,
        agreeing=int(rounded.gives(expected).sum()),
        same_unknown=int((exact.answers["unknown"] == rounded.answers["unknown"]).sum()),
        tested=int(in_test.sum()),
        right_before=int(before.sum()),
        lost=int((before & ~after).sum()),
        won=int((after & ~before).sum()),
    )
