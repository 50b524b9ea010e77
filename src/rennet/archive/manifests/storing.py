"""The user's manifest: reading it where it lies, and the copy that is versioned."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from itertools import count
from pathlib import Path

import polars as pl

from rennet.archive.entries import READ_ERRORS, problem_of
from rennet.archive.manifests.finding import ManifestFile
from rennet.archive.opening import Archive
from rennet.archive.safety import MANAGED, hide_from_git
from rennet.archive.snapshot import Snapshot, Stored
from rennet.base.errors import RennetError
from rennet.base.limits import MOST_TABLE_BYTES
from rennet.base.progress import note
from rennet.curation.tables import table_bytes
from rennet.project.atomic_files import replace_file
from rennet.project.checked_files import read_blocks
from rennet.project.git import run_tool
from rennet.project.paths import MANIFEST_COPY, Project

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
    data = bytearray()
    try:
        with archive.open(path) as file:
            for block in read_blocks(file):
                data += block
                if len(data) > MOST_TABLE_BYTES:
                    break
    except READ_ERRORS as error:
        raise RennetError(
            f"{path} in the archive can't be read: {problem_of(error)}", "Get a whole copy of it."
        ) from None
    if len(data) > MOST_TABLE_BYTES:
        raise RennetError(
            f"{path} has more than the {MOST_TABLE_BYTES:,} bytes that a table may have.",
            "Check that it is the right file, and delete the rows and columns that you don't need.",
        )
    return bytes(data)


def copy_manifest(project: Project, archive: Archive, paths: Sequence[str]) -> None:
    """Store the manifest's bytes, so that no later stage needs the file."""
    rows = []
    if file := project.params.manifest.file:
        location = on_disk(file, project.checkout, paths)
        if location:
            _guard(project.checkout, location)
        manifest = load_manifest(file, location, archive)
        rows.append((manifest.name, manifest.data, manifest.inside))
    project.write(MANIFEST_COPY, pl.DataFrame(rows, schema=COPY, orient="row"))


def _guard(checkout: Path, location: Path) -> None:
    """Keep a manifest in the project out of the reach of `dvc exp apply`, as an archive is."""
    if (name := name_in_project(checkout, location)) and location.is_file():
        tracked = (checkout / ".git").exists() and run_tool(
            checkout, "git", "--literal-pathspecs", "ls-files", "--", name
        )
        if tracked or name.startswith(("data/", *(f"{folder}/" for folder in MANAGED))):
            raise RennetError(
                f"The manifest {name} lies where DVC or git may write over it, as `dvc exp apply` "
                "does.",
                "Move it out of the project, and set manifest.file to its new path. Rennet "
                "versions a copy.",
            )
        note(
            f"The manifest {name} lies inside the project, where `git clean -fdx` would delete it. "
            "Move it out, and set manifest.file to its new path."
        )
    hide_from_git(checkout, location)


def name_in_project(root: Path, location: Path) -> str | None:
    """The path below `root` of the file that `location` is or links to, if it lies there."""
    root, location = root.resolve(), location.resolve()
    return location.relative_to(root).as_posix() if location.is_relative_to(root) else None


def restore_manifest(project: Project, target: Path) -> int:
    """Write a manifest that lay outside the archive into `target`. Returns 1 if there is one."""
    manifest = read_copy(project) if (project / MANIFEST_COPY).exists() else None
    if manifest is None or manifest.inside:
        return 0
    name = Path(manifest.name).name
    files = (target / f"{'manifest-' * repeats}{name}" for repeats in count())
    replace_file(file := next(file for file in files if not os.path.lexists(file)), manifest.data)
    note(f"The manifest lay outside the archive, and is restored as {file}.")
    return 1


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
