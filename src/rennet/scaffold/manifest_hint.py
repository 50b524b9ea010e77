"""Telling the user of `rennet init` that an archive's labels seem to be in a table."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl

from rennet.archive.layout import place_files
from rennet.archive.manifests.columns import FOLDER, Table, find_columns
from rennet.archive.manifests.finding import likely_tables
from rennet.archive.manifests.labelling import NO_OPTIONS, label_without_folders
from rennet.archive.manifests.matching import FileIndex
from rennet.archive.manifests.reading import read_manifest
from rennet.archive.opening import Archive
from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.curation.tables import table_bytes

# The rows that are looked up, to see whether a table is about these images.
SAMPLE = 50
# Class folders agree with a table's labels for more than this share, even after corrections.
LEAST_AGREEMENT = 0.8


def suggest_manifest(
    root: Path,
    archive: Archive,
    paths: Sequence[str],
    images: Sequence[str],
    read: Callable[[str], bytes],
) -> None:
    """Refuse an archive whose folders are no classes, if a table names its images.

    If the folders may well be classes, the table only gets a note.
    """
    try:
        places = place_files(images, [True] * len(images), refuse_ambiguity=False)
    except RennetError:  # The first run explains it, when params.yaml is there to put it right.
        return
    folders = pl.Series("folder", [place.label for place in places], dtype=pl.String)
    classes = folders.drop_nulls().unique().sort().to_list()
    if (table := likely_manifest(archive, paths, images, read, len(classes) < 2)) is None:
        return

    words = [
        "rennet",
        "init",
        str(root),
        "--archive",
        str(archive.location),
        "--labels",
        table.name,
    ]
    command = f"  {shlex.join(words)}"
    try:
        has_labels = bool(find_columns(table, NO_OPTIONS).label)
    except RennetError as error:
        has_labels = False
        command += f"\n{error}"
    if len(classes) < 2 or _are_parts(folders, images, table):
        given = f"only {some(classes)}" if classes else "no class"
        other_way = f"\nIf the folders are the classes, add --label-column {FOLDER} instead."
        raise RennetError(
            f"The archive's folders give {given}, but {table.name} names its images.",
            f"To take the labels from that table, run\n{command}"
            + (other_way if len(classes) > 1 else ""),
        )
    if has_labels:
        note(f"The labels are the folders' names. To take them from {table.name}, run\n{command}")


def likely_manifest(
    archive: Archive,
    paths: Sequence[str],
    images: Sequence[str],
    read: Callable[[str], bytes],
    look_beside: bool,
) -> Table | None:
    """A table that names the `images`: in the archive or, with `look_beside`, next to it."""
    sources = {path: partial(read, path) for path in likely_tables(paths)}
    if look_beside and isinstance(archive.location, Path):
        with suppress(OSError):
            beside = likely_tables([str(path) for path in archive.location.parent.iterdir()])
            sources |= {path: partial(table_bytes, Path(path)) for path in beside}
    return next(_tables_of(images, sources), None)


def _tables_of(
    images: Sequence[str], sources: Mapping[str, Callable[[], bytes]]
) -> Iterator[Table]:
    """The tables that can be read, and have a column of which most rows name an image."""
    index = FileIndex(images)
    for name, load in sources.items():
        with suppress(RennetError, OSError):
            table = read_manifest(load(), name, NO_OPTIONS)
            sample = table.cells.gather_every(max(1, len(table.cells) // SAMPLE))
            # What `rennet check` and `rennet dupes` write names the images too.
            is_output = {"status", "group", "keep", "reason"} <= set(sample.columns)
            if (
                sample.width > 1
                and not is_output
                and any(
                    2 * sum(bool(index.find(cell).paths) for cell in column.drop_nulls())
                    > len(sample)
                    for column in sample
                )
            ):
                yield table


def _are_parts(folders: pl.Series, images: Sequence[str], table: Table) -> bool:
    """Whether folders such as `part_1/` and `part_2/` each hold a mix of the table's labels."""
    if len({re.sub(r"\d+", "", name) for name in folders.drop_nulls().unique()}) > 1:
        return False
    try:
        files = label_without_folders(images, [True] * len(images), table, NO_OPTIONS).files
    except RennetError:
        return False
    counts = files.select("label", folders).drop_nulls().group_by("folder", "label").len()
    agreeing = counts.group_by("folder").agg(pl.max("len"))["len"].sum()
    return int(agreeing) < LEAST_AGREEMENT * int(counts["len"].sum())
