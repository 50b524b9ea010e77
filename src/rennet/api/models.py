"""Use a project's trained models."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rennet.api.arguments import StrPath, as_paths

if TYPE_CHECKING:
    import polars as pl


def predict(
    paths: StrPath | Iterable[StrPath],
    *,
    cell: str | None = None,
    labels: str | None = None,
    top: int = 5,
    project: StrPath = ".",
) -> "pl.DataFrame":
    """The `top` labels of each image, as rows of `path`, `rank`, `label` and `probability`.

    `paths` are files or folders. A file that can't be read has one row, with its `problem`. `cell`
    is a folder's name in `data/runs`, and by default the first model's cleansed arm, or else its
    raw one. `labels` is `raw` or `canonical`, and by default what the cell was trained on.
    """
    from rennet.project.paths import Project
    from rennet.training.predicting import predict_files

    return predict_files(Project.find(Path(project)), as_paths(paths), cell, labels, top)


def export_model() -> None:
    raise NotImplementedError
