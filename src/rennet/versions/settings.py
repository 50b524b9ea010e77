"""List the params, the decisions and the merges that differ between two versions."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from rennet.base.errors import RennetError
from rennet.curation.decisions import TABLES
from rennet.curation.editing import TableKind, changed_rows
from rennet.curation.files import STAGE_INPUTS

PARAMS = pl.Schema(dict.fromkeys(["param", "before", "after"], pl.String))
DECISIONS = pl.Schema(
    {"table": pl.String} | dict.fromkeys(["added", "removed", "edited"], pl.Int64)
)


def changed_params(old: Mapping[str, Any], new: Mapping[str, Any]) -> pl.DataFrame:
    """Each changed param, with its values as JSON. A value is null if its version lacks the key."""

    def shown(params: Mapping[str, Any], key: str) -> str | None:
        return json.dumps(params[key], ensure_ascii=False, default=str) if key in params else None

    keys = [key for key in sorted({*old, *new}) if old.get(key, ...) != new.get(key, ...)]
    return pl.DataFrame([(k, shown(old, k), shown(new, k)) for k in keys], PARAMS, orient="row")


def changed_decisions(
    old: Callable[[str], bytes], new: Callable[[str], bytes], name_columns: list[str]
) -> pl.DataFrame:
    """Count the changed rows of each table in `curation/`. `old` and `new` read a table's bytes.

    A table that was only sorted or saved by a spreadsheet has no change. The counts are null for
    one that can't be read. `name_columns` are the catalog's.
    """
    rows: list[tuple[str | int | None, ...]] = []
    for name in STAGE_INPUTS:
        before, after = old(name), new(name)
        if before == after:
            continue
        kind = TABLES.get(name) or TableKind(name, [name_columns])
        try:
            added, removed = changed_rows(kind, before, after)
        except RennetError:
            rows.append((name, None, None, None))
            continue
        subjects = [{_subject(kind, row) for row in side} for side in (added, removed)]
        edited = len(subjects[0] & subjects[1])
        if added or removed:
            rows.append((name, len(added) - edited, len(removed) - edited, edited))
    return pl.DataFrame(rows, DECISIONS, orient="row")


def _subject(kind: TableKind, row: Mapping[str, str]) -> tuple[str, ...]:
    """What a row decides about. An image is named by its MD5, or else by its path."""
    columns = kind.key or kind.required[0]
    return tuple(row.get(name) or row.get(name.replace("md5", "path"), "") for name in columns)


def changed_merges(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Each `label` whose canonical class changed, from `before` to `after`, given two merge maps.

    A label that a map lacks counts there as its own class.
    """
    ends = (
        merges.select(label="raw", **{name: "canonical"})
        for name, merges in (("before", old), ("after", new))
    )
    both = next(ends).join(next(ends), on="label", how="right")
    both = both.select("label", pl.col("before").fill_null(pl.col("label")), "after")
    return both.filter(pl.col("before") != pl.col("after")).sort("label")
