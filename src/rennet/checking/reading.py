"""Open an archive and label its files as a project would, but go on where a project would stop."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from rennet.archive.in_place import Listed, listed_files, reader_by_path, require_an_image
from rennet.archive.inventory import STATUS, judge_files, with_places
from rennet.archive.layout import AmbiguousLayoutError
from rennet.archive.listing import list_archive
from rennet.archive.manifests.columns import FOLDER, Table
from rennet.archive.manifests.finding import find_table
from rennet.archive.manifests.labelling import label_files, label_without_folders, without_left_out
from rennet.archive.manifests.storing import load_manifest, on_disk
from rennet.archive.opening import Wanted, open_archive
from rennet.base.errors import RennetError, some
from rennet.config import Params
from rennet.images.fingerprints import fingerprint_files
from rennet.project.locations import Location
from rennet.scaffold.manifest_check import (
    locate_manifest,
    require_left_out_labels,
    require_same_split,
)
from rennet.scaffold.manifest_hint import likely_manifest

# An image that lacks nothing but a label is checked like any other.
ONLY_UNLABELLED = pl.col("label").is_null() & pl.col("reason").is_in(
    ["no_label", "no_row", "blank_label"]
)


@dataclass(frozen=True)
class Opened:
    """An archive whose `sources` can be read, by MD5.

    `files` is the inventory, with each file's `status`. Its `reason` is null for the images to
    check, which need not have a `label`. `unmatched` has the manifest's rows that name no single
    file. `ambiguity` says why the folders were not used, and `unused_table` is a table that
    seems to hold the labels.
    """

    location: Location
    files: pl.DataFrame
    sources: dict[str, Listed]
    unmatched: pl.DataFrame
    ambiguity: AmbiguousLayoutError | None
    unused_table: Table | None


@contextmanager
def open_labelled(location: Location, wanted: Wanted, params: Params) -> Iterator[Opened]:
    """List, decode and label the `wanted` files of an archive."""
    with open_archive(location, wanted) as archive:
        listing, options = list_archive(archive), params.manifest
        paths, sources = listing["path"].to_list(), listed_files(archive, listing)
        read, given = reader_by_path(listing, sources), None
        if options.file:
            file = locate_manifest(options.file, archive, paths)
            given = load_manifest(file, on_disk(file, Path(), paths), archive)
        table = find_table(listing, read, given, options)
        reduced = params.fingerprint.decode == "reduced"
        fingerprints = fingerprint_files(list(sources.values()), reduced, quality=True)
        files = judge_files(listing, fingerprints).with_columns(status=STATUS)
        require_an_image(location, files)

        is_image, ambiguity = files["reason"].is_null().to_list(), None
        try:
            labelled = label_files(paths, is_image, table, options, params.fingerprint.folders)
            places = labelled.files
        except AmbiguousLayoutError as error:
            labelled, ambiguity = label_without_folders(paths, is_image, table, options), error
            places = without_left_out(labelled.files, options.leave_out)
        require_same_split(labelled.above, archive)
        if table and not ambiguity:
            require_left_out_labels(table, labelled, options)
        places = places.with_columns(pl.when(~ONLY_UNLABELLED).then(pl.col("reason", "detail")))
        files = with_places(files, places)
        if not files["reason"].has_nulls():
            reasons = files.filter(status="ok")["reason"].unique().sort()
            raise RennetError(
                f"No image is left to check: each has the reason {some(reasons)}.",
                "Give fewer labels to --leave-out, or correct the manifest's rows.",
            )
        unused = None
        if not table and options.label_column != FOLDER:
            openable = listing.drop_nulls("md5")["path"].to_list()
            images = files.filter(status="ok")
            beside = images["label"].drop_nulls().n_unique() < 2
            unused = likely_manifest(archive, openable, images["path"].to_list(), read, beside)
        yield Opened(location, files, sources, labelled.unmatched, ambiguity, unused)
