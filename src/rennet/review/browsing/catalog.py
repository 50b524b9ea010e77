"""One table with all that the last run knows about each file."""

from dataclasses import dataclass

import polars as pl

from rennet.images.checks import SCORES
from rennet.merges.tables import read_merge_map
from rennet.project.paths import CLEANSE, FILES, FILTERED, MERGE_MAP, OTHER_COLUMNS, VAL_DOUBTS
from rennet.review.run import Run

# A manifest's column has this before its name, so that it can't take the place of one of ours.
MANIFEST = "column:"


@dataclass(frozen=True)
class Catalog:
    """`files` is the ledger with more columns. A file that may be shown has an `id`, from 0 up.

    Its `folder` is its label in the archive, before any fix. A training image that cleansing leaves
    out has the `reason` cleansed. A file with no `group` has no picture: it is unreadable, or has
    no label and so was never compared with the test images.
    """

    files: pl.DataFrame
    shown: pl.DataFrame

    @property
    def hidden(self) -> int:
        return len(self.files) - len(self.shown)


def catalog(run: Run) -> Catalog:
    project = run.project
    facts = project.read(FILES).select(
        "path", "given", "size", "width", "height", f"^({'|'.join(SCORES)})$", folder="label"
    )
    scores = project.read(FILTERED).select("path", "flags", "^(score|off_topic)$")
    files = run.ledger
    for table in (facts, scores, _doubts(run), _manifest_columns(run)):
        files = files.join(table, on="path", how="left", maintain_order="left")
    merges = read_merge_map(project / MERGE_MAP)
    may_show = pl.col("path").is_in(run.images["path"].implode()) | pl.col("group").is_null()
    files = files.with_columns(
        id=pl.when(may_show).then(may_show.cum_sum() - 1).cast(pl.Int32),
        reason=pl.when(~pl.col("cleanse_keeps")).then(pl.lit("cleansed")).otherwise("reason"),
        canonical=pl.col("label").replace(merges["raw"], merges["canonical"]),
        pixels=pl.col("width") * pl.col("height"),
    )
    return Catalog(files, files.drop_nulls("id"))


def _doubts(run: Run) -> pl.DataFrame:
    doubts = [run.project.read(CLEANSE).select("path", "doubt", cleanse_keeps="keep")]
    if (run.project / VAL_DOUBTS).exists():
        doubts.append(run.project.read(VAL_DOUBTS).select("path", "doubt"))
    return pl.concat(doubts, how="diagonal_relaxed")


def _manifest_columns(run: Run) -> pl.DataFrame:
    """The manifest's other columns, without any that hold lists or bytes."""
    if not (run.project / OTHER_COLUMNS).exists():
        return run.ledger.select("path")
    table = run.project.read(OTHER_COLUMNS)
    plain = (
        column
        for column in table.drop("path")
        if not column.dtype.is_nested() and column.dtype != pl.Binary
    )
    return table.select("path", *(column.alias(MANIFEST + column.name) for column in plain))
