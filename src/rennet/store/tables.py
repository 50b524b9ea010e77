"""Tables that people type, save and open: one reader and one writer for all of them."""

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, dropwhile
from pathlib import Path

import polars as pl

from rennet.base.errors import RennetError, first_line
from rennet.base.progress import note
from rennet.store.formats import POLARS_ERRORS, damaged, require

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 50

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@]"


@dataclass(frozen=True)
class Row:
    """Cells as text, by lower-case column name. `where` names the file and the line."""

    cells: Mapping[str, str]
    where: str
    line: int

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_table(data: bytes, name: str, required: Sequence[Sequence[str]]) -> list[Row]:
    """Read a CSV whose header has, for each entry of `required`, one of the columns listed there.

    Those columns tell the header row and the separator, so a title above is passed over. Every
    value stays text. Blank rows are skipped, and a blank file has no rows.
    """
    text = _decode(data, name)
    rows = _under_header(text, name, required) if text.strip() else []
    if rows is None:
        columns = " and ".join(" or ".join(f"`{c}`" for c in choices) for choices in required)
        raise RennetError(
            f"{name} has no header row that names {columns}.",
            'Name the columns in its first row, and save it as "CSV UTF-8".',
        )
    return rows


def read_list(data: bytes, name: str, headers: Sequence[str]) -> list[str]:
    """A value per line, or the column of a table that has one of the `headers`."""
    lines = [line.strip() for line in _decode(data, name).splitlines() if line.strip()]
    series = ["0"] if lines[:1] == [",0"] else []  # How pandas saves a Series with no name.
    if (column := read_named_column(data, name, [*headers, *series])) is not None:
        return column
    if len(lines) > 1 and any(all(one in line for line in lines) for one in SEPARATORS):
        raise RennetError(
            f"{name} has several columns, and none is named `{headers[0]}`.",
            "Name it in the first row, or give one value per line.",
        )
    return [re.sub(r'^"(.*)"$', r"\1", line) for line in lines]


def read_named_column(data: bytes, name: str, headers: Sequence[str]) -> list[str] | None:
    """The column of the first of `headers` that the table has, or None if it has none."""
    rows = _under_header(_decode(data, name), name, [headers], or_list=True)
    if rows is None:
        return None
    present = (h for h in map(column_key, headers) if any(h in row.cells for row in rows))
    column = next(present, "")
    return [row[column] for row in rows]


def read_grid(data: bytes, name: str) -> list[tuple[int, list[str]]]:
    """The line and cells of each row of a table of numbers, whose columns have no known names.

    Its last line tells the separator, and a title above it is passed over.
    """
    text = _decode(data, name).removeprefix("# ")  # np.savetxt puts that before a header.
    last = text.rstrip().rpartition("\n")[2]
    separator = next((one for one in "\t;|," if one in last), " ")
    rows = list(_records(text, name, separator, strict=True))
    return list(dropwhile(lambda row: sum(map(bool, row[1])) < 2, rows))


def _decode(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RennetError(
            f"{name} is not UTF-8 text (line {line}).", 'Save it as "CSV UTF-8".'
        ) from None


def _under_header(
    text: str, name: str, required: Sequence[Sequence[str]], or_list: bool = False
) -> list[Row] | None:
    if (found := find_header(text, name, required, or_list)) is None:
        return None
    line, cells, separator = found
    body = (record for record in _records(text, name, separator, strict=True) if record[0] > line)
    return _rows(body, [column_key(cell) for cell in cells], name, separator)


def find_header(
    text: str, name: str, required: Sequence[Sequence[str]], or_list: bool = False
) -> tuple[int, list[str], str] | None:
    """The header's line, its cells and the separator.

    Where the text may be a plain list, a lone word below the top is a value and no header.
    """
    needed = [{column_key(column) for column in choices} for choices in required]
    for separator in SEPARATORS:
        records = _records(text, name, separator, strict=False)
        for row, (line, cells) in zip(range(HEADER_WITHIN_ROWS), records, strict=False):
            if or_list and row > 0 and len(cells) == 1:
                continue
            if all(choices.intersection(map(column_key, cells)) for choices in needed):
                return line, cells, separator
    return None


def _records(text: str, name: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise RennetError(
                f"{name}, line {line}: a quotation mark is out of place ({error}).",
                'Put the whole value in quotation marks, and double any " inside it.',
            ) from None


def _rows(
    body: Iterator[tuple[int, list[str]]], header: list[str], name: str, separator: str
) -> list[Row]:
    while not header[-1]:
        header.pop()
    if twice := [column for column in header if column and header.count(column) > 1]:
        raise RennetError(f"{name} has two columns named `{twice[0]}`.", "Rename or delete one.")
    rows = []
    for line, cells in body:
        where = f"{name}, line {line}"
        if any(cells[len(header) :]):
            raise RennetError(
                f"{where} has more values than the header has columns.",
                f"Put a value that contains {separator!r} in quotation marks.",
            )
        if [column_key(cell) for cell in cells[: len(header)]] != header:  # Two files, joined.
            values = (re.sub(f"^'({FORMULA})", r"\1", cell) for cell in cells)
            rows.append(Row(dict(zip(header, values, strict=False)), where, line))
    return rows


def write_table(path: Path, table: pl.DataFrame) -> None:
    """Write a CSV in which text stays text in a spreadsheet. `read_table` undoes the escape."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_table(table))


def read_output(path: Path, text: Sequence[str]) -> pl.DataFrame:
    """A CSV that a stage wrote. The columns named in `text` stay text, whatever they hold."""
    data = require(path).read_bytes()
    header = data.partition(b"\n")[0].split(b",")
    types = {column: pl.String for column in text if column.encode() in header}
    try:
        table = pl.read_csv(data, schema_overrides=types, infer_schema_length=None)
    except POLARS_ERRORS as error:
        raise damaged(path, first_line(error)) from None
    return table.with_columns(pl.col(pl.String).str.replace(f"^'({FORMULA})", "${1}"))


def require_writable(path: Path) -> None:
    """Refuse a bad `--out` before long work, and not after it."""
    folder = next(one for one in path.absolute().parents if one.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RennetError(
            f"{path} can't be written as a file.", "Give --out a path such as out.csv."
        )


def write_users_table(path: Path, table: pl.DataFrame) -> None:
    """`write_table` to a path that the user named. An older file may hold edits, so it is kept."""
    if path.is_file() and (old := path.read_bytes()) not in (b"", encode_table(table)):
        names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
        backup = next(name for name in names if not name.exists())
        backup.write_bytes(old)
        note(f"The earlier {path.name} is now {backup.name}.")
    write_table(path, table)


def encode_table(table: pl.DataFrame) -> bytes:
    escaped = table.with_columns(pl.col(pl.String).str.replace(f"^({FORMULA})", "'${1}"))
    return escaped.write_csv().encode()
