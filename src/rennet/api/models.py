"""Use a project's trained models."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rennet.api.arguments import StrPath, as_paths
from rennet.base.progress import working

if TYPE_CHECKING:
    import polars as pl

    from rennet.deploying.findings import ExportedModel


@working("Predicting")
def predict(
    paths: StrPath | Iterable[StrPath],
    *,
    cell: str | None = None,
    labels: str | None = None,
    top: int = 5,
    unknown_from: str = "probe",
    project: StrPath = ".",
) -> "pl.DataFrame":
    """The `top` labels of each image, as rows of `path`, `rank`, `label` and `probability`.

    `paths` are files or folders. A file that can't be read has one row, with its `problem`.
    `unknown` is true if the image is like none of the classes. `cell` is a folder's name in
    `data/runs`, and by default the model that is best on val. `labels` is `raw` or `canonical`, and
    by default what the cell was trained on. A fine-tuned cell takes `unknown` from the project's
    probe, unless `unknown_from` is `own`.
    """
    from rennet.project.paths import Project
    from rennet.training.predicting import predict_files

    return predict_files(
        Project.find(Path(project)), as_paths(paths), cell, labels, top, unknown_from
    )


@working("Exporting the model")
def export_model(
    directory: StrPath,
    *,
    cell: str | None = None,
    labels: str | None = None,
    int8: bool = False,
    unknown_from: str = "probe",
    project: StrPath = ".",
) -> "ExportedModel":
    """Write the model of `predict` to a new folder, as ONNX with a script and a card.

    Nothing is written unless the script agrees with `predict` on 99% of the images that it is tried
    on. With `int8`, the weights are then rounded to 8 bits, and the result says what that cost.
    """
    from rennet.deploying.model_folder import write_model
    from rennet.project.paths import Project

    return write_model(
        Project.find(Path(project)), Path(directory), cell, labels, int8, unknown_from
    )
