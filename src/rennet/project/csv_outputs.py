"""Writing and reading Rennet's CSV outputs, escaped so that no spreadsheet runs a cell."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import polars as pl

from rennet.base.errors import RennetError, first_line
from rennet.base.progress import note
from rennet.project.atomic_files import is_stream, replace_file
from rennet.project.formats import POLARS_ERRORS, damaged, require

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@]"


def write_table(path: Path, table: pl.DataFrame) -> None:
    """Write a CSV, with an apostrophe before formula-like text. `read_output` removes it."""
    replace_file(path, encode_table(table))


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


def require_writable(path: Path, option: str = "--out", example: str = "out.csv") -> None:
    """Refuse a bad `--out` before long work, and not after it."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not (is_stream(path) or (folder.is_dir() and os.access(folder, os.W_OK))):
        raise RennetError(
            f"{path} can't be written as a file.", f"Give {option} a path such as {example}."
        )


def write_users_table(path: Path, table: pl.DataFrame) -> None:
    """`write_table` to a path that the user named. An older file may hold edits, so it is kept."""
    write_users_file(path, encode_table(table))


def write_users_file(path: Path, new: bytes) -> None:
    """Write to a path that the user named, and keep any other file that was there as a backup."""
    old = path.read_bytes() if path.is_file() and not is_stream(path) else b""
    if old not in (b"", new):
        names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
        backup = next(name for name in names if not name.exists())
        replace_file(backup, old)
        note(f"The earlier {path.name} is now {backup.name}.")
    replace_file(path, new)


def encode_table(table: pl.DataFrame) -> bytes:
    escaped = table.with_columns(pl.col(pl.String).str.replace(f"^({FORMULA})", "'${1}"))
    return escaped.write_csv().encode()
