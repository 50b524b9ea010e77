"""Reading what the user decided: filter labels, fixes, merges, a catalog and pins."""

import hashlib
import re
import time
from pathlib import Path

import polars as pl

from rennet.base.errors import RennetError
from rennet.base.limits import MOST_TABLE_BYTES
from rennet.config import Canonicalize
from rennet.core.corrections import CopyFix, LabelFix
from rennet.core.filter_labels import FilterLabel
from rennet.core.merges import MERGE_MAP, UserMerge
from rennet.core.pins import Pin
from rennet.curation.tables import Row, column_key, read_table, table_bytes
from rennet.project.atomic_files import replace_file
from rennet.project.formats import read_json, require
from rennet.project.paths import (
    CATALOG,
    COPY_FIXES,
    CURATION,
    CURATION_FORMAT,
    FILTER_LABELS,
    HISTORY,
    LABEL_FIXES,
    MERGES,
    PINS,
    Project,
)

SPLIT_NAMES = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}

KEEP_WORDS = dict.fromkeys(["yes", "y", "true", "1", "1.0", "keep", "good"], True) | dict.fromkeys(
    ["no", "n", "false", "0", "0.0", "drop", "bad"], False
)
# The columns that each table must have.
COLUMNS = {
    FILTER_LABELS: [["path", "md5"], ["keep"]],
    LABEL_FIXES: [["path", "md5"], ["right", "new_label"]],
    COPY_FIXES: [["path", "md5"], ["other_path", "other_md5"], ["same"]],
    MERGES: [["raw"], ["canonical"]],
    PINS: [["path", "md5"], ["split", "fate"]],
}
# The tables that a stage reads.
STAGE_INPUTS = (*COLUMNS, CATALOG)
KINDS = ("alias", "coarsening")
# How R and pandas write a missing value. In a catalog, unlike in a list of labels, it is no name.
MISSING = ("", "NA", "NaN")


def check_curation_format(project: Project) -> None:
    """Curation files with no `format.json` beside them are in the first format."""
    if (project / CURATION_FORMAT).exists():
        read_json(project / CURATION_FORMAT, f"Restore it with `git checkout {CURATION_FORMAT}`.")


def read_curation(project: Project, name: str) -> bytes:
    path = project / name
    if not path.is_file():
        raise RennetError(f"{path} does not exist.", "Restore it, or make it: it may be empty.")
    return read_optional(project, name)


def read_optional(project: Project, name: str) -> bytes:
    """A table that a project may lack, which is then blank."""
    check_curation_format(project)
    return table_bytes(project / name) if (project / name).exists() else b""


def parse_filter_labels(data: bytes, name: str) -> list[FilterLabel]:
    """A row with no verdict is skipped, so a list of files can be labelled bit by bit."""
    rows = (row for row in read_table(data, name, COLUMNS[FILTER_LABELS]) if row["keep"])
    return [FilterLabel(*image_named(row), yes_or_no(row, "keep"), row.where) for row in rows]


def parse_label_fixes(data: bytes, name: str) -> list[LabelFix]:
    """A new label alone says that the old one is wrong."""
    fixes = []
    for row in read_table(data, name, COLUMNS[LABEL_FIXES]):
        right = bool(row["right"]) and yes_or_no(row, "right")
        if right and row["new_label"]:
            raise RennetError(
                f"{row.where} calls the label right, and gives a new one.", "Clear one of the two."
            )
        if row["right"] or row["new_label"]:
            named = image_named(row)
            fixes.append(LabelFix(*named, row["label"], right, row["new_label"], row.where))
    return fixes


def parse_copy_fixes(data: bytes, name: str) -> list[CopyFix]:
    return [
        CopyFix(image_named(row), image_named(row, "other_"), yes_or_no(row, "same"), row.where)
        for row in read_table(data, name, COLUMNS[COPY_FIXES])
        if row["same"]
    ]


