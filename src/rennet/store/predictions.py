"""Reading any model's outputs and labels: .npy, Parquet, CSV or plain lines."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rennet.base.errors import RennetError, first_line
from rennet.core.predictions import Column, Matrix
from rennet.store.tables import read_grid, read_list, read_named_column

LABEL_HEADERS = ("label", "labels", "target", "y", "y_true", "class")
GROUP_HEADERS = ("scene", "group", "groups", "photograph", "scene_id", "group_id")
ID_HEADERS = ("path", "file", "filename", "image", "image_id", "id")
# Columns that tables of predictions carry beside the classes.
EXTRAS = {"", "index", "unnamed: 0", "__index_level_0__", "pred", "prediction", "y_pred"}
EXTRAS |= {*LABEL_HEADERS, *GROUP_HEADERS, *ID_HEADERS}
MADE_UP = {"", "column_", "V", "X", "p", "p_", "prob_", "logit_"}


def read_matrix(path: Path) -> Matrix:
    """A .npy file is mapped and not loaded. A table's header names its classes."""
    if path.suffix.lower() == ".npy":
        return Matrix(path.name, _npy(path))
    if path.suffix.lower() == ".parquet":
        return frame_matrix(_parquet(path), path.name)
    rows = read_grid(path.read_bytes(), path.name)
    first = rows[0][1] if rows else []
    numbered = len(first) > 2 and first in (_count(len(first)), _count(len(first) + 1)[1:])
    has_header = numbered or first == _count(2) or not all(map(_is_number, first))
    body = [cells for _, cells in rows[has_header:]]
    keep = [
        i
        for i, name in enumerate(first)
        if not has_header or _is_class(name, (c[i] for c in body if i < len(c)))
    ]
    if has_header and len(rows) > 2:  # A column that is text from top to bottom is no class.
        keep = [
            i for i in keep if not all(c[i : i + 1] and c[i] and not _is_number(c[i]) for c in body)
        ]
    values = np.empty((len(rows) - has_header, len(keep)))
    for row, (line, cells) in enumerate(rows[has_header:]):
        if len(cells) != len(first):
            raise RennetError(
                f"{path.name}, line {line} has {len(cells)} values, and not {len(first)}.",
                "Give every row one number per class.",
            )
        try:
            values[row] = [float(cells[i].replace(",", ".")) for i in keep]
        except ValueError as error:
            raise RennetError(
                f"{path.name}, line {line}: {error}.", "Give every row one number per class."
            ) from None
    return Matrix(path.name, values, _named([first[i] for i in keep]) if has_header else None)


def frame_matrix(table: pl.DataFrame, name: str) -> Matrix:
    """A column per class, or one column of lists."""
    if lists := [column for column in table if column.dtype.is_nested()]:
        named = [column for column in lists if column.name in ("probs", "logits")]
        column, *others = named or lists
        if others:
            raise RennetError(f"{name} has several columns of lists.", "Name one of them `probs`.")
        if column.dtype == pl.List and column.list.len().n_unique() == 1:
            column = column.list.to_array(len(column[0]))
        return Matrix(name, column.to_numpy())
    numbers = table.select(pl.selectors.numeric())
    names = [column.name for column in numbers if _is_class(column.name, map(str, column))]
    return Matrix(name, numbers.select(pl.selectors.by_name(names)).to_numpy(), _named(names))


def read_column(path: Path, headers: Sequence[str]) -> Column:
    """From a table, the first column that has one of the `headers`, or else its only one."""
    if path.suffix.lower() == ".npy":
        return array_column(_npy(path), path.name)
    if path.suffix.lower() != ".parquet":
        return Column(path.name, read_list(path.read_bytes(), path.name, headers))
    return frame_column(_parquet(path), path.name, headers)


def frame_column(table: pl.DataFrame, name: str, headers: Sequence[str]) -> Column:
    found = _with_header(table, headers)
    if found is None and table.width != 1:
        raise RennetError(f"{name} has no column `{headers[0]}`.", "Give it one of that name.")
    return array_column((table.to_series() if found is None else found).to_numpy(), name)


def read_ids(path: Path) -> list[str] | None:
    """What names each row's image, in a table that has such a column."""
    if path.suffix.lower() == ".npy":
        return None
    if path.suffix.lower() != ".parquet":
        return read_named_column(path.read_bytes(), path.name, ID_HEADERS)
    found = _with_header(_parquet(path), ID_HEADERS)
    return None if found is None else found.cast(pl.String).to_list()


def _with_header(table: pl.DataFrame, headers: Sequence[str]) -> pl.Series | None:
    by_name = {column.name.casefold(): column for column in table}
    return next((by_name[header] for header in headers if header in by_name), None)


def array_column(values: NDArray[Any], name: str) -> Column:
    if values.ndim == 0 or values.size != len(values):
        raise RennetError(f"{name} has shape {values.shape}.", "Give one value per row.")
    text = values.astype(str).ravel().tolist()
    return Column(name, text, numbers=values.dtype.kind in "iuf")


def _npy(path: Path) -> NDArray[Any]:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise RennetError(
            f"{path.name} is no plain NumPy array: {first_line(error)}",
            "Save numbers or text with np.save. For names, use np.array(names, dtype=str).",
        ) from None


def _parquet(path: Path) -> pl.DataFrame:
    try:
        with path.open("rb") as file:
            return pl.read_parquet(file)
    except pl.exceptions.PolarsError as error:
        raise RennetError(
            f"{path.name} is no Parquet file: {first_line(error)}", "Save it again."
        ) from None


def _is_class(name: str, cells: Iterable[str]) -> bool:
    """A class may be named `y` or `file`. Unlike a label or an id, its column has fractions."""
    numbers = (float(cell.replace(",", ".")) for cell in takewhile(_is_number, cells))
    return name.casefold() not in EXTRAS or any(number % 1 > 0 for number in numbers)


def _named(header: list[str]) -> list[str] | None:
    """Headers that only count the columns, as `0, 1` or `V1, V2`, name nothing."""
    numbers = [re.sub(r"^\D*", "", name) for name in header]
    stems = {name.removesuffix(number) for name, number in zip(header, numbers, strict=True)}
    counting = numbers == _count(len(header)) or (
        numbers == _count(len(header) + 1)[1:] and any(stems)
    )
    return None if counting and len(stems) == 1 and stems <= MADE_UP else header


def _count(length: int) -> list[str]:
    return [str(i) for i in range(length)]


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True
