"""The user's own columns, which stay with each image: its user group and the manifest's others."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from rennet.curation.tables import column_key
from rennet.project.csv_outputs import FORMULA
from rennet.project.paths import OTHER_COLUMNS, Project
from rennet.split.units import has_user_groups

# Every column that Rennet writes in some format.
OWN_NAMES = (
    *("path", "label", "split", "group", "user_group", "md5", "scene"),
    *("image", "label_name", "index", "key", "file"),
)
PREFIX = "manifest_"


def carried_columns(project: Project, images: pl.DataFrame, avoid: Collection[str]) -> pl.DataFrame:
    """The text columns that go with `images`, row for row, and `key`, which names the row.

    None has a name of Rennet's own, or one in `avoid`.
    """
    carried = images.select("key", "path", *(["user_group"] if has_user_groups(images) else []))
    if (project / OTHER_COLUMNS).exists():  # A run of an earlier release has none.
        others = project.read(OTHER_COLUMNS)
        names = free_names([name for name in others.columns if name != "path"], avoid)
        carried = carried.join(others.rename(names), on="path", how="left", maintain_order="left")
    return carried.drop("path")


def free_names(names: Iterable[str], avoid: Collection[str] = ()) -> dict[str, str]:
    """A name for each column that clashes with no other, and that no program would act on.

    A spreadsheet runs `=x`, Polars takes `*` and `^x$` for patterns, and readers skip `__x`.

    >>> list(free_names(["URL", "Label", "manifest_label", "=1+1"]).values())
    ['URL', 'manifest_manifest_Label', 'manifest_label', 'manifest_=1+1']
    """
    free = {name: name for name in names}
    reserved = {*OWN_NAMES, *avoid}
    taken = reserved | set(map(column_key, free))
    for name in free:
        if column_key(name) in reserved or re.match(rf"{FORMULA}|[*^]|__", name):
            while column_key(free[name]) in taken:
                free[name] = PREFIX + free[name]
            taken.add(column_key(free[name]))
    return free
