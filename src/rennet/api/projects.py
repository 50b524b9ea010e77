"""Make a project, look after it, and take its data set away."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from rennet.api.arguments import StrPath
from rennet.base.progress import working

if TYPE_CHECKING:
    pass


@working("Making the project")
def init(
    directory: StrPath,
    archive: StrPath,
    *,
    preset: str = "default",
    merges: StrPath | None = None,
    catalog: StrPath | None = None,
    labels: StrPath | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
    class_names: StrPath | list[str] | None = None,
    leave_out: str | list[str] | None = None,
) -> None:
    """Make a git and DVC project in `directory` for an archive, ready for `dvc repro`.

    `merges` is a CSV with the columns `raw` and `canonical`, and `catalog` a CSV of known names.
    Both are copied into the project's `curation/`.

    `labels` is a manifest: a table with a row for each image, on disk or in the archive. The
    arguments after it are the params of `manifest`. `class_names` may be a file of names.
    """
    from rennet.project.locations import locate
    from rennet.scaffold.create import create_project
    from rennet.scaffold.manifest_check import manifest_options

    manifest = manifest_options(
        labels,
        class_names or [],
        leave_out or [],
        path_column=path_column,
        label_column=label_column,
        split_column=split_column,
        group_column=group_column,
        group_pattern=group_pattern,
    )
    merges, catalog = (None if path is None else Path(path) for path in (merges, catalog))
    create_project(Path(directory), locate(archive), preset, merges, catalog, manifest)


@working("Restoring the archive")
def restore(directory: StrPath, *, project: StrPath = ".") -> int:
    """Write the project's snapshot back as files into a new `directory`, and return their count."""
    from rennet.archive.manifests.storing import restore_manifest
    from rennet.archive.restoring import unpack
    from rennet.archive.snapshot import Snapshot
    from rennet.project.paths import SNAPSHOT, Project

    found, target = Project.find(Path(project)), Path(directory)
    return unpack(Snapshot(found / SNAPSHOT), target) + restore_manifest(found, target)


@working("Upgrading")
def upgrade(project: StrPath = ".") -> list[str]:
    """Bring a project's pipeline up to this version's, and return the files that changed."""
    from rennet.project.paths import Project
    from rennet.scaffold.upgrade import upgrade_project

    return upgrade_project(Project.find(Path(project)))


@working("Pinning the split")
def pin(project: StrPath = ".", *, extend: bool = False) -> int:
    """Write the last run's split to `curation/split.csv`, and return how many images it holds.

    With `extend`, the pins that stand are kept, and each class that has no test or val images draws
    some from its training images.
    """
    from rennet.project.paths import Project
    from rennet.split.pinning import pin_split

    return pin_split(Project.find(Path(project)), extend)


@working("Exporting")
def export(
    directory: StrPath,
    format: str = "imagefolder",
    *,
    labels: str = "raw",
    cleansed: bool | None = None,
    true_labels: bool = False,
    project: StrPath = ".",
) -> dict[str, int]:
    """Write the data set as `imagefolder`, `parquet`, `webdataset` or `manifest`, and count splits.

    `labels` is `raw` or `canonical`. `directory` must be new, empty, or an untouched export.
    What cleansing removed is left out, if the last run cleansed, unless `cleansed` is False. With
    `true_labels`, test gets the labels in `curation/truth.csv`, which must answer all of it.
    """
    from rennet.exporting.writing import export_dataset
    from rennet.project.paths import Project

    found = Project.find(Path(project))
    return export_dataset(found, Path(directory), format, labels, cleansed, true_labels)


@working("Looking up the file")
def explain(file: StrPath, *, project: StrPath = ".") -> str:
    """What became of a file, and why. `file` is its path in the archive, or on disk."""
    from rennet.project.paths import Project
    from rennet.report.explanation import explain_file

    return explain_file(Project.find(Path(project)), os.fspath(file))
