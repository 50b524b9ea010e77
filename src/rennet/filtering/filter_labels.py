"""Parsing curation/filter_labels.csv, and finding the image that each row names."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rennet.base.errors import RennetError
from rennet.curation.files import COLUMNS, image_named, yes_or_no
from rennet.curation.path_finder import PathFinder
from rennet.curation.tables import read_table
from rennet.project.paths import FILTER_LABELS


@dataclass(frozen=True)
class FilterLabel:
    """Whether to keep an image, which is named by its `md5` or else by its `path`."""

    path: str
    md5: str
    keep: bool
    where: str


def labels_by_md5(labels: Sequence[FilterLabel], files: pl.DataFrame) -> dict[str, bool]:
    """Whether to keep each labelled image, by MD5. `files` has every file's `path` and `md5`."""
    if not labels:
        return {}
    finder = PathFinder(files)
    first: dict[str, FilterLabel] = {}
    for label in labels:
        md5 = label.md5 or finder.find(label.path, label.where)[1]
        if md5 and first.setdefault(md5, label).keep != label.keep:
            raise RennetError(
                f"{first[md5].where} and {label.where} disagree about one image.",
                "The two rows name identical files. Make them agree, or delete one.",
            )
    return {md5: label.keep for md5, label in first.items()}


def parse_filter_labels(data: bytes, name: str) -> list[FilterLabel]:
    """Parse the table. A row with a blank `keep` is skipped, so it can be filled in gradually."""
    rows = (row for row in read_table(data, name, COLUMNS[FILTER_LABELS]) if row["keep"])
    return [FilterLabel(*image_named(row), yes_or_no(row, "keep"), row.where) for row in rows]
