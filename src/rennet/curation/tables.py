"""Read the CSV files that people type, or save from a spreadsheet."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice, pairwise, takewhile
from pathlib import Path

from rennet.base.errors import RennetError
from rennet.base.limits import MOST_TABLE_BYTES, MOST_TABLE_LINES
from rennet.project.csv_outputs import FORMULA

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 50

ESCAPED = re.compile(f"'{FORMULA}")
# Markdown's code fences, which a table has if it was pasted from a chat or a README.
FENCE = re.compile(r"^```\w*(?=\r?$)", re.MULTILINE)
# Matches a cell that holds a whole row, written with the wrong separator: "1.jpg;yes" under the
# header "path,keep". A path by itself does not match, since it ends in its extension.
UNSPLIT = re.compile(r"[,;\t|][^.]*$|\.\w+ \w+$")
# git's conflict markers, also after a spreadsheet has saved them.
CONFLICT = re.compile(rb'[\r\n]"?(?:(?:<{7,}|>{7,})(?![^\s",;|])|\|{7,} \w)')
# This counts as a conflict marker only below the header. Above it, it may underline a title.
CONFLICT_DIVIDER = "======="


@dataclass(frozen=True, slots=True)
class Row:
    """Cells as text, by lower-case column name. `where` names the file and the line."""

    cells: Mapping[str, str]
    where: str
    line: int

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def table_bytes(path: Path) -> bytes:
    """Read a table's file, unless its size is over the limit."""
    _require_at_most(MOST_TABLE_BYTES, path.stat().st_size, "bytes", str(path))
    return path.read_bytes()


def require_readable_size(data: bytes, name: str) -> None:
    _require_at_most(MOST_TABLE_BYTES, len(data), "bytes", name)
    _require_at_most(MOST_TABLE_LINES, max(data.count(b"\n"), data.count(b"\r")), "lines", name)


def _require_at_most(most: int, size: int, unit: str, name: str) -> None:
    if size > most:
        raise RennetError(
            f"{name} has {size:,} {unit}, and a table may have {most:,}.",
            "Check that it is the right file, and delete the rows and columns that you don't need.",
        )


def read_table(data: bytes, name: str, required: Sequence[Sequence[str]]) -> list[Row]:
    """Read a CSV whose header has, for each entry of `required`, one of the columns listed there.

    The header row and the separator are found by those columns, so a title above it is skipped.
    Every value stays text. Blank rows are skipped, and a blank file has no rows.
    """
    require_readable_size(data, name)
    text = _decode(data, name)
    rows = _under_header(text, name, required) if text.strip() else []
    if rows is None:
        columns = " and ".join(" or ".join(f"`{c}`" for c in choices) for choices in required)
        raise RennetError(
            f"{name} has no header row that names {columns}.",
            'Name the columns in its first row, and save it as "CSV UTF-8".',
        )
    return rows


def read_list(data: bytes, name: str, headers: Sequence[str]) -> list[Row]:
    """Read a table that has one of the `headers`, or a plain list with one value per line.

    A plain list's values are returned under the first of the `headers`.
    """
    require_readable_size(data, name)
    # pandas saves a Series that has no name under the header ",0".
    text = re.sub(r"\A\s*,0(?=\s*?[\r\n])", lambda _: f",{headers[0]}", _decode(data, name))
    if (rows := _under_header(text, name, [headers], or_list=True)) is not None:
        return rows
    stripped = enumerate(map(str.strip, text.splitlines()), start=1)
    lines = {number: line for number, line in stripped if line not in ("", '""')}
    if len(lines) > 1 and any(
        all(separator in line for line in lines.values()) for separator in SEPARATORS
    ):
        raise RennetError(
            f"{name} has several columns, and none is named `{headers[0]}`.",
            "Name it in the first row, or give one value per line.",
        )
    column = column_key(headers[0])
    return [Row({column: _unquote(line)}, f"{name}, line {n}", n) for n, line in lines.items()]


def column_of(rows: Sequence[Row], headers: Sequence[str]) -> list[str]:
    """The values under the first of `headers` that the rows have, or none if they have none."""
    present = (h for h in map(column_key, headers) if any(h in row.cells for row in rows))
    column = next(present, None)
    return [] if column is None else [row[column] for row in rows]


def _unquote(line: str) -> str:
    return re.sub(r'^"(.*)"$', lambda match: match[1].replace('""', '"'), line)


