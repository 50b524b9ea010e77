"""From the bytes of a CSV, TSV, JSON Lines, Parquet or xlsx file to a table of text."""

import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import PurePosixPath

import polars as pl

from rennet.archive.entries import READ_ERRORS
from rennet.archive.manifests.columns import LABEL_NAMES, PATH_NAMES, Table, option
from rennet.base.errors import RennetError, first_line
from rennet.base.limits import MOST_BYTES, MOST_TABLE_LINES, TOO_MANY_BYTES
from rennet.config import Manifest
from rennet.curation.tables import column_key, find_header, read_table, require_readable_size
from rennet.project.formats import POLARS_ERRORS

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx")
# Each row's place in its file, and its values by column.
Rows = list[tuple[str, Mapping[str, object]]]


def read_manifest(data: bytes, name: str, options: Manifest, folder: str = "") -> Table:
    """Parse a manifest by its name's extension. `folder` is where it lies in the archive."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in (".json", ".xls", ".ods", ".numbers"):
        raise RennetError(
            f"{name} is a {suffix} file, which Rennet does not read.",
            "Save it as CSV, TSV, JSON Lines (.jsonl), Parquet or xlsx.",
        )
    if suffix in (".jsonl", ".ndjson"):
        rows = _json_rows(data, name)
    elif suffix == ".parquet":
        rows = _parquet_rows(data, name)
    elif suffix == ".xlsx":
        rows = _csv_rows(_sheet_as_csv(data, name, options), name, options)
    else:
        rows = _csv_rows(data, name, options)
    if not rows:
        raise RennetError(f"{name} has no rows.", "Give a table with one row per image.")
    return Table(name, as_text(row for _, row in rows), [w for w, _ in rows], [folder] * len(rows))


def _headers(options: Manifest) -> list[list[list[str]]]:
    """The columns by which to know the header row, for `find_header`, the surest first.

    A header that lacks the path or the label is still read, so that an error can list its columns.
    """
    paths = [options.path_column] if options.path_column else [*PATH_NAMES[0], *PATH_NAMES[1]]
    labels = [options.label_column] if options.label_column else [*LABEL_NAMES[0], *LABEL_NAMES[1]]
    return [[paths, labels], [paths], [labels]]


def _csv_rows(data: bytes, name: str, options: Manifest) -> Rows:
    require_readable_size(data, name)
    text = data.decode("utf-8-sig", errors="replace")
    for required in _headers(options):
        if header := find_header(text, name, required):
            spelled = {column_key(cell): cell for cell in header[1]}
            blank = dict.fromkeys(spelled.values())
            return [
                (row.where, blank | {spelled[key]: cell for key, cell in row.cells.items()})
                for row in read_table(data, name, required)
            ]
    if not read_table(data, name, []) and not text.strip():  # It names a wrong encoding.
        return []
    raise RennetError(
        f"{name} has no header row with a column for the image. It starts with "
        f"{text.strip().splitlines()[0][:200]!r}.",
        f"Name that column with {option('path_column')}, or add a first row such as path,label.",
    )


def _json_rows(data: bytes, name: str) -> Rows:
    require_readable_size(data, name)
    rows: Rows = []
    for number, line in enumerate(data.splitlines(), start=1):
        if not line.strip():
            continue
        where, fix = f"{name}, line {number}", "Give one JSON object on each line, in UTF-8."
        try:
            row = json.loads(line.decode("utf-8-sig"))
            json.dumps(row, ensure_ascii=False).encode()  # JSON can spell half a character.
        except (ValueError, RecursionError) as error:
            raise RennetError(f"{where} is not valid JSON: {first_line(error)}", fix) from None
        if not isinstance(row, dict):
            raise RennetError(f"{where} holds no JSON object.", fix)
        rows.append((where, row))
    return rows


def _parquet_rows(data: bytes, name: str) -> Rows:
    try:
        table = pl.read_parquet(io.BytesIO(data), n_rows=MOST_TABLE_LINES + 1)
    except POLARS_ERRORS as error:
        raise _unreadable(name, "Parquet", error) from None
    if len(table) > MOST_TABLE_LINES:
        raise RennetError(
            f"{name} has more than the {MOST_TABLE_LINES:,} rows that a table may have.",
            "Check that it is the right file, and delete the rows that you don't need.",
        )
    # pandas saves a filtered table's index under such a name.
    rows = table.drop(pl.selectors.binary(), pl.selectors.starts_with("__index_level_")).to_dicts()
    return [(f"{name}, row {number}", row) for number, row in enumerate(rows, start=1)]


def _sheet_as_csv(data: bytes, name: str, options: Manifest) -> bytes:
    """The first sheet that has a manifest's header, which is then found as a CSV's is."""
    import fastexcel

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as zipped:
            if sum(member.file_size for member in zipped.infolist()) > MOST_BYTES:
                raise RennetError(f"{name} unpacks to {TOO_MANY_BYTES}.", "Save it as CSV.")
        book = fastexcel.read_excel(data)
        sheets = [
            book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for sheet in book.sheet_names
        ]
        texts = [sheet.write_csv(include_header=False) for sheet in sheets if len(sheet)]
    except (fastexcel.FastExcelError, *READ_ERRORS, *POLARS_ERRORS) as error:
        raise _unreadable(name, "xlsx", error) from None
    headed = (text for need in _headers(options) for text in texts if find_header(text, name, need))
    return next(chain(headed, texts), "").encode()


def _unreadable(name: str, kind: str, error: BaseException) -> RennetError:
    return RennetError(
        f"{name} can't be read as {kind}: {first_line(error)}", "Save it again, or save it as CSV."
    )


def as_text(rows: Iterable[Mapping[str, object]]) -> pl.DataFrame:
    """A column of text for each name. Names that differ only in case or spacing are one column."""
    rows = list(rows)
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        spellings.setdefault(column_key(name), []).append(name)
    spellings.pop("", None)  # The index that pandas and R write.
    columns = {}
    for first, *others in spellings.values():
        values = [_text(row.get(first)) for row in rows]
        for other in others:
            values = [old or _text(row.get(other)) for old, row in zip(values, rows, strict=True)]
        columns[first.strip()] = pl.Series(values, dtype=pl.String)
    return pl.DataFrame(columns)


def _text(value: object) -> str | None:
    """A value as a CSV would hold it.

    >>> _text(" 007 "), _text(3.0), _text(float("nan")), _text(["a", 1])
    ('007', '3', None, '["a", 1]')
    """
    if isinstance(value, str):
        return value.strip() or None
    if value is None or value != value:
        return None
    if isinstance(value, float) and value.is_integer():  # pandas makes floats of a column with gaps
        return str(int(value))
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
