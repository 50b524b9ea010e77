"""Every file of the archive with its label, or the reason why it is no labelled image."""

import shlex
from dataclasses import replace

import polars as pl

from rennet.archive.layout import NO_ROLES, Roles
from rennet.archive.manifests.columns import Table, too_few_classes
from rennet.archive.manifests.finding import likely_tables
from rennet.archive.manifests.labelling import NO_OPTIONS, Labelled, label_files
from rennet.archive.system_files import is_system_file
from rennet.base.errors import RennetError, some
from rennet.base.limits import TOO_MANY_BYTES
from rennet.config import Manifest

# Selects the files that were meant to be images but can't be read, such as cut-off downloads.
UNREADABLE = ~pl.col("reason").is_in(["system_file", "not_an_image"])
# What a file is, from the `reason` that `judge_files` gives it.
STATUS = (
    pl.when(pl.col("reason").is_null())
    .then(pl.lit("ok"))
    .when(UNREADABLE)
    .then(pl.lit("unreadable"))
    .otherwise(pl.lit("not_image"))
)
# The reasons why a readable image has no label.
UNLABELLED = ["no_label", "no_row", "blank_label", "rows_disagree", "ambiguous_row", "left_out"]
OR_TABLE = (
    "If the labels are in a table, set manifest.file in params.yaml, or start with\n"
    "  rennet init DIR --archive PATH --labels FILE"
)


def judge_files(listing: pl.DataFrame, fingerprints: pl.DataFrame) -> pl.DataFrame:
    """Join the listing to its fingerprints. `reason` is null exactly for the readable images."""
    files = listing.select("path", "size", "md5", "problem").join(
        fingerprints, on="md5", how="left", maintain_order="left"
    )
    system = pl.Series([is_system_file(path) for path in files["path"]], dtype=pl.Boolean)
    return files.with_columns(
        reason=pl.when(system)
        .then(pl.lit("system_file"))
        .when(pl.col("problem") == TOO_MANY_BYTES)
        .then(pl.lit("too_large"))
        .when(pl.col("problem").is_not_null())
        .then(pl.lit("cannot_open"))
        .otherwise("reason"),
        detail=pl.when(~system).then(pl.coalesce("problem", "detail")),
    )


def take_inventory(
    listing: pl.DataFrame,
    fingerprints: pl.DataFrame,
    roles: Roles = NO_ROLES,
    table: Table | None = None,
    options: Manifest = NO_OPTIONS,
) -> Labelled:
    """`judge_files`, with each file's `label`, `user_group` and `given`, the archive's own split.

    In the result's `files`, `reason` is null exactly for the readable images that have a label.
    """
    files = judge_files(listing, fingerprints)
    labelled = label_files(
        files["path"].to_list(), files["reason"].is_null().to_list(), table, options, roles
    )
    files = with_places(files, labelled.files)
    _require_usable_labels(files, table)
    files = files.select(
        *("path", "label", "given", "user_group", "size", "md5"),
        pl.col(fingerprints.columns).exclude("md5"),
    )
    return replace(labelled, files=files)


def with_places(files: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Add the `places` of `label_files` to the table of `judge_files`, row by row."""
    readable = pl.col("reason").is_null()
    return files.with_columns(
        *places.select("label", "given", "user_group"),
        reason=pl.coalesce("reason", places["reason"]),
        detail=pl.when(readable).then(pl.coalesce(places["detail"], "detail")).otherwise("detail"),
    )


def labelled_images(files: pl.DataFrame) -> pl.DataFrame:
    return files.filter(pl.col("reason").is_null())


def best_first(files: pl.DataFrame) -> pl.DataFrame:
    """Sort so that the best copy comes first: most pixels, then most bytes, then MD5 and path."""
    pixels = pl.col("width") * pl.col("height")
    return files.sort(-pixels, -pl.col("size"), "md5", "path", nulls_last=True)


def _require_usable_labels(files: pl.DataFrame, table: Table | None) -> None:
    labels = labelled_images(files)["label"].unique().to_list()
    if len(labels) < 2 and (labels or files["reason"].is_in(UNLABELLED).any()):
        _blame_manifest(files, labels, table)
    if not labels:
        why = pl.concat_str("reason", pl.format("({})", "detail"), separator=" ", ignore_nulls=True)
        reasons = files.group_by(why).len().sort("len", "reason", descending=True).head(3)
        commonest = ", ".join(f"{count:,} {reason}" for reason, count in reasons.iter_rows())
        raise RennetError(
            f"The archive has no readable image inside a class folder. Its files: {commonest}.",
            "Give readable images, in one subfolder per label, such as brie/ and feta/.\n"
            + OR_TABLE,
        )
    if len(labels) == 1:
        raise RennetError(
            f"The archive has a single class, {some(labels)}, and recognition needs two or more.",
            f"Point `archive` at the folder that holds one subfolder per label.\n{OR_TABLE}",
        )
    images = labelled_images(files)
    in_test = pl.col("given").eq_missing("test")
    tested, others = (set(images.filter(side)["label"]) for side in (in_test, ~in_test))
    if tested and others and tested.isdisjoint(others):
        raise RennetError(
            f"No label of the archive's test set is in its training set: {some(sorted(tested))}.",
            "Name the class folders alike in each split. If these images have no labels, put them\n"
            "straight into the test folder or outside the archive, and a test set will be drawn.",
        )


def _blame_manifest(files: pl.DataFrame, labels: list[str], table: Table | None) -> None:
    """Refuse too few classes in an archive that has a manifest, or seems to need one."""
    if table:
        raise too_few_classes(
            table, labels, files["reason"].filter(files["reason"].is_in(UNLABELLED))
        )
    if tables := likely_tables(files["path"].to_list()):
        raise RennetError(
            f"The archive's folders give {'only ' + some(labels) if labels else 'no class'}. "
            f"Its labels may be in {some(tables)}.",
            f"Set manifest.file in params.yaml to that table, or start again with\n"
            f"  rennet init DIR --archive PATH --labels {shlex.quote(tables[0])}",
        )
