"""Where `rennet diff --out` writes: never over the user's data, nor into the project's."""

import re
from contextlib import suppress
from pathlib import Path

from rennet.base.errors import RennetError
from rennet.project.atomic_files import is_stream
from rennet.project.csv_outputs import require_writable
from rennet.project.paths import CURATION, METRICS, Project

# How the table begins, also once a spreadsheet has saved it again.
OWN_TABLE = re.compile(rb"\W*path\W+change\W+before\W+after")


def require_free(path: Path, project: Project) -> None:
    """Refuse a path in the archive or the project's own folders, and any file but a diff's."""
    require_writable(path, example="changes.csv")
    if is_stream(path):
        return
    folders = {project / name: f"the project's {name}/" for name in (CURATION, METRICS, "data")}
    with suppress(RennetError):  # The params may be from another release, or being edited.
        archive = project.archive
        if isinstance(archive, Path) and not project.root.is_relative_to(archive.resolve()):
            folders[archive] = "the archive"
    fix = "Name another --out, such as changes.csv."
    for folder, name in folders.items():
        if any(inner.is_relative_to(folder.resolve()) for inner in _spellings(path)):
            raise RennetError(f"{path} is in {name}, which a diff never changes.", fix)
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not OWN_TABLE.match(file.read(100)):
                raise RennetError(f"{path} exists, and is not the table of an earlier diff.", fix)


def _spellings(path: Path) -> tuple[Path, Path]:
    """Where `path` leads, and where it lies if it is itself a link."""
    return path.resolve(), path.parent.resolve() / path.name
