"""Change `curation/` safely: save a decision, undo it, or undo what `dvc exp apply` did.

An apply replaces the user's tables with an experiment's. Before anything reads or changes them, the
user's are put back, merged with whatever was edited since the apply.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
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
from rennet.curation.tables import require_readable_size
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
    TRUTH,
    Project,
)

Decision = Cells

LOCK = ".dvc/tmp/curation.lock"
# The columns that identify a row: two rows with equal keys decide the same thing.
KEYS = {
    FILTER_LABELS: ("md5",),
    LABEL_FIXES: ("md5", "label"),
    COPY_FIXES: ("md5", "other_md5"),
    MERGES: ("raw",),
    PINS: ("md5", "path"),
    TRUTH: ("md5",),
}
TABLES = {name: TableKind(name, COLUMNS[name], key) for name, key in KEYS.items()}


@dataclass(frozen=True)
class Change:
    """`rows` to write into a `table`, and rows to be `deleted` from it.

    `check` is called with the table's new bytes, and may raise to refuse them.
    """

    table: str
    rows: Sequence[Decision] = ()
    deleted: Sequence[Decision] = ()
    check: Callable[[bytes], object] | None = None


@dataclass(frozen=True)
class Edit:
    """A table's bytes before and after a decision."""

    name: str
    before: bytes
    after: bytes


@contextmanager
def changing_curation(project: Project) -> Iterator[None]:
    """Lock `curation/` against other threads and processes, and undo any `dvc exp apply`.

    Read and write a table inside one such block. Blocks can't be nested.
    """
    check_curation_format(project)
    with FileLock(project.checkout / LOCK):
        if any(
            (folder / ".git").exists() for folder in (project.checkout, *project.checkout.parents)
        ):
            _undo_applies(project)
        yield


def restore_decisions(project: Project) -> None:
    """Undo any `dvc exp apply` in `curation/`, and keep a copy of each table's present version."""
    with changing_curation(project):
        keep_history(project)


def record(project: Project, changes: Sequence[Change]) -> list[Edit]:
    """Make all the `changes`, or none if one is refused. Return the edits, which `undo` takes.

    Call this and `undo` inside `changing_curation`.
    """
    before = {change.table: read_optional(project, change.table) for change in changes}
    after = dict(before)
    for change in changes:
        name = change.table
        if change.rows or change.deleted:
            after[name] = with_rows(after[name], TABLES[name], change.rows, change.deleted)
            require_readable_size(after[name], name)
            if change.check:
                change.check(after[name])
    edits = [Edit(name, data, after[name]) for name, data in before.items() if data != after[name]]
    _write_all(project, edits)
    return edits


def undo(project: Project, edits: Sequence[Edit]) -> None:
    """Revert the rows that `edits` changed, and keep later changes to other rows."""
    reverts = []
    for edit in edits:
        kind, now, undone = TABLES[edit.name], read_optional(project, edit.name), edit.before
        if now != edit.after:
            if any(changed_rows(kind, now, merge_rows(kind, edit.before, edit.after, now))):
                raise RennetError(
                    f"That decision's row in {edit.name} has changed since.",
                    "Decide again, or edit the row.",
                )
            undone = merge_rows(kind, edit.after, edit.before, now)
        reverts.append(Edit(edit.name, now, undone))
    _write_all(project, reverts)


def _write_all(project: Project, edits: Sequence[Edit]) -> None:
    """Write each table. If one can't be written, put back those that were."""
    with ExitStack() as written:
        for edit in edits:
            replace_file(project / edit.name, edit.after, project / HISTORY)
            written.callback(replace_file, project / edit.name, edit.before, project / HISTORY)
        written.pop_all()


def _undo_applies(project: Project) -> None:
    """Restore the user's tables after each pending apply, and keep the edits made since.

    An experiment in a temporary copy restores only that copy. The workspace is restored when Rennet
    next runs there.
    """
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
    """A three-way merge: make in `other` the changes that turned `base` into `edited`."""
    merged = {}
    for name in edited.keys() | other.keys():
        old, new, target = (files.get(name) for files in (base, edited, other))
        if new == old:
            data = target
        elif new is None or target in (old, new):
            data = new
        else:
            data = _merge_file(project, name, old or b"", new, target or b"")
        if data is not None:
            merged[name] = data
    return merged


def _merge_file(project: Project, name: str, base: bytes, edited: bytes, other: bytes) -> bytes:
    """Merge by rows if all three versions are readable tables, and otherwise by lines.

    Any fault in the result is reported by the stage that reads it.
    """
    catalog = TableKind(CATALOG, [project.params.canonicalize.name_columns])
    if kind := catalog if name == CATALOG else TABLES.get(name):
        with suppress(RennetError):
            return merge_rows(kind, base, edited, other)
    return merge_lines(base, edited, other)
