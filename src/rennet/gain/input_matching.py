"""Lining up any model's outputs with its labels, class names and merge map."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from os.path import commonprefix

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.base.spelling import label_key
from rennet.gain.class_map import ClassMap
from rennet.gain.outputs import Outputs
from rennet.gain.rescoring import pool
from rennet.merges.name_words import tokenize

NAME_THE_COLUMNS = (
    "List the canonical classes in the model's column order with --retrained-classes\n"
    "(`retrained_classes` in Python), or give the table a header."
)


@dataclass(frozen=True)
class Matrix:
    """A model's outputs as the user gave them, with any names of `columns` and image `ids`."""

    name: str
    values: Floats
    columns: list[str] | None = None
    ids: Sequence[str] = ()


@dataclass(frozen=True)
class Column:
    """Labels, class names or groups, as text. `numbers` is true if their type was numeric."""

    name: str
    values: list[str]
    numbers: bool = False
    ids: Sequence[str] = ()


def class_names(matrix: Matrix, given: Column | None) -> list[str] | None:
    """Return the columns' names from the `given` list, else from the header, else None."""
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
    """Find the column of each of `names` in the header, or None if no reordering is needed.

    The header may spell the names differently, and give them a common prefix such as `p_`.
    """
    header = matrix.columns
    if header is None or header == list(names):
        return None
    prefix = len(commonprefix(header))  # noqa: RUF071 - these are not paths
    spellings: list[tuple[Callable[[str], object], int]] = [(str, 0)]
    spellings += [(tokenize, start) for start in range(prefix + 1)]
    for spell, start in spellings:
        column_of = {spell(name[start:]): i for i, name in enumerate(header)}
        columns = [column_of.get(spell(name), -1) for name in names]
        if sorted(columns) == list(range(len(header))):
            return np.array(columns)
    raise RennetError(
        f"The header of {matrix.name} names {some(header, 3)}, and not {some(names, 3)}.",
        "Make the two agree, or delete the header.",
    )


def require_rows(matrix: Matrix, count: int, name: str) -> None:
    if len(matrix.values) != count:
        header = f" Its header is {some(matrix.columns, 3)}." if matrix.columns else ""
        raise RennetError(
            f"{matrix.name} has {len(matrix.values):,} rows, but {name} has {count:,}.{header}",
            "Give one row per test image in every file, in the same order.\n"
            "A header needs a known name, such as `label` or `group`.",
        )


def require_one_order(inputs: Sequence[Matrix | Column]) -> None:
    """Raise an error if two inputs list the same image ids in different orders."""
    for first, second in pairwise(table for table in inputs if table.ids):
        if first.ids != second.ids and sorted(first.ids) == sorted(second.ids):
            raise RennetError(
                f"{first.name} and {second.name} list the same images in different orders.",
                "Sort the rows of every file the same way.",
            )


def label_indices(labels: Column, classes: Sequence[str]) -> Ints:
    """Convert labels to class indices. Either all are read as names, or all as indices.

    If the class names are numbers, both readings may fit. A numeric array is then read as indices
    and text as names, and a note says so where that makes a difference.
    """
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
            "which is not a class.",
            f"Give indices from 0 to {len(classes) - 1}, or the names of the columns (--classes).",
        )
    if readings[0] != readings[1] and -1 not in readings[0] + readings[1]:
        note(
            f"The values in {labels.name} could be class names or column indices, and are read as "
            f"{'indices' if labels.numbers else 'names'}. "
            "An array of integers is read as indices, and text as names."
        )
    return best


def retrained_order(
    retrained: Matrix,
    names: Sequence[str] | None,
    class_map: ClassMap,
    map_order: Sequence[str],
    raw: Outputs,
) -> Ints:
    """Return the retrained model's column for each canonical class.

    With no `names`, the order must be unambiguous (see `_default_order`). It is then checked
    against the `raw` model's predictions, which can refuse an order but never choose one.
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
        places = [column_of.get(name, column_of.get(label_key(name))) for name in class_map.names]
        if None in places:
            raise RennetError(
                f"{retrained.name} has no column for {class_map.names[places.index(None)]!r}.",
                "Name its columns as the map names the canonical classes.",
            )
        return np.array(places)

    if names:
        in_header = columns_of(retrained, names)
        return columns(names) if in_header is None else in_header[columns(names)]
    default = _default_order(class_map.names, map_order)
    if default is None:
        raise RennetError(
            f"The columns of {retrained.name} have no names, so their order is ambiguous.",
            NAME_THE_COLUMNS,
        )
    order = columns(default)
    top = Outputs(retrained.values).top()
    raw_top = np.concatenate([pool(b, class_map.canonical_of).argmax(1) for _, b in raw.blocks()])
    if _look_permuted(top, order[raw_top], count):
        raise RennetError(
            f"The columns of {retrained.name} do not seem to be in sorted order: "
            "read that way, it disagrees with the raw model on whole classes.",
            NAME_THE_COLUMNS,
        )
    return order


def _default_order(canonical: list[str], map_order: Sequence[str]) -> list[str] | None:
    """Return the order of unnamed columns, or None if the usual conventions disagree on it.

    Classes that are numbered from 0 are their own column indices. Any others must have the same
    order when sorted, by first raw member (as in `canonical`), and in the merge map.
    """
    indices = [str(i) for i in range(len(canonical))]
    if set(canonical) == set(indices):
        return indices
    orders = [
        sorted(canonical),
        sorted(canonical, key=str.casefold),
        list(dict.fromkeys([*map_order, *canonical])),
    ]
    if all(name.isdecimal() for name in canonical):
        orders.append(sorted(canonical, key=int))
    return canonical if all(order == canonical for order in orders) else None


def _look_permuted(predicted: Ints, expected: Ints, classes: int) -> bool:
    """Tell whether two models' predictions look as if they number some classes differently.

    The two models' classes are matched greedily, by the images that they have in common.
    """
    pairs = Counter(zip(predicted.tolist(), expected.tolist(), strict=True))
    matched_images, swapped_classes, taken = 0, 0, set()
    for (a, b), images in pairs.most_common():
        if ("predicted", a) not in taken and ("expected", b) not in taken:
            taken |= {("predicted", a), ("expected", b)}
            matched_images += images
            if images >= 5 and images >= 4 * max(pairs[a, a], pairs[b, b]):
                swapped_classes += 1
    # Free matching gains about one image per class by chance. A far larger gain reveals a wrong
    # order even where each class has too few images to show a swap.
    agreeing = int((predicted == expected).sum())
    return swapped_classes >= 2 or matched_images - classes > agreeing + len(predicted) / 10
