"""What the cells of a manifest's label, split and group columns mean."""

import re
from collections.abc import Sequence

from rennet.archive.manifests.columns import Table, option
from rennet.archive.split_words import read_split_name
from rennet.base.errors import RennetError
from rennet.base.spelling import label_key, tidy
from rennet.config import Manifest
from rennet.project.fates import SPLITS

# pandas writes 3.0 in a column that has gaps.
INTEGER = re.compile(r"(-?[0-9]{1,18})(?:\.0+)?")
CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# What Hugging Face stores for an image that has no label.
NO_CLASS = -1
FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def read_labels(table: Table, column: str, options: Manifest) -> list[str | None]:
    """Each row's label, with integers replaced by `options.class_names`."""
    names, left_out = options.class_names, set(map(label_key, options.leave_out))
    first_rows = _first_rows(table, column)
    known = left_out | set(map(label_key, names))
    others = first_rows.keys() - {str(NO_CLASS)}
    # With one other label, as in -1 and 1, it is a class.
    if table.origin != "given" and len(others) > 1 and not any(o[:1] == "-" for o in others):
        first_rows.pop(str(NO_CLASS), None)

    def read(value: str, where: str) -> str | None:
        if re.fullmatch(r"""\[(["'].*["']|[\d, ]*)\]|\{".*\}""", value):
            raise RennetError(
                f"{where}: the label {value!r} is a list or a record.",
                f"Give each image one label, or name another column with {option('label_column')}.",
            )
        if CONTROL.search(tidy(value)):
            raise RennetError(
                f"{where}: the label {value!r} has a control character.", "Delete it."
            )
        number = INTEGER.fullmatch(value)
        if number and number[1] in first_rows:  # Both 3 and 3.0, as after joining two tables.
            value = number[1]
        if not names or label_key(value) in (left_out if number else known):
            return tidy(value) or None
        if not number or not NO_CLASS <= int(number[1]) < len(names):
            raise RennetError(
                f"{where}: the label {value!r} is not a number from 0 to {len(names) - 1}, "
                f"as the {len(names)} class names need.",
                f"Give {option('class_names')} one name for each number, starting at 0.",
            )
        return None if int(number[1]) == NO_CLASS else tidy(names[int(number[1])])

    meanings = {value: read(value, where) for value, where in first_rows.items()}
    return [meanings.get(value) for value in table.cells[column]]


def read_splits(table: Table, column: str) -> list[str | None]:
    """Each row's split. A column such as fastai's `is_valid` may hold true and false."""
    first_rows = _first_rows(table, column)
    flagged = read_split_name(column).role
    roles = {}
    for value, where in first_rows.items():
        role = read_split_name(value).role
        if flagged and value.lower() in FLAGS:
            role = flagged if FLAGS[value.lower()] else "test" if flagged == "train" else "train"
        if role is None:
            raise RennetError(
                f"{where}: {value!r} in the column {column!r} is not a split.",
                "Write train, val or test, or leave it blank. If the column holds no splits, "
                "rename it.",
            )
        roles[value] = role
    held_out = "val" if "test" in roles.values() else "test"
    splits = {"held_out": held_out} | {split: split for split in SPLITS}
    return [splits.get(roles.get(value, "")) for value in table.cells[column]]


def read_groups(table: Table, column: str) -> list[str | None]:
    return [value and without_point(value) for value in table.cells[column]]


def without_point(value: str) -> str:
    """An id as it was before pandas made it a float.

    >>> without_point("12.0"), without_point("1.10"), without_point("007")
    ('12', '1.10', '007')
    """
    return number[1] if (number := INTEGER.fullmatch(value)) else value


def groups_by_pattern(paths: Sequence[str], pattern: str) -> list[str | None]:
    """What the pattern's parentheses capture in each path, or its whole match if it has none.

    >>> groups_by_pattern(["flu/p12_a.jpg", "flu/other.jpg"], r"p(\\d+)_")
    ['12', None]
    """
    matches = map(re.compile(pattern).search, paths)
    return [
        ("/".join(filter(None, match.groups() or [match[0]])) or None) if match else None
        for match in matches
    ]


def _first_rows(table: Table, column: str) -> dict[str, str]:
    """Each distinct value of a column, and where it first appears."""
    first: dict[str, str] = {}
    for value, where in zip(table.cells[column], table.where, strict=True):
        if value is not None:
            first.setdefault(value, where)
    return first