def read_grid(data: bytes, name: str) -> list[tuple[int, list[str]]]:
    """Read a table of numbers with unknown column names, as each row's line number and cells.

    The separator is taken from the last line, and a title above the table is skipped.
    """
    text = _decode(data, name).removeprefix("# ")  # np.savetxt puts that before a header.
    last = text.rstrip().rpartition("\n")[2].rpartition("\r")[2]
    separator = next((candidate for candidate in "\t;|," if candidate in last), " ")
    records = _records(text, name, separator, strict=True)
    rows = list(dropwhile(lambda row: sum(map(bool, row[1])) < 2, records))
    if not rows:
        raise RennetError(f"{name} has no row of several numbers.", "Give one number per class.")
    while not any(cells[-1] for _, cells in rows):  # A separator ends each line.
        rows = [(line, cells[:-1]) for line, cells in rows]
    return rows


def _decode(data: bytes, name: str) -> str:
    try:
        text, bad = data.decode("utf-8-sig"), data.find(b"\0")
    except UnicodeDecodeError as error:
        text, bad = "", error.start + len(data) - len(error.object)  # It counts from after a BOM.
    if bad >= 0:
        line = data.count(b"\n", 0, bad) + 1
        raise RennetError(f"{name} is not UTF-8 text (line {line}).", 'Save it as "CSV UTF-8".')
    if marker := CONFLICT.search(b"\n" + data.removeprefix(codecs.BOM_UTF8)):
        raise _conflict(name, len(marker.string[1 : marker.end()].splitlines()))
    return FENCE.sub("", text)


def _conflict(name: str, line: int) -> RennetError:
    return RennetError(
        f"{name}, line {line} is a conflict marker, left by a git merge.",
        "Keep the rows that you want from each side, and delete the lines that start with "
        "<<<<<<<, |||||||, ======= or >>>>>>>.",
    )


def _under_header(
    text: str, name: str, required: Sequence[Sequence[str]], or_list: bool = False
) -> list[Row] | None:
    """The rows below the header, or None if no header is found."""
    if (header := find_header(text, name, required, or_list)) is None:
        return None
    line, cells, separator = header
    body = (record for record in _records(text, name, separator, strict=True) if record[0] > line)
    rows = _rows(body, [column_key(cell) for cell in cells], name, separator)
    for row in rows if len(required) > 1 else []:
        first, *others = row.cells.values()
        if not others and UNSPLIT.search(first):
            raise RennetError(
                f"{row.where} has only the one value {first!r}.",
                f"Separate its values with {separator!r}, as the header does.",
            )
    return rows


def find_header(
    text: str, name: str, required: Sequence[Sequence[str]], or_list: bool = False
) -> tuple[int, list[str], str] | None:
    """Return the header's line number, its cells and the separator, or None if there is none.

    With `or_list`, the text may be a plain list. A row of one cell then counts as the header only
    if it is the first row, or the first below a title.
    """
    needed = [{column_key(column) for column in choices} for choices in required]
    for separator in SEPARATORS:
        records = list(islice(_records(text, name, separator, strict=False), HEADER_WITHIN_ROWS))
        for row, (line, cells) in enumerate(records):
            if or_list and len(cells) == 1 and row not in (0, _title_rows(records)):
                continue
            if all(choices.intersection(map(column_key, cells)) for choices in needed):
                return line, cells, separator
    return None


def _title_rows(records: Sequence[tuple[int, list[str]]]) -> int:
    """The number of rows above the data that are a title.

    A title is a first row with the file's only blank line below it, or else any leading comments.
    """
    gaps = [b - a > 1 for (a, _), (b, _) in pairwise(records)]
    if len(gaps) > 1 and gaps[0] and not any(gaps[1:]):
        return 1
    return len(list(takewhile(lambda row: row[1][0].startswith(("#", "sep=")), records)))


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
        if cells[0] == CONFLICT_DIVIDER and not any(cells[1:]):
            raise _conflict(name, line)
        if any(cells[len(header) :]):
            raise RennetError(
                f"{where} has more values than the header has columns.",
                f"Put a value that contains {separator!r} in quotation marks.",
            )
        # Skip a repeat of the header, as in two files that were concatenated.
        if column_key(cells[0]) != header[0] or [*map(column_key, cells[: len(header)])] != header:
            values = (cell[1:] if ESCAPED.match(cell) else cell for cell in cells)
            rows.append(Row(dict(zip(header, values, strict=False)), where, line))
    return rows
