"""Reading the tables about merges: the user's own, the catalog, and the stage's merge map."""

import re
from pathlib import Path

import polars as pl

from rennet.base.errors import RennetError
from rennet.config import Canonicalize
from rennet.curation.files import COLUMNS
from rennet.curation.tables import Row, column_key, read_table
from rennet.merges.merge_map import MERGE_MAP_SCHEMA, UserMerge
from rennet.project.formats import require
from rennet.project.paths import MERGES

KINDS = ("alias", "coarsening")
# How R and pandas write a missing value. In a catalog these count as blank, though a label may have
# such a name.
MISSING = ("", "NA", "NaN")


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


def read_merge_map(path: Path) -> pl.DataFrame:
    """Read the `canonicalize` stage's output: the user's merges, and the rule's."""
    required = [[column] for column in MERGE_MAP_SCHEMA if column != "proposed"]
    rows = read_table(require(path).read_bytes(), str(path), required)
    table = pl.DataFrame(
        [{c: row[c] or None for c in MERGE_MAP_SCHEMA} for row in rows], schema=MERGE_MAP_SCHEMA
    )
    # A stored map with no `proposed` applied every proposal.
    return table.with_columns(pl.col("proposed").fill_null(pl.col("canonical")))


def parse_catalog(data: bytes, name: str, params: Canonicalize) -> list[list[str]]:
    """Return the names of each entry: its main name, and then its synonyms.

    If any entry has a type, the entries without one are skipped.
    """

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
