"""Which of a manifest's columns holds the path, the label, the split and the group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from rennet.archive.split_words import read_split_name
from rennet.base.errors import RennetError, some
from rennet.config import Manifest
from rennet.curation.tables import column_key

# The usual names. The second list of each pair counts only if no column has a name in the first.
_PATHS = (
    "path paths file files filename filenames file_name fname filepath filepaths file_path image "
    "img image_path img_path image_file image_filename image_file_name image_name img_name"
)
PATH_NAMES = (_PATHS.split(), ["image_id", "imageid", "img_id", "id", "name"])
LABEL_NAMES = (
    ["label", "labels", "class", "class_name", "classname", "label_name", "category", "target"],
    ["cls", "class_id", "label_id", "category_id"],
)
SPLIT_NAMES = (["split"], ["set", "subset", "partition", "data_set", "dataset"])
# As a label column, this stands for the class folders, unless the table has such a column.
FOLDER = "folder"


@dataclass(frozen=True)
class Table:
    """A manifest. `cells` is all text, and null where blank.

    For each row, `where` names its file and line, and `folders` has the folder of the archive
    that its path starts from. `origin` says whether the user gave the table, or it was found.
    If the user's table has no labels, `labels_from` is the archive's own table that has them.
    """

    name: str
    cells: pl.DataFrame
    where: Sequence[str]
    folders: Sequence[str]
    origin: Literal["given", "metadata", "records"] = "given"
    labels_from: "Table | None" = None


@dataclass(frozen=True)
class Columns:
    """Names in `Table.cells`. With no `label`, the class folders give the labels."""

    path: str
    label: str | None
    split: str | None
    group: str | None


def find_columns(table: Table, options: Manifest) -> Columns:
    """The columns that the options name, and otherwise those with the usual names."""
    free = list(table.cells.columns)

    def take(column: str | None) -> str | None:
        if column in free:
            free.remove(column)
        return column

    by_folder = options.label_column == FOLDER and FOLDER not in map(column_key, free)
    path = take("path" if table.origin == "records" else _named(table, options.path_column, "path"))
    label = None if by_folder else take(_named(table, options.label_column, "label"))
    split = take(_named(table, options.split_column, "split"))
    group = take(_named(table, options.group_column, "group"))

    path = path or take(_usual(table, free, PATH_NAMES, "path"))
    if path is None:
        raise _choose(f"{table.name} has no column with a usual name for the image", free, "path")
    splits = [name for name in free if _holds_splits(table, name)]
    split = split or take(_usual(table, splits, SPLIT_NAMES, "split"))
    if not label and not by_folder:
        filled = [name for name in free if table.cells[name].is_not_null().any()]
        label = take(
            _usual(table, free if table.origin == "given" else filled, LABEL_NAMES, "label")
        )
        only_splits_or_groups = not free and (split or group) and table.origin == "given"
        if not label and table.origin != "metadata" and not only_splits_or_groups:
            cause = f"{table.name} has no column with a usual name for the label"
            raise _choose(cause, free or table.cells.columns, "label")
    return Columns(path, label, split, group)


def is_label_name(column: str) -> bool:
    return any(column_key(column) in names for names in LABEL_NAMES)


def with_one_hot_label(table: Table, options: Manifest) -> Table:
    """If a table has no label but a column of 0 and 1 for each class, make those its `label`."""
    if options.label_column or any(map(is_label_name, table.cells.columns)):
        return table
    zero, one = ["0", "0.0"], ["1", "1.0"]
    flags = [
        column.name
        for column in table.cells
        if column.is_in(zero + one).fill_null(False).all()
        and column_key(column.name)
        not in {column_key(name or "") for name in (options.split_column, options.group_column)}
    ]
    is_set = table.cells[flags].select(pl.all().is_in(one))
    if len(flags) < 2 or not (is_set.sum_horizontal() == 1).all():
        return table
    labels = [flags[number] for number in is_set.to_numpy().argmax(axis=1)]
    others = [column for column in table.cells if column.name not in flags]
    return replace(table, cells=pl.DataFrame([*others, pl.Series("label", labels)]))


def option(key: str) -> str:
    """Both ways to set one of the manifest's params, for a message."""
    return f"--{key.replace('_', '-')} (manifest.{key} in params.yaml)"


def too_few_classes(table: Table, labels: Sequence[str], reasons: pl.Series) -> RennetError:
    """The error for fewer than two `labels`. `reasons` says why each other image has none."""
    counts = reasons.value_counts().sort("count", "reason", descending=True).iter_rows()
    others = ", ".join(f"{count:,} {reason}" for reason, count in counts)
    return _choose(
        f"With {table.name}, the images have {'only ' + some(labels) if labels else 'no label'}, "
        "and recognition needs two classes or more" + (f". Unlabelled: {others}" if others else ""),
        table.cells.columns,
        "label",
    )


def _named(table: Table, name: str | None, role: str) -> str | None:
    if name is None:
        return None
    for column in table.cells.columns:
        if column_key(column) == column_key(name):
            return column
    raise _choose(f"{table.name} has no column {name!r}", table.cells.columns, role)


def _usual(
    table: Table, columns: Sequence[str], usual: Sequence[Sequence[str]], role: str
) -> str | None:
    # The formats that need no option have fixed names for these.
    fixed = [] if table.origin == "given" else [["file_name" if role == "path" else role]]
    # Nobody asked for the metadata to be read, so its `category` must not overrule class folders.
    for names in fixed if table.origin == "metadata" else [*fixed, *usual]:
        found = [column for column in columns if column_key(column) in names]
        if len(found) > 1:
            raise _choose(f"Several columns of {table.name} could hold the {role}", found, role)
        if found:
            return found[0]
    return None


def _holds_splits(table: Table, column: str) -> bool:
    """Whether a column such as `dataset` names a split. It may as well name sources.

    In metadata that nobody asked for, even `split` may hold something else, such as folds.
    """
    if column_key(column) == "split" and table.origin == "given":
        return True
    if not any(column_key(column) in names for names in SPLIT_NAMES):
        return False
    return any(read_split_name(value).role for value in table.cells[column].drop_nulls().unique())


def _choose(cause: str, columns: Sequence[str], role: str) -> RennetError:
    return RennetError(
        f"{cause}.", f"Name one of {some(columns, 20)} with {option(f'{role}_column')}."
    )
