"""Lining up any model's outputs with its labels, class names and merge map."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from os.path import commonprefix

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.base.errors import RennetError, some
from rennet.base.spelling import label_key
from rennet.gain.class_map import ClassMap
from rennet.gain.outputs import Outputs
from rennet.gain.rescoring import pool
from rennet.merges.name_words import tokenize


@dataclass(frozen=True)
class Matrix:
    """A model's outputs as the user gave them. Any `columns` name them, and `ids` the images."""

    name: str
    values: Floats
    columns: list[str] | None = None
    ids: Sequence[str] = ()


@dataclass(frozen=True)
class Column:
    """Labels, class names or groups as the user gave them. `numbers` is set for typed integers."""

    name: str
    values: list[str]
    numbers: bool = False
    ids: Sequence[str] = ()


def class_names(matrix: Matrix, given: Column | None) -> list[str] | None:
    """The names of the columns, in order, from the list that was `given` or from the header."""
    names, source = (given.values, given.name) if given else (matrix.columns, matrix.name)
    if names is None:
        return None
    if len(names) != matrix.values.shape[1]:
        raise RennetError(
            f"{matrix.name} has {matrix.values.shape[1]:,} columns, "
            f"but {source} names {len(names):,} classes.",
            "Give one name per column, in the model's order.",
        )
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise RennetError(f"{source} names {some(twice)} twice.", "Give each class its own name.")
    return names


def columns_of(matrix: Matrix, names: Sequence[str]) -> Ints | None:
    """Where a header names the columns, the column of each class. It may have a prefix, as `p_`."""
    header = matrix.columns
    if header is None or header == list(names):
        return None
    prefix = len(commonprefix(header))  # noqa: RUF071 - these are no paths
    ways: list[tuple[Callable[[str], object], int]] = [(str, 0)]
    ways += [(tokenize, start) for start in range(prefix + 1)]
    for spell, start in ways:
        column_of = {spell(name[start:]): i for i, name in enumerate(header)}
        found = [column_of.get(spell(name), -1) for name in names]
        if sorted(found) == list(range(len(header))):
            return np.array(found)
    raise RennetError(
        f"The header of {matrix.name} names {some(header, 3)}, and not {some(names, 3)}.",
        "Make the two agree, or delete the header.",
    )


def require_rows(matrix: Matrix, count: int, name: str) -> None:
    if len(matrix.values) != count:
        header = f" Its header is {some(matrix.columns, 3)}." if matrix.columns else ""
        raise RennetError(
            f"{matrix.name} has {len(matrix.values):,} rows, but {name} has {count:,}.{header}",
            "Give one row per test image in every file, in one order.\n"
            "A header needs a known name, such as `label` or `group`.",
        )


def require_one_order(inputs: Sequence[Matrix | Column]) -> None:
    """Tables that name their rows' images must name the same ones, row by row."""
    for one, other in pairwise(one for one in inputs if one.ids):
        if one.ids != other.ids and sorted(one.ids) == sorted(other.ids):
            raise RennetError(
                f"{one.name} and {other.name} list the same images in different orders.",
                "Sort the rows of every file the same way.",
            )


def label_indices(labels: Column, classes: Sequence[str]) -> Ints:
    """Typed integers are first read as indices, and text as names. All rows are read one way."""
    names = {label_key(name): i for i, name in enumerate(classes)}
    names |= {name: i for i, name in enumerate(classes)}
    # The last form is np.savetxt's.
    indices = {form: i for i in range(len(classes)) for form in (f"{i}", f"{i}.0", f"{i:.18e}")}
    readings = [
        [known.get(value, known.get(label_key(value), -1)) for value in labels.values]
        for known in ((indices, names) if labels.numbers else (names, indices))
    ]
    best = np.array(min(readings, key=lambda reading: reading.count(-1)), dtype=np.int64)
    if (best < 0).any():
        row = int(best.argmin())
        raise RennetError(
            f"Row {row} of {labels.name} (counting from 0) is {labels.values[row]!r}, "
            "which is no class.",
            f"Give indices from 0 to {len(classes) - 1}, or the names of the columns (--classes).",
        )
    return best


def retrained_order(
    retrained: Matrix,
    names: Sequence[str] | None,
    class_map: ClassMap,
    usual: Sequence[str],
    raw: Outputs,
) -> Ints:
    """The retrained model's column for each canonical class.

    With no `names`, the columns are in sorted order, the order of the raw classes or the `usual`
    order of the map: whichever agrees most with the raw model. The labels play no part.
    """
    count = len(class_map.names)
    if retrained.values.shape[1] != count:
        raise RennetError(
            f"{retrained.name} has {retrained.values.shape[1]:,} columns, "
            f"but the map leaves {count:,} canonical classes.",
            "Give the outputs of a model that was trained on the merged labels.",
        )

    def columns(order: Sequence[str]) -> Ints:
        column_of = {label_key(name): i for i, name in enumerate(order)}
        column_of |= {name: i for i, name in enumerate(order)}
        found = [column_of.get(name, column_of.get(label_key(name))) for name in class_map.names]
        if None in found:
            raise RennetError(
                f"{retrained.name} has no column for {class_map.names[found.index(None)]!r}.",
                "Name its columns as the map names the canonical classes.",
            )
        return np.array(found)

    if names:
        in_header = columns_of(retrained, names)
        return columns(names) if in_header is None else in_header[columns(names)]
    said = np.concatenate([block.argmax(axis=1) for _, block in Outputs(retrained.values).blocks()])
    expected = np.concatenate([pool(b, class_map.canonical_of).argmax(1) for _, b in raw.blocks()])
    numeric = all(name.isdecimal() for name in class_map.names)
    orders = [
        sorted(class_map.names, key=int if numeric else str),
        sorted(class_map.names, key=str.casefold),
        class_map.names,
        list(dict.fromkeys([*usual, *class_map.names])),
    ]
    best = max(map(columns, orders), key=lambda order: int((order[expected] == said).sum()))

    if _misplaced(said, best[expected], count):
        raise RennetError(
            f"The columns of {retrained.name} are in no usual order of the canonical classes.",
            "Name them with --retrained-classes, or in a header.",
        )
    return best


def _misplaced(said: Ints, expected: Ints, classes: int) -> bool:
    """Whether two models' predictions look as if some classes were numbered differently."""
    pairs = Counter(zip(said.tolist(), expected.tolist(), strict=True))
    paired, taken = 0, set()
    swapped = 0
    for (a, b), images in pairs.most_common():
        if ("said", a) not in taken and ("expected", b) not in taken:
            taken |= {("said", a), ("expected", b)}
            paired += images
            swapped += images >= 5 and images >= 4 * max(pairs[a, a], pairs[b, b])
    # Pairing classes freely wins about an image a class by chance. With too few images to judge
    # single classes, a far larger win still gives a wrong order away.
    return swapped >= 2 or bool(paired - classes > (said == expected).sum() + len(said) / 10)