def yes_or_no(row: Row, column: str) -> bool:
    if (answer := KEEP_WORDS.get(row[column].casefold())) is None:
        raise RennetError(f"{row.where}: {column} is {row[column]!r}.", "Write yes or no.")
    return answer


def parse_merges(data: bytes, name: str) -> list[UserMerge]:
    merges = []
    for row in read_table(data, name, COLUMNS[MERGES]):
        if not row["raw"] or not row["canonical"]:
            raise RennetError(
                f"{row.where} has no {'canonical' if row['raw'] else 'raw'} name.",
                "Fill it in or delete the row. To keep a label by itself, give its name twice.",
            )
        kind = row["kind"].casefold()
        if kind and kind not in KINDS:
            raise RennetError(
                f"{row.where}: kind is {row['kind']!r}.",
                f"Write {' or '.join(KINDS)}, or leave it blank.",
            )
        origin = row["origin"].casefold()
        origin = origin if origin in ("confusions", "rule") else "user"
        merges.append(UserMerge(row["raw"], row["canonical"], kind or None, row.where, origin))
    return merges


def parse_pins(data: bytes, name: str) -> list[Pin]:
    """The ledger will do as well, so `fate` may stand for `split`, and `dropped` pins nothing."""
    pins = []
    for row in read_table(data, name, COLUMNS[PINS]):
        word = row["split"] or row["fate"]
        if word.casefold() in ("", "dropped"):
            continue
        if (split := SPLIT_NAMES.get(word.casefold())) is None:
            raise RennetError(f"{row.where}: split is {word!r}.", "Write train, val or test.")
        pins.append(Pin(*image_named(row), split, row.where))
    return pins


def image_named(row: Row, prefix: str = "") -> tuple[str, str]:
    path, md5 = row[f"{prefix}path"], row[f"{prefix}md5"]
    if not path and not md5:
        raise RennetError(f"{row.where} names no image.", "Give its path in the archive.")
    return path, md5.casefold()


def read_merge_map(path: Path) -> pl.DataFrame:
    """The `canonicalize` stage's output: the user's merges, and the rule's."""
    required = [[column] for column in MERGE_MAP if column != "proposed"]
    rows = read_table(require(path).read_bytes(), str(path), required)
    table = pl.DataFrame([{c: row[c] or None for c in MERGE_MAP} for row in rows], schema=MERGE_MAP)
    # A stored map with no `proposed` applied every proposal.
    return table.with_columns(pl.col("proposed").fill_null(pl.col("canonical")))


def parse_catalog(data: bytes, name: str, params: Canonicalize) -> list[list[str]]:
    """The names of each entry. Where the catalog has type columns, an entry needs one filled."""

    def filled(row: Row, columns: list[str]) -> list[str]:
        return [row[column_key(c)] for c in columns if row[column_key(c)] not in MISSING]

    rows = read_table(data, name, [params.name_columns])
    if any(filled(row, params.type_columns) for row in rows):
        rows = [row for row in rows if filled(row, params.type_columns)]
    return [
        filled(row, params.name_columns)[:1]
        + [s for cell in filled(row, params.synonym_columns) for s in re.split("[,;|]", cell)]
        for row in rows
    ]


def keep_history(project: Project) -> None:
    """Copy each new version of the curation files to where git and `dvc exp apply` leave it be."""
    for file in sorted((project.checkout / CURATION).glob("*.csv")):
        name = f"{CURATION}/{file.name}"
        # A file that no stage reads may have any size.
        if name in STAGE_INPUTS or file.stat().st_size <= MOST_TABLE_BYTES:
            keep_version(project, name, table_bytes(file))


def keep_version(project: Project, name: str, data: bytes) -> None:
    """Copy `data` into the history of the curation file `name`, unless it is there."""
    ending = f"-{hashlib.sha256(data).hexdigest()[:8]}{Path(name).suffix}"
    versions = project.checkout / HISTORY / Path(name).stem
    if not any(file.name.endswith(ending) for file in versions.glob("*")):
        replace_file(versions / f"{time.strftime('%Y%m%d-%H%M%S')}{ending}", data, versions)
