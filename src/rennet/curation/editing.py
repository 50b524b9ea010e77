"""Changing a few rows of a table that the user owns, and leaving every other line as it is."""

import codecs
import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from rennet.base.spelling import label_key
from rennet.curation.tables import Row, column_key, find_header, read_table
from rennet.project.csv_outputs import FORMULA

Cells = Mapping[str, str]


@dataclass(frozen=True)
class TableKind:
    """A table's `name`, its `required` columns, and the `key` columns that identify a row.

    Two rows match if their keys are equal. With no `key`, all their cells must be equal.
    """

    name: str
    required: Sequence[Sequence[str]]
    key: Sequence[str] = ()

    def rows(self, data: bytes) -> list[Row]:
        return read_table(data, self.name, self.required)


def with_rows(
    data: bytes, kind: TableKind, changes: Sequence[Cells], deleted: Sequence[Cells] = ()
) -> bytes:
    """Return the table `data` with each of `changes` written into the rows that match it.

    A change that matches no row is appended. A row's other cells stay, and a missing column is
    added to the header. Rows that match one of `deleted`, and none of `changes`, are removed.
    """
    find, text = _row_matcher(kind, kind.rows(data)), data.decode("utf-8-sig")
    lines = io.StringIO(text, newline="").readlines() if text.strip() else [""]
    header_line, header, separator = find_header(text, kind.name, kind.required) or (1, [], ",")
    ending = "\r\n" if "\r\n" in text else "\n"
    while header and not header[-1]:
        header.pop()

    def record(cells: Sequence[str]) -> str:
        written = io.StringIO()
        csv.writer(written, delimiter=separator, lineterminator=ending).writerow(cells)
        return written.getvalue()

    def remove_row(line: int) -> list[str]:
        """Blank the lines of the row that starts at `line`, and return its cells."""
        rest = (lines[at] for at in range(line - 1, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True)
        cells = next(reader)
        lines[line - 1 : line - 1 + reader.line_num] = [""] * reader.line_num
        return cells

    def rewrite(line: int, values: Mapping[int, str]) -> None:
        cells = remove_row(line)
        cells += [""] * (max(values) + 1 - len(cells))
        lines[line - 1] = record([values.get(place, cell) for place, cell in enumerate(cells)])

    columns = [column_key(cell) for cell in header]
    if lacking := [*dict.fromkeys(c for change in changes for c in change if c not in columns)]:
        rewrite(header_line, dict(enumerate(lacking, start=len(columns))))
        columns += lacking
    if not lines[-1].endswith(("\n", "\r")) and lines[-1]:
        lines[-1] += ending
    unwanted = {line for cells in deleted for line in find(cells)}
    for change in changes:
        values = {columns.index(c): re.sub(f"^({FORMULA})", r"'\1", v) for c, v in change.items()}
        matches = find(change)
        unwanted -= matches
        for line in matches:
            rewrite(line, values)
        if not matches:
            lines.append(record([values.get(place, "") for place in range(len(columns))]))
    for line in unwanted:
        remove_row(line)
    edited = "".join(lines).encode()
    return codecs.BOM_UTF8 + edited if data.startswith(codecs.BOM_UTF8) else edited


def _row_matcher(kind: TableKind, rows: Sequence[Row]) -> Callable[[Cells], set[int]]:
    """Index the rows, and return a function that gives the line numbers of a row's matches.

    Images are compared by MD5 if both rows have one, and otherwise by path.
    """

    def key_of(cells: Cells) -> Hashable:
        if not kind.key:
            return _filled(cells)
        if "md5" in kind.key and not cells.get("md5"):
            return None
        return frozenset(label_key(cells.get(column, "")) for column in kind.key)

    def paths_of(cells: Cells) -> frozenset[str]:
        return frozenset(cells[column] for column in ("path", "other_path") if cells.get(column))

    by_key, by_paths = defaultdict(list), defaultdict(list)
    for row in rows:
        if (key := key_of(row.cells)) is not None:
            by_key[key].append(row)
        if "md5" in kind.key and (paths := paths_of(row.cells)):
            by_paths[paths].append(row)

    def find(cells: Cells) -> set[int]:
        at_path = by_paths.get(paths_of(cells), [])
        unhashed = [row for row in at_path if not (row["md5"] and cells.get("md5"))]
        return {row.line for row in [*by_key.get(key_of(cells), []), *unhashed]}

    return find


def _filled(cells: Cells) -> frozenset[tuple[str, str]]:
    return frozenset((column, value) for column, value in cells.items() if column and value)


def changed_rows(kind: TableKind, old: bytes, new: bytes) -> tuple[list[Cells], list[Cells]]:
    """The rows that only `new` has, and those that only `old` has. Their order does not count."""
    before, after = (
        {_filled(row.cells): row.cells for row in kind.rows(data)} for data in (old, new)
    )
    added = [cells for filled, cells in after.items() if filled not in before]
    return added, [cells for filled, cells in before.items() if filled not in after]


def merge_rows(kind: TableKind, base: bytes, edited: bytes, other: bytes) -> bytes:
    """A three-way merge: make in `other` the changes that turned `base` into `edited`.

    Where both changed a row, `edited` wins.
    """
    added, deleted = changed_rows(kind, base, edited)
    # Blank the required columns first, so that a new row inherits no part of the old row's answer.
    _, header, _ = find_header(other.decode("utf-8-sig"), kind.name, kind.required) or (1, [], "")
    answers = {column for choices in kind.required for column in choices}
    blank = {column: "" for column in map(column_key, header) if column in answers}
    changes = [blank | {column: value for column, value in row.items() if column} for row in added]
    return with_rows(other, kind, changes, deleted)


def merge_lines(base: bytes, edited: bytes, other: bytes) -> bytes:
    r"""Like `merge_rows`, but by lines, for any other file. New lines go to the end.

    >>> merge_lines(b"a\nb\n", b"a\nc\n", b"a\nb\nd")
    b'a\nd\nc\n'
    """
    old, kept = set(base.splitlines()), other.splitlines()
    deleted, known = old.difference(edited.splitlines()), old.union(kept)
    added = [line for line in edited.splitlines() if line not in known]
    return b"".join(line + b"\n" for line in [*kept, *added] if line not in deleted)
