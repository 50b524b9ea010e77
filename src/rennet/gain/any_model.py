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
    """The arguments are those of `rennet.decompose`."""
    raws, agains = _matrices(probs, "probs"), _matrices(retrained, "retrained")
    if not raws or (agains and len(agains) != len(raws)):
        raise RennetError(
            f"There are {len(raws)} raw models and {len(agains)} retrained ones.",
            "Give one of each per seed, in one order.",
        )
    checked = [check_outputs(matrix.values, matrix.name) for matrix in raws]
    answers = _column(labels, "labels", LABEL_HEADERS)
    grouped = None if groups is None else _column(groups, "groups", GROUP_HEADERS)
    columns = [answers, grouped] if grouped else [answers]
    for column, matrix in product(columns, raws + agains):
        require_rows(matrix, len(column.values), column.name)
    require_one_order([*raws, *agains, *columns])
    if any(one.logits for one in checked):
        note("The outputs are no probabilities, so they are read as logits.")

    names = _shared_names(raws, _class_list(classes, "classes"))
    outputs = [replace(o, columns=columns_of(m, names)) for o, m in zip(checked, raws, strict=True)]
    indices = label_indices(answers, names)
    users = _merges(merge_map)
    class_map = _class_map(names, users)
    named = _class_list(retrained_classes, "retrained_classes")
    seconds = _retrained(agains, named, outputs, class_map, users)
    scenes = _scenes(grouped) if grouped else np.arange(len(indices))
    analysis = decompose(list(zip_longest(outputs, seconds)), indices, class_map, scenes, params)
    if len(names) > 4 and analysis.raw < 2 / len(names):
        note("Top-1 is near chance. Do the rows line up, and do the labels count from 0?")
    return analysis


def _class_list(value: Any, name: str) -> Column | None:
    return None if value is None else _column(value, name, CLASS_HEADERS)


def _shared_names(raws: list[Matrix], given: Column | None) -> list[str]:
    """The raw classes, on which every seed must agree."""
    found = [class_names(m, given) or [str(i) for i in range(m.values.shape[1])] for m in raws]
    if other := next((m for m, own in zip(raws, found, strict=True) if own != found[0]), None):
        raise RennetError(
            f"{raws[0].name} and {other.name} do not have the same columns.",
            "Give every seed's classes in one order.",
        )
    return found[0]


def _class_map(names: list[str], users: list[UserMerge]) -> ClassMap:
    merges = literal_merges(names, users)
    if users and len(merges.unused) == len(users):
        raise RennetError(
            f"The map names {some(merges.unused, 3)}, but the columns are {some(names, 3)}.",
            "Name the columns with --classes, or write column indices in the map's `raw`.",
        )
    if merges.unused:
        note(f"The map also names classes that the model lacks: {some(merges.unused)}.")
    return ClassMap.of(names, merges.table)


def _retrained(
    matrices: list[Matrix],
    named: Column | None,
    raws: list[Outputs],
    class_map: ClassMap,
    users: list[UserMerge],
) -> list[Outputs]:
    """Each retrained model's outputs, in the order of the canonical classes."""
    known = set(class_map.names)
    usual = [merge.canonical for merge in users if merge.canonical in known]
    ordered = []
    for matrix, raw in zip(matrices, raws, strict=False):
        outputs = check_outputs(matrix.values, matrix.name)
        order = retrained_order(matrix, class_names(matrix, named), class_map, usual, raw)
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
    """One matrix or, for several seeds, a list or a stack of them."""
    if value is None or (isinstance(value, list | tuple) and not value):
        return []
    if isinstance(value, list | tuple) and (_is_path(value[0]) or np.ndim(value[0]) == 2):
        return [m for i, one in enumerate(value) for m in _matrices(one, f"{name}[{i}]")]
    if _is_path(value):
        matrix = read_matrix(Path(value))
    elif hasattr(value, "columns"):
        matrix = frame_matrix(_frame(value), name)
    else:
        matrix = Matrix(name, _array(value, name))
    if matrix.values.ndim == 3:
        return [Matrix(f"{matrix.name}[{i}]", one) for i, one in enumerate(matrix.values)]
    return [matrix]


def _frame(table: Any) -> pl.DataFrame:
    """From a pandas or a Polars table."""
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
    """From a CSV, a table, a dict or Series, or each raw class's canonical one in order."""
    if _is_path(value):
        return parse_merges(table_bytes(Path(value)), Path(value).name)
    if hasattr(value, "columns"):
        return parse_merges(_frame(value).write_csv().encode(), "merge_map")
    each = enumerate(value) if isinstance(value, Iterable) else [(None, None)]
    pairs = list(value.items() if hasattr(value, "items") else each)
    if not all(isinstance(to, str | int | np.integer) for _, to in pairs):
        raise RennetError(
            "merge_map must give one canonical name for each raw class that it lists.",
            'Give a dict such as {"mature cheddar": "cheddar"}, or a table of raw and canonical.',
        )
    return [UserMerge(str(raw), str(to), None, f"the map's {raw!r}") for raw, to in pairs]
