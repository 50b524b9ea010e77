"""`rennet decompose`: from the user's files or arrays to the gain analysis."""

import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rennet.base.arrays import Ints
from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.config import Evaluate
from rennet.curation.tables import table_bytes
from rennet.gain.class_map import ClassMap
from rennet.gain.decomposition import Decomposition, decompose
from rennet.gain.input_files import (
    GROUP_HEADERS,
    LABEL_HEADERS,
    array_column,
    frame_column,
    frame_matrix,
    read_column,
    read_matrix,
)
from rennet.gain.input_matching import (
    Column,
    Matrix,
    class_names,
    columns_of,
    label_indices,
    require_one_order,
    require_rows,
    retrained_order,
)
from rennet.gain.outputs import Outputs, check_outputs
from rennet.merges.merge_map import UserMerge, literal_merges
from rennet.merges.tables import parse_merges

CLASS_HEADERS = ("class", "classes", "name", "names", "class_name", "label", "raw")
NO_GROUP = {"", "nan", "none", "null", "<na>"}


def decompose_inputs(
    probs: Any,
    labels: Any,
    merge_map: Any,
    classes: Any,
    retrained: Any,
    retrained_classes: Any,
    groups: Any,
    params: Evaluate,
) -> Decomposition:
    """Read and check the arguments of `rennet.decompose`, and run the gain analysis on them."""
    raw_matrices, retrained_matrices = _matrices(probs, "probs"), _matrices(retrained, "retrained")
    if not raw_matrices or (retrained_matrices and len(retrained_matrices) != len(raw_matrices)):
        raise RennetError(
            f"There are {len(raw_matrices)} raw models "
            f"and {len(retrained_matrices)} retrained ones.",
            "Give one of each per seed, with the seeds in the same order.",
        )
    checked = [check_outputs(matrix.values, matrix.name) for matrix in raw_matrices]
    label_column = _column(labels, "labels", LABEL_HEADERS)
    group_column = None if groups is None else _column(groups, "groups", GROUP_HEADERS)
    columns = [label_column, group_column] if group_column else [label_column]
    for column, matrix in product(columns, raw_matrices + retrained_matrices):
        require_rows(matrix, len(column.values), column.name)
    require_one_order([*raw_matrices, *retrained_matrices, *columns])
    if any(model.logits for model in checked):
        note("The outputs are not probabilities, so they are read as logits.")

    names = _shared_names(raw_matrices, _class_list(classes, "classes"))
    outputs = [
        replace(o, columns=columns_of(m, names)) for o, m in zip(checked, raw_matrices, strict=True)
    ]
    indices = label_indices(label_column, names)
    merges = _merges(merge_map)
    class_map = _class_map(names, merges)
    retrained_names = _class_list(retrained_classes, "retrained_classes")
    retrained_outputs = _retrained(retrained_matrices, retrained_names, outputs, class_map, merges)
    scenes = _scenes(group_column) if group_column else np.arange(len(indices))
    runs = list(zip_longest(outputs, retrained_outputs))
    analysis = decompose(runs, indices, class_map, scenes, params)
    if len(names) > 4 and analysis.raw < 2 / len(names):
        note("Top-1 is near chance. Do the rows line up, and do the labels count from 0?")
    return analysis


def _class_list(value: Any, name: str) -> Column | None:
    return None if value is None else _column(value, name, CLASS_HEADERS)


def _shared_names(raws: list[Matrix], given: Column | None) -> list[str]:
    """Return the raw classes' names, which must be the same for every seed."""
    by_seed = [class_names(m, given) or [str(i) for i in range(m.values.shape[1])] for m in raws]
    differing = (m for m, names in zip(raws, by_seed, strict=True) if names != by_seed[0])
    if other := next(differing, None):
        raise RennetError(
            f"{raws[0].name} and {other.name} do not have the same columns.",
            "Give every seed's classes in the same order.",
        )
    return by_seed[0]


