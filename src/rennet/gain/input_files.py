"""Reading any model's outputs and labels: .npy, Parquet, CSV or plain lines."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rennet.base.errors import RennetError, first_line, some
from rennet.curation.tables import column_key, column_of, read_grid, read_list, table_bytes
from rennet.gain.input_matching import Column, Matrix
from rennet.project.formats import POLARS_ERRORS

LABEL_HEADERS = ("label", "labels", "target", "y", "y_true", "class")
GROUP_HEADERS = ("scene", "group", "groups", "photograph", "scene_id", "group_id")
ID_HEADERS = ("path", "file", "filename", "image", "image_id", "id")
# Columns that tables of predictions often have besides the classes.
EXTRAS = {"", "index", "unnamed: 0", "__index_level_0__", "pred", "prediction", "y_pred"}
EXTRAS |= {*LABEL_HEADERS, *GROUP_HEADERS, *ID_HEADERS}
# Prefixes of the column names that libraries generate, such as `column_0` or `V1`.
GENERATED_PREFIXES = {"", "column_", "V", "X", "p", "p_", "prob_", "logit_"}


def read_matrix(path: Path) -> Matrix:
    """Read a model's outputs. A .npy file is memory-mapped. A table's header names classes."""
    if path.suffix.lower() == ".npy":
        return Matrix(path.name, _npy(path))
    if path.suffix.lower() == ".parquet":
        return frame_matrix(_parquet(path), path.name)
    return _grid_matrix(read_grid(path.read_bytes(), path.name), path.name)


def _grid_matrix(rows: list[tuple[int, list[str]]], name: str) -> Matrix:
    """Parse a text table's cells. Each of the `rows` comes with its line number."""
    first = rows[0][1]
    numbered = len(first) > 2 and first in (_count(len(first)), _count(len(first) + 1)[1:])
    has_header = numbered or first == _count(2) or not all(map(_is_number, first))
    body = [cells for _, cells in rows[has_header:]]
    keep = [
        i
        for i, head in enumerate(first)
        if not has_header or _is_class(head, (c[i] for c in body if i < len(c)))
    ]
    if has_header and len(rows) > 2:  # Drop the columns that hold only text.
        keep = [
            i for i in keep if not all(c[i : i + 1] and c[i] and not _is_number(c[i]) for c in body)
        ]
    values = np.empty((len(rows) - has_header, len(keep)))
    for row, (line, cells) in enumerate(rows[has_header:]):
        if len(cells) != len(first):
            raise RennetError(
                f"{name}, line {line} has {len(cells)} values, but the first row has {len(first)}.",
                "Give every row one number per class.",
            )
        try:
            values[row] = [float(cells[i].replace(",", ".")) for i in keep]
        except ValueError as error:
            raise RennetError(
                f"{name}, line {line}: {error}.", "Give every row one number per class."
            ) from None
    if not has_header:
        return Matrix(name, values)
    place = _find_column(first, ID_HEADERS)
    ids = [] if place is None else [cells[place] for cells in body]
    return Matrix(name, values, _named([first[i] for i in keep]), ids)


def frame_matrix(table: pl.DataFrame, name: str) -> Matrix:
    """Read outputs from a table with a column per class, or with one column of lists."""
    if lists := [column for column in table if column.dtype.is_nested()]:
        named = [column for column in lists if column.name in ("probs", "logits")]
        column, *others = named or lists
        if others:
            raise RennetError(f"{name} has several columns of lists.", "Name one of them `probs`.")
        if column.dtype == pl.List:
            column = column.alias("probs")  # Polars would read a name such as ^a$ as a pattern.
            lengths = column.list.len().fill_null(0).unique().sort().to_list()
            if len(lengths) != 1 or lengths == [0]:
                raise RennetError(
                    f"The lists in {name} have these lengths: {some(lengths) or 'none'}.",
                    "Give every row one number per class.",
                )
            column = column.list.to_array(lengths[0])
        return Matrix(name, _numpy(column, name), None, _ids(table))
    numbers = table.select(pl.selectors.numeric())
    places = [i for i, numeric in enumerate(numbers) if _is_class(numeric.name, map(str, numeric))]
    classes = numbers[:, places]
    return Matrix(name, _numpy(classes, name), _named(classes.columns), _ids(table))


