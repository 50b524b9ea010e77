"""Archives as tables, with no pixels, in which a test plants copies, junk and groups."""

import polars as pl

from rennet.config import Split
from rennet.merges.merge_map import MERGE_MAP_SCHEMA
from rennet.split.label_fixes import with_label_fixes
from rennet.split.splitting import split_files

NO_MERGES = pl.DataFrame(
    [(label, label, "", None, "rule", "", label) for label in "abc"], MERGE_MAP_SCHEMA, orient="row"
)
TYPES = dict.fromkeys(["given", "pin", "user_group", "reason", "detail"], pl.String) | {
    "overlaps": pl.List(pl.String),
    "verdict": pl.Boolean,
}


def file(path, group, **columns):
    names = dict.fromkeys(["md5", "group", "scene", "group_unaided", "scene_unaided"], group)
    usual = {"size": 1, "width": 9, "height": 9, "keep": True, "keep_unaided": True}
    usual["off_topic"] = False
    return dict.fromkeys(TYPES) | {"path": path, "label": path[0]} | names | usual | columns


def folder(label, count):
    return [file(f"{label}/{i}", f"{label}{i}") for i in range(count)]


def split_of(rows, fixes=(), **params):
    """The files as the `split` stage describes them, and their ledger."""
    table = pl.DataFrame(rows, schema_overrides=TYPES, infer_schema_length=None)
    files = with_label_fixes(table.rename({"verdict": "filter_label"}), fixes)
    filtered = table.select("path", "keep", "detail", reason=pl.lit("filtered"))
    return files, split_files(files, filtered, NO_MERGES, Split(**params))