def _class_map(names: list[str], user_merges: list[UserMerge]) -> ClassMap:
    merges = literal_merges(names, user_merges)
    if user_merges and len(merges.unused) == len(user_merges):
        raise RennetError(
            f"The map names {some(merges.unused, 3)}, but the columns are {some(names, 3)}.",
            "Name the columns with --classes, or write column indices in the map's `raw`.",
        )
    if merges.unused:
        note(f"The map also names classes that the model lacks: {some(merges.unused)}.")
    return ClassMap.of(names, merges.table)


def _retrained(
    matrices: list[Matrix],
    given_names: Column | None,
    raws: list[Outputs],
    class_map: ClassMap,
    merges: list[UserMerge],
) -> list[Outputs]:
    """Check each retrained model's outputs, and find the column of each canonical class."""
    known = set(class_map.names)
    map_order = [merge.canonical for merge in merges if merge.canonical in known]
    ordered = []
    for matrix, raw in zip(matrices, raws, strict=False):
        outputs = check_outputs(matrix.values, matrix.name)
        order = retrained_order(matrix, class_names(matrix, given_names), class_map, map_order, raw)
        ordered.append(replace(outputs, columns=order))
    return ordered


def _scenes(groups: Column) -> Ints:
    if blank := [row for row, value in enumerate(groups.values) if value.lower() in NO_GROUP]:
        raise RennetError(
            f"Row {blank[0]} of {groups.name} (counting from 0) has no group.",
            "Give each image that is in no group a value of its own, such as its path.",
        )
    return np.unique(groups.values, return_inverse=True)[1]


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _matrices(value: Any, name: str) -> list[Matrix]:
    """Read one matrix per seed, from a single matrix, a list of them or a 3-D array."""
    if value is None or (isinstance(value, list | tuple) and not value):
        return []
    if isinstance(value, list | tuple) and (_is_path(value[0]) or np.ndim(value[0]) == 2):
        return [m for i, seed in enumerate(value) for m in _matrices(seed, f"{name}[{i}]")]
    if _is_path(value):
        matrix = read_matrix(Path(value))
    elif hasattr(value, "columns"):
        matrix = frame_matrix(_frame(value), name)
    else:
        matrix = Matrix(name, _array(value, name))
    if matrix.values.ndim == 3:
        return [Matrix(f"{matrix.name}[{i}]", seed) for i, seed in enumerate(matrix.values)]
    return [matrix]


def _frame(table: Any) -> pl.DataFrame:
    """Convert a pandas or a Polars table to Polars."""
    columns = {str(name): np.asarray(table[name]) for name in table.columns}
    return pl.DataFrame(
        {k: v.tolist() if v.dtype == object else v for k, v in columns.items()}, strict=False
    )


def _array(value: Any, name: str) -> Any:
    try:
        return np.asarray(value)
    except ValueError:
        raise RennetError(f"The rows of {name} differ in length.", "Give a full array.") from None


def _column(value: Any, name: str, headers: tuple[str, ...]) -> Column:
    if _is_path(value):
        return read_column(Path(value), headers)
    if hasattr(value, "columns"):
        return frame_column(_frame(value), name, headers)
    return array_column(_array(value, name), name)


def _merges(value: Any) -> list[UserMerge]:
    """Read a merge map from a CSV, a table, a dict, a Series, or a list of canonical names."""
    if _is_path(value):
        return parse_merges(table_bytes(Path(value)), Path(value).name)
    if hasattr(value, "columns"):
        return parse_merges(_frame(value).write_csv().encode(), "merge_map")
    by_position = enumerate(value) if isinstance(value, Iterable) else [(None, None)]
    pairs = list(value.items() if hasattr(value, "items") else by_position)
    if not all(isinstance(to, str | int | np.integer) for _, to in pairs):
        raise RennetError(
            "merge_map must give one canonical name for each raw class that it lists.",
            'Give a dict such as {"mature cheddar": "cheddar"}, or a table of raw and canonical.',
        )
    return [UserMerge(str(raw), str(to), None, f"the map's {raw!r}") for raw, to in pairs]
