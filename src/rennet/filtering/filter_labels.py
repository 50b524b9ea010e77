"""Parsing curation/filter_labels.csv, and finding the image that each row names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from rennet.base.errors import RennetError
from rennet.curation.files import COLUMNS, image_named, yes_or_no
from rennet.curation.path_finder import PathFinder
from rennet.curation.tables import Row, read_table
from rennet.project.paths import FILTER_LABELS


@dataclass(frozen=True)
class FilterLabel:
    """Whether to keep an image, which is named by its `md5` or else by its `path`.

    The filter's probe trains only on a label that `teaches`. With a `rule`, the image is one of
    that rule's examples, and `likeness` is the rule's threshold: see `example_rules`.
    """

    path: str
    md5: str
    keep: bool
    where: str
    teaches: bool = True
    rule: str = ""
    likeness: float | None = None


def with_md5s(labels: Sequence[FilterLabel], files: pl.DataFrame) -> list[FilterLabel]:
    """Fill in each label's `md5` from `files`. A label of a file that has none is left out."""
    if all(label.md5 for label in labels):
        return list(labels)
    finder = PathFinder(files)
    md5s = (label.md5 or finder.find(label.path, label.where)[1] for label in labels)
    return [replace(label, md5=md5) for label, md5 in zip(labels, md5s, strict=True) if md5]


def labels_by_md5(labels: Sequence[FilterLabel], files: pl.DataFrame) -> dict[str, bool]:
    """Whether to keep each labelled image, by MD5. `files` has every file's `path` and `md5`."""
    first: dict[str, FilterLabel] = {}
    for label in with_md5s(labels, files):
        if first.setdefault(label.md5, label).keep != label.keep:
            raise RennetError(
                f"{first[label.md5].where} and {label.where} disagree about one image.",
                "The two rows name identical files. Make them agree, or delete one.",
            )
    return {md5: label.keep for md5, label in first.items()}


def parse_filter_labels(data: bytes, name: str) -> list[FilterLabel]:
    """Parse the table. A row with a blank `keep` is skipped, so it can be filled in gradually."""
    return [
        FilterLabel(
            *image_named(row),
            yes_or_no(row, "keep"),
            row.where,
            teaches=yes_or_no(row, "teach") if row["teach"] else not row["rule"],
            rule=row["rule"],
            likeness=_likeness(row) if row["rule"] else None,
        )
        for row in read_table(data, name, COLUMNS[FILTER_LABELS])
        if row["keep"]
    ]


def _likeness(row: Row) -> float:
    try:
        likeness = float(row["likeness"].replace(",", "."))
    except ValueError:
        likeness = 0
    if not 0 < likeness <= 1:
        raise RennetError(
            f"{row.where} has a rule, and its likeness is {row['likeness']!r}.",
            "Write a number above 0 and at most 1, such as 0.3, or clear the rule.",
        )
    return likeness
