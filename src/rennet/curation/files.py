"""Read the files in `curation/`, parse the cells that they share, and keep their old versions."""

import hashlib
import time
from pathlib import Path

from rennet.base.errors import RennetError
from rennet.base.limits import MOST_TABLE_BYTES
from rennet.curation.tables import Row, table_bytes
from rennet.project.atomic_files import replace_file
from rennet.project.formats import read_json
from rennet.project.paths import (
    CATALOG,
    COPY_FIXES,
    CURATION,
    CURATION_FORMAT,
    FILTER_LABELS,
    HISTORY,
    LABEL_FIXES,
    MERGES,
    PINS,
    TRUTH,
    Project,
)

KEEP_WORDS = dict.fromkeys(["yes", "y", "true", "1", "1.0", "keep", "good"], True) | dict.fromkeys(
    ["no", "n", "false", "0", "0.0", "drop", "bad"], False
)
# The columns that each table must have: at least one from each inner list.
COLUMNS = {
    FILTER_LABELS: [["path", "md5"], ["keep"]],
    LABEL_FIXES: [["path", "md5"], ["right", "new_label"]],
    COPY_FIXES: [["path", "md5"], ["other_path", "other_md5"], ["same"]],
    MERGES: [["raw"], ["canonical"]],
    PINS: [["path", "md5"], ["split", "fate"]],
    TRUTH: [["path", "md5"], ["true_label"]],
}
# The tables that a stage reads.
STAGE_INPUTS = (*COLUMNS, CATALOG)


def check_curation_format(project: Project) -> None:
    """Raise if `curation/` is in an unknown format. With no `format.json`, it is format 1."""
    if (project / CURATION_FORMAT).exists():
        read_json(project / CURATION_FORMAT, f"Restore it with `git checkout {CURATION_FORMAT}`.")


def read_curation(project: Project, name: str) -> bytes:
    """The bytes of a table that must exist."""
    path = project / name
    if not path.is_file():
        raise RennetError(f"{path} does not exist.", "Restore it, or make it: it may be empty.")
    return read_optional(project, name)


def read_optional(project: Project, name: str) -> bytes:
    """The bytes of a table, or no bytes if the project lacks it."""
    check_curation_format(project)
    return table_bytes(project / name) if (project / name).exists() else b""


def yes_or_no(row: Row, column: str) -> bool:
    if (answer := KEEP_WORDS.get(row[column].casefold())) is None:
        raise RennetError(f"{row.where}: {column} is {row[column]!r}.", "Write yes or no.")
    return answer


def image_named(row: Row, prefix: str = "") -> tuple[str, str]:
    """The (path, md5) by which a row names an image. One of them may be blank."""
    path, md5 = row[f"{prefix}path"], row[f"{prefix}md5"]
    if not path and not md5:
        raise RennetError(f"{row.where} names no image.", "Give its path in the archive.")
    return path, md5.casefold()


def keep_history(project: Project) -> None:
    """Copy each curation file into the history, which git and `dvc exp apply` don't touch."""
    for file in sorted((project.checkout / CURATION).glob("*.csv")):
        name = f"{CURATION}/{file.name}"
        # A file that no stage reads is skipped if it is too large, instead of being an error.
        if name in STAGE_INPUTS or file.stat().st_size <= MOST_TABLE_BYTES:
            keep_version(project, name, table_bytes(file))


def keep_version(project: Project, name: str, data: bytes) -> None:
    """Copy `data` into the history of the curation file `name`, unless it is there."""
    ending = f"-{hashlib.sha256(data).hexdigest()[:8]}{Path(name).suffix}"
    versions = project.checkout / HISTORY / Path(name).stem
    if not any(file.name.endswith(ending) for file in versions.glob("*")):
        replace_file(versions / f"{time.strftime('%Y%m%d-%H%M%S')}{ending}", data, versions)
