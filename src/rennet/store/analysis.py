"""`rennet decompose`: from the user's files or arrays to the gain analysis."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.config import Evaluate
from rennet.core.decomposition import Decomposition, decompose
from rennet.core.grouping import Grouping
from rennet.core.merges import UserMerge, literal_merges
from rennet.core.outputs import Outputs, check_outputs
from rennet.core.predictions import (
    Column,
    Matrix,
    class_names,
    columns_of,
    label_indices,
    require_rows,
    retrained_order,
)
from rennet.store.curation import parse_merges
from rennet.store.predictions import array_column, frame_matrix, read_column, read_matrix

LABEL_HEADERS = ("label", "labels", "target", "y", "y_true", "class")
CLASS_HEADERS = ("class", "classes", "name", "names", "class_name", "label", "raw")
GROUP_HEADERS = ("scene", "group", "groups", "photograph")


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
    for matrix in raws + agains:
        require_rows(matrix, len(answers.values), answers.name)

    given = None if classes is None else _column(classes, "classes", CLASS_HEADERS)
    found = [class_names(m, given) or [str(i) for i in range(m.values.shape[1])] for m in raws]
    names = found[0]
    if other := next((m for m, own in zip(raws, found, strict=True) if own != names), None):
        raise RennetError(
            f"{raws[0].name} and {other.name} do not have the same columns.",
            "Give every seed's classes in one order.",
        )
    outputs = [replace(o, columns=columns_of(m, names)) for o, m in zip(checked, raws, strict=True)]
    indices = label_indices(answers, names)

    users = _merges(merge_map)
    merges = literal_merges(names, users)
    if users and len(merges.unused) == len(users):
        raise RennetError(
            f"The map names {some(merges.unused, 3)}, but the columns are {some(names, 3)}.",
            "Name the columns with --classes, or write column indices in the map's `raw`.",
        )
    if merges.unused:
        note(f"The map also names classes that the model lacks: {some(merges.unused)}.")
    grouping = Grouping.of(names, merges.table)

    named = (
        None
        if retrained_classes is None
        else _column(retrained_classes, "retrained_classes", CLASS_HEADERS)
    )
    usual = [merge.canonical for merge in users if merge.canonical in set(grouping.names)]
    seconds: list[Outputs | None] = []
    for matrix, raw in zip(agains, outputs, strict=False):
        again = check_outputs(matrix.values, matrix.name)
        order = retrained_order(matrix, class_names(matrix, named), grouping, usual, raw)
        seconds.append(replace(again, columns=order))

    scenes = np.arange(len(indices))
    if groups is not None:
        column = _column(groups, "groups", GROUP_HEADERS)
        require_rows(raws[0], len(column.values), column.name)
        scenes = np.unique(column.values, return_inverse=True)[1]
    runs = list(zip(outputs, seconds or [None] * len(outputs), strict=True))
    return decompose(runs, indices, grouping, scenes, params)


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
    elif hasattr(value, "columns"):  # A pandas or Polars table.
        table = pl.DataFrame({str(column): np.asarray(value[column]) for column in value.columns})
        matrix = frame_matrix(table, name)
    else:
        matrix = Matrix(name, np.asarray(value))
    if matrix.values.ndim == 3:
        return [Matrix(f"{matrix.name}[{i}]", one) for i, one in enumerate(matrix.values)]
    return [matrix]


def _column(value: Any, name: str, headers: tuple[str, ...]) -> Column:
    return (
        read_column(Path(value), headers)
        if _is_path(value)
        else array_column(np.asarray(value), name)
    )


def _merges(value: Any) -> list[UserMerge]:
    if _is_path(value):
        return parse_merges(Path(value).read_bytes(), Path(value).name)
    pairs = value.items() if isinstance(value, Mapping) else enumerate(value)
    return [UserMerge(str(raw), str(to), None, f"the map's {raw!r}") for raw, to in pairs]
