"""Changing `curation/`: saving a decision, undoing it, and undoing what `dvc exp apply` did.

An apply puts an experiment's tables in place of the user's. Before anything reads or changes
them, the user's are put back, together with whatever was edited since the apply.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from filelock import FileLock

from rennet.base.errors import RennetError
from rennet.base.progress import note
from rennet.curation.applies import Applies, Files
from rennet.curation.editing import (
    Cells,
    TableKind,
    changed_rows,
    merge_lines,
    merge_rows,
    with_rows,
)
from rennet.curation.files import (
    COLUMNS,
    STAGE_INPUTS,
    check_curation_format,
    keep_history,
    keep_version,
    read_optional,
)
from rennet.project.atomic_files import replace_file
from rennet.project.paths import (
    CATALOG,
    COPY_FIXES,
    CURATION,
    FILTER_LABELS,
    HISTORY,
    LABEL_FIXES,
    MERGES,
    PINS,
    Project,
)

Decision = Cells

LOCK = ".dvc/tmp/curation.lock"
# The columns that say what a row is about.
KEYS = {
    FILTER_LABELS: ("md5",),
    LABEL_FIXES: ("md5", "label"),
    COPY_FIXES: ("md5", "other_md5"),
    MERGES: ("raw",),
    PINS: ("md5", "path"),
}
TABLES = {name: TableKind(name, COLUMNS[name], key) for name, key in KEYS.items()}


@dataclass(frozen=True)
class Edit:
    """A table's bytes before and after a decision."""

    name: str
    before: bytes
    after: bytes


@contextmanager
def changing_curation(project: Project) -> Iterator[None]:
    """Hold `curation/` against other threads and processes, with any `dvc exp apply` undone.

    Read and write a table inside one such block. Blocks can't be nested.
    """
    check_curation_format(project)
    with FileLock(project.checkout / LOCK):
        if any((one / ".git").exists() for one in (project.checkout, *project.checkout.parents)):
            _undo_applies(project)
        yield


def restore_decisions(project: Project) -> None:
    """Undo any `dvc exp apply` in `curation/`, and keep a copy of each table's present version."""
    with changing_curation(project):
        keep_history(project)


def record(
    project: Project, name: str, rows: Sequence[Decision], check: Callable[[bytes], object]
) -> Edit:
    """Write `rows` to the table `name`, unless `check` raises at what the table would become.

    Call this and `undo` inside `changing_curation`.
    """
    before = read_optional(project, name)
    check(after := with_rows(before, TABLES[name], rows))
    replace_file(project / name, after, project / HISTORY)
    return Edit(name, before, after)


def undo(project: Project, edit: Edit) -> None:
    """Take back a decision's own rows, and keep what has been written to other rows since."""
    kind, now, undone = TABLES[edit.name], read_optional(project, edit.name), edit.before
    if now != edit.after:
        if any(changed_rows(kind, now, merge_rows(kind, edit.before, edit.after, now))):
            raise RennetError(
                f"That decision's row in {edit.name} has changed since.",
                "Decide again, or edit the row.",
            )
        undone = merge_rows(kind, edit.after, edit.before, now)
    replace_file(project / edit.name, undone, project / HISTORY)


def _undo_applies(project: Project) -> None:
    """An experiment in a temporary copy mends its own files, and leaves the user's for later."""
    applies = Applies(project)
    if not (pending := applies.pending()):
        return
    names = (path.relative_to(project.root).as_posix() for path in (project / CURATION).rglob("*"))
    present = {
        name: read_optional(project, name)
        if name in STAGE_INPUTS
        else (project / name).read_bytes()
        for name in names
        if (project / name).is_file() and not name.startswith(f"{HISTORY}/")
    }
    wanted, undone = present, []
    for apply in pending:
        if not applies.is_stashed(apply, wanted):
            before, after = applies.around(apply)
            for name, data in before.items():
                keep_version(project, name, data)
            wanted = _merge_folders(project, after, wanted, before)
            undone.append(apply)

    changed = sorted(n for n in present.keys() | wanted.keys() if present.get(n) != wanted.get(n))
    for name in changed:
        if name in present:
            keep_version(project, name, present[name])
        if name in wanted or name in STAGE_INPUTS:  # DVC needs a dep to exist, even blank.
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            replace_file(project / name, wanted.get(name, b""), project / HISTORY)
        else:
            (project / name).unlink()
    applies.settle(undone)
    if changed:
        note(f"Put back your own {', '.join(changed)} after `dvc exp apply`.")


def _merge_folders(project: Project, base: Files, edited: Files, other: Files) -> Files:
    """Make in `other` the changes that turned `base` into `edited`."""
    merged = {}
    for name in edited.keys() | other.keys():
        old, new, own = (files.get(name) for files in (base, edited, other))
        if new == old:
            data = own
        elif new is None or own in (old, new):
            data = new
        else:
            data = _merge_file(project, name, old or b"", new, own or b"")
        if data is not None:
            merged[name] = data
    return merged


def _merge_file(project: Project, name: str, base: bytes, edited: bytes, other: bytes) -> bytes:
    """By rows if all three are readable tables. The stage that reads the result names a fault."""
    catalog = TableKind(CATALOG, [project.params.canonicalize.name_columns])
    if kind := catalog if name == CATALOG else TABLES.get(name):
        with suppress(RennetError):
            return merge_rows(kind, base, edited, other)
    return merge_lines(base, edited, other)
