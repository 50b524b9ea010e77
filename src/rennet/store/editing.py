"""Changing a few rows of a table that the user owns, and leaving every other line as it is."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence

from rennet.store.tables import FORMULA, Row, column_key, find_header, read_table


def with_rows(
    data: bytes,
    name: str,
    required: Sequence[Sequence[str]],
    changes: Sequence[Mapping[str, str]],
    same: Callable[[Row, Mapping[str, str]], bool],
) -> bytes:
    """Write each of `changes` into the rows that are the `same` as it, or else at the end.

    A row's other cells stay, and a column that the table lacks is added to its header.
    """
    rows, text = read_table(data, name, required), data.decode("utf-8-sig")
    lines = io.StringIO(text, newline="").readlines() if text.strip() else [""]
    top, header, separator = find_header(text, name, required) or (1, [], ",")
    ending = "\r\n" if "\r\n" in text else "\n"
    while header and not header[-1]:
        header.pop()

    def record(cells: Sequence[str]) -> str:
        written = io.StringIO()
        csv.writer(written, delimiter=separator, lineterminator=ending).writerow(cells)
        return written.getvalue()

    def rewrite(line: int, values: Mapping[int, str]) -> None:
        reader = csv.reader(lines[line - 1 :], delimiter=separator, skipinitialspace=True)
        cells = next(reader)
        cells += [""] * (max(values) + 1 - len(cells))
        new = record([values.get(place, cell) for place, cell in enumerate(cells)])
        lines[line - 1 : line - 1 + reader.line_num] = [new] + [""] * (reader.line_num - 1)

    columns = [column_key(cell) for cell in header]
    if lacking := [*dict.fromkeys(c for one in changes for c in one if c not in columns)]:
        rewrite(top, dict(enumerate(lacking, start=len(columns))))
        columns += lacking
    if not lines[-1].endswith(("\n", "\r")) and lines[-1]:
        lines[-1] += ending
    for change in changes:
        values = {columns.index(c): re.sub(f"^({FORMULA})", r"'\1", v) for c, v in change.items()}
        matches = [row for row in rows if same(row, change)]
        for row in matches:
            rewrite(row.line, values)
        if not matches:
            lines.append(record([values.get(place, "") for place in range(len(columns))]))
    return codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8) + "".join(lines).encode()