def read_column(path: Path, headers: Sequence[str]) -> Column:
    """Read one value per row. In a table, use the column named in `headers`, or the only one."""
    if path.suffix.lower() == ".npy":
        return array_column(_npy(path), path.name)
    if path.suffix.lower() == ".parquet":
        return frame_column(_parquet(path), path.name, headers)
    rows = read_list(table_bytes(path), path.name, headers)
    return Column(path.name, column_of(rows, headers), ids=column_of(rows, ID_HEADERS))


def frame_column(table: pl.DataFrame, name: str, headers: Sequence[str]) -> Column:
    place = _find_column(table.columns, headers)
    if place is None and table.width != 1:
        raise RennetError(f"{name} has no column `{headers[0]}`.", "Give it one of that name.")
    return replace(array_column(_numpy(table.to_series(place or 0), name), name), ids=_ids(table))


def _ids(table: pl.DataFrame) -> list[str]:
    place = _find_column(table.columns, ID_HEADERS)
    return [] if place is None else [str(value) for value in table.to_series(place)]


def _find_column(columns: Sequence[str], headers: Sequence[str]) -> int | None:
    """Return the index of the column with the earliest name in `headers`, or None."""
    places = {column_key(column): place for place, column in enumerate(columns)}
    return next((places[header] for header in headers if header in places), None)


def _numpy(values: pl.DataFrame | pl.Series, name: str) -> NDArray[Any]:
    try:
        return values.to_numpy()
    except POLARS_ERRORS as error:
        raise RennetError(
            f"{name} has a column that can't be read: {first_line(error)}",
            "Store it as plain numbers or text.",
        ) from None


def array_column(values: NDArray[Any], name: str) -> Column:
    if values.ndim == 0 or values.size != len(values):
        raise RennetError(f"{name} has shape {values.shape}.", "Give one value per row.")
    try:
        text = values.astype(str)
        # NumPy accepts invalid Unicode, which would fail later. Decoding it finds that now.
        text.astype(text.dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
    except (TypeError, ValueError):
        raise RennetError(
            f"{name} holds neither numbers nor valid text (its type is {values.dtype}).",
            "Give one number or name per row. For names, use np.array(names, dtype=str).",
        ) from None
    return Column(name, text.ravel().tolist(), numbers=values.dtype.kind in "iuf")


def _npy(path: Path) -> NDArray[Any]:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, SyntaxError, TokenError, TypeError) as error:
        raise RennetError(
            f"{path.name} is not a plain NumPy array: {first_line(error)}",
            "Save numbers or text with np.save. For names, use np.array(names, dtype=str).",
        ) from None


def _parquet(path: Path) -> pl.DataFrame:
    try:
        with path.open("rb") as file:
            return pl.read_parquet(file)
    except POLARS_ERRORS as error:
        raise RennetError(
            f"{path.name} is not a valid Parquet file: {first_line(error)}", "Save it again."
        ) from None


def _is_class(name: str, cells: Iterable[str]) -> bool:
    """Tell whether a column holds a class's outputs, and not labels or ids.

    A class may be named `y` or `file`. Its column then differs from those by having fractions.
    """
    numbers = (float(cell.replace(",", ".")) for cell in takewhile(_is_number, cells))
    return name.casefold() not in EXTRAS or any(number % 1 > 0 for number in numbers)


def _named(header: list[str]) -> list[str] | None:
    """Return the header as class names, or None if it only numbers the columns (`V1, V2`)."""
    numbers = [re.sub(r"^\D*", "", name) for name in header]
    stems = {name.removesuffix(number) for name, number in zip(header, numbers, strict=True)}
    counting = numbers == _count(len(header)) or (
        numbers == _count(len(header) + 1)[1:] and any(stems)
    )
    return None if counting and len(stems) == 1 and stems <= GENERATED_PREFIXES else header


def _count(length: int) -> list[str]:
    return [str(i) for i in range(length)]


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True
