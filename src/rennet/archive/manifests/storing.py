"""The user's manifest: reading it where it lies, and the copy that is versioned."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import polars as pl

from rennet.archive.entries import READ_ERRORS, problem_of
from rennet.archive.manifests.finding import ManifestFile
from rennet.archive.opening import Archive
from rennet.archive.snapshot import Snapshot, Stored
from rennet.base.errors import RennetError
from rennet.base.limits import MOST_TABLE_BYTES
from rennet.curation.tables import table_bytes
from rennet.project.paths import Project

MANIFEST_COPY = "data/manifest_copy.parquet"
UNMATCHED_ROWS = "data/unmatched_rows.csv"
# One row, or none if the user gave no table. DVC needs the output either way.
COPY = pl.Schema({"name": pl.String, "data": pl.Binary, "inside": pl.Boolean})


def on_disk(file: str, checkout: Path, paths: Sequence[str]) -> Path | None:
    """Where `manifest.file` lies, or None if it is one of the archive's own `paths`."""
    return None if file in paths else checkout / os.path.expanduser(file)  # noqa: PTH111


def load_manifest(file: str, location: Path | None, archive: Archive) -> ManifestFile:
    """Read `manifest.file` from `location`, which is what `on_disk` returned."""
    if location is None:
        return ManifestFile(file, read_member(archive, file), inside=True)
    if not location.is_file():
        raise RennetError(
            f"The manifest {file} is not a file, in the archive or on disk.",
            "Give the table's path with --labels (manifest.file in params.yaml).\n"
            "To work from the snapshot instead, run `dvc pull`, then `dvc freeze survey ingest`.",
        )
    name = os.fsencode(location.name).decode(errors="replace")
    return ManifestFile(name, table_bytes(location))


def read_member(archive: Archive, path: str) -> bytes:
    try:
        with archive.open(path) as file:
            data = file.read(MOST_TABLE_BYTES + 1)
    except READ_ERRORS as error:
        raise RennetError(
            f"{path} in the archive can't be read: {problem_of(error)}", "Get a whole copy of it."
        ) from None
    if len(data) > MOST_TABLE_BYTES:
        raise RennetError(
            f"{path} has more than the {MOST_TABLE_BYTES:,} bytes that a table may have.",
            "Check that it is the right file, and delete the rows and columns that you don't need.",
        )
    return data


def copy_manifest(project: Project, archive: Archive, paths: Sequence[str]) -> None:
    """Store the manifest's bytes, so that no later stage needs the file."""
    rows = []
    if file := project.params.manifest.file:
        location = on_disk(file, project.checkout, paths)
        manifest = load_manifest(file, location, archive)
        rows.append((manifest.name, manifest.data, manifest.inside))
    project.write(MANIFEST_COPY, pl.DataFrame(rows, schema=COPY, orient="row"))


def read_copy(project: Project) -> ManifestFile | None:
    rows = project.read(MANIFEST_COPY).rows()
    return ManifestFile(*rows[0]) if rows else None


def reader_of(snapshot: Snapshot) -> Callable[[str], bytes]:
    """A function from a file's path to its bytes. It is quick enough to call for every file."""

    @cache
    def files() -> dict[str, Stored]:
        held = snapshot.index.drop_nulls("md5")
        return dict(zip(held["path"], snapshot.by_content(held["md5"]), strict=True))

    return lambda path: b"".join(files()[path].blocks())
