"""Decisions made in review: in `curation/`, and in a journal that git and DVC leave alone.

`dvc exp apply` puts an experiment's curation files in place of the user's. The journal notices,
and writes back the decisions that stood before. A row that the user deletes by hand stays deleted.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rennet.base.errors import RennetError
from rennet.base.progress import note
from rennet.core.labels import label_key
from rennet.store.curation import COLUMNS, check_curation_format, keep_history, read_optional
from rennet.store.editing import with_rows
from rennet.store.formats import FORMAT, FORMAT_KEY, damaged, read_json
from rennet.store.project import COPY_FIXES, FILTER_LABELS, HISTORY, LABEL_FIXES, MERGES, Project
from rennet.store.safety import run_tool
from rennet.store.tables import Row, read_table
from rennet.store.writing import replace_file

Decision = Mapping[str, str]

JOURNAL = f"{HISTORY}/decisions.json"
# DVC sets this ref at each apply, and never reads it. Deleting it lets the next apply be seen.
APPLIED = "refs/exps/apply/ORIG_HEAD"
# The columns that say what a row is about.
KEYS = {
    FILTER_LABELS: ("md5",),
    LABEL_FIXES: ("md5", "label"),
    COPY_FIXES: ("md5", "other_md5"),
    MERGES: ("raw",),
}


@dataclass(frozen=True)
class Edit:
    """A table's bytes before and after a decision, and its journal entries before."""

    name: str
    before: bytes
    after: bytes
    entries: list[dict[str, Any]]


def record(
    project: Project, name: str, rows: Sequence[Decision], check: Callable[[bytes], object]
) -> Edit:
    """Write `rows` to the table `name`, unless `check` raises at what the table would become."""
    if _was_applied(project):
        restore_decisions(project)
    journal, before = _read(project), read_optional(project, name)
    check(after := _with(before, name, rows))
    entries, new = journal["tables"].get(name, []), {_key(name, row) for row in rows}
    others = [entry for entry in entries if _key(name, entry["row"]) not in new]
    journal["tables"][name] = [*others, *({"row": row, "stands": True} for row in rows)]
    _write(project, journal)
    replace_file(project / name, after, project.checkout / HISTORY)
    return Edit(name, before, after, entries)


def undo(project: Project, edit: Edit) -> None:
    if read_optional(project, edit.name) != edit.after:
        raise RennetError(
            f"{edit.name} has changed since that decision.", "Decide again, or edit its row."
        )
    replace_file(project / edit.name, edit.before, project.checkout / HISTORY)
    journal = _read(project)
    journal["tables"][edit.name] = edit.entries
    _write(project, journal)


def restore_decisions(project: Project) -> None:
    """Undo what `dvc exp apply` did to decisions, or else note which of them the user has changed.

    An experiment in a temporary copy mends its own files, and leaves the journal as it is.
    """
    check_curation_format(project)
    keep_history(project)
    journal, applied = _read(project), _was_applied(project)
    for name, entries in journal["tables"].items():
        data = read_optional(project, name)
        present = {_key(name, row): row for row in read_table(data, name, COLUMNS[name])}
        lost = []
        for entry in entries:
            row = present.get(_key(name, entry["row"]))
            there = row is not None and all(row[c] == v.strip() for c, v in entry["row"].items())
            if not applied:
                entry["stands"] = there
            elif entry["stands"] and not there:
                lost.append(entry["row"])
        if lost:
            replace_file(project / name, _with(data, name, lost), project / HISTORY)
            note(f"Decisions put back into {name} after `dvc exp apply`: {len(lost):,}.")
    if project.root.samefile(project.checkout):
        if journal["tables"]:
            _write(project, journal)
        if applied:
            run_tool(project.checkout, "git", "update-ref", "-d", APPLIED)


def _with(data: bytes, name: str, rows: Sequence[Decision]) -> bytes:
    def same(old: Row, new: Decision) -> bool:
        if "md5" in new and not old["md5"]:  # Written by hand, with paths.
            return all(old[column] == new[column] for column in new if column.endswith("path"))
        return _key(name, old) == _key(name, new)

    return with_rows(data, name, COLUMNS[name], rows, same)


def _key(name: str, row: Row | Decision) -> frozenset[str]:
    return frozenset(label_key(row[column]) for column in KEYS[name])


def _was_applied(project: Project) -> bool:
    in_git = (project.checkout / ".git").exists()
    return in_git and bool(run_tool(project.checkout, "git", "for-each-ref", APPLIED))


def _read(project: Project) -> dict[str, Any]:
    path = project.checkout / JOURNAL
    fix = "Delete it. The tables in curation/ hold your decisions, and it is only a second copy."
    journal = read_json(path, fix) if path.exists() else {"tables": {}}
    try:
        whole = all(
            name in KEYS and all("stands" in one and _key(name, one["row"]) for one in entries)
            for name, entries in journal["tables"].items()
        )
    except (AttributeError, KeyError, TypeError):
        whole = False
    if not whole:
        raise damaged(path, "it is no journal of decisions", fix)
    return journal


def _write(project: Project, journal: dict[str, Any]) -> None:
    data = json.dumps({FORMAT_KEY: FORMAT} | journal).encode()
    replace_file(project.checkout / JOURNAL, data, project.checkout / HISTORY)
