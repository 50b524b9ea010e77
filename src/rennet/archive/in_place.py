"""Reading the images of a folder or zip directly, for commands that need no project."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from rennet.archive.containers.folders import without_shards
from rennet.archive.containers.records import read_records
from rennet.archive.entries import READ_ERRORS, SYSTEM_FILE, no_readable_image, problem_of
from rennet.archive.inventory import UNREADABLE, judge_files
from rennet.archive.listing import exact_path, list_archive
from rennet.archive.manifests.columns import LABEL_NAMES
from rennet.archive.opening import Archive, open_archive
from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.base.spans import pack_span
from rennet.base.spelling import label_key
from rennet.curation.tables import column_key
from rennet.images.fingerprints import fingerprint_files
from rennet.project.checked_files import CheckedFile, changed
from rennet.project.locations import Location, lies_in


@dataclass(frozen=True, slots=True)
class Listed(CheckedFile):
    """One file in the user's folder or zip."""

    archive: Archive
    path: str
    size: int
    md5: str
    # Only a file that is `settled` in a folder on disk has this: its stamp when it was listed.
    stamp: str | None = None

    def span(self) -> bytes | None:
        if self.stamp is None:
            return None
        path = os.path.abspath(f"{self.archive.location}/{self.path}")  # noqa: PTH100 - quicker
        return pack_span(path, 0, self.size, self.md5, self.stamp)

    def _unchecked_blocks(self) -> Iterator[bytes]:
        try:
            with self.archive.open(self.path) as file:
                yield file.read()
        except READ_ERRORS as error:
            raise changed(self, problem_of(error)) from None

    def __str__(self) -> str:
        return str(self.archive.location / self.path)


@dataclass(frozen=True)
class Folder:
    """An opened folder or zip. `sources` reads its files, by MD5.

    `files` is the table of `judge_files`, plus `label`: from each file's record or folder.
    `records` has a row for each image of a container that stores fields beside it.
    """

    files: pl.DataFrame
    sources: dict[str, Listed]
    records: pl.DataFrame | None = None

    @property
    def images(self) -> pl.DataFrame:
        return self.files.filter(pl.col("reason").is_null())


def listed_files(archive: Archive, listing: pl.DataFrame) -> dict[str, Listed]:
    """The files of `listing` that can be opened, by MD5."""
    rows = listing.drop_nulls("md5").select("path", "path_bytes", "size", "md5").iter_rows()
    loose = archive.containers.loose() if archive.containers else []
    stamps = {entry.path: entry.stamp for entry in loose if entry.settled}
    return {
        md5: Listed(archive, exact_path(path, exact), size, md5, stamps.get(path))
        for path, exact, size, md5 in rows
    }


def require_existing(location: Location) -> None:
    if isinstance(location, Path) and not location.exists():
        raise RennetError(f"{location} does not exist.", "Give a folder or a zip of images.")


@contextmanager
def open_folder(location: Location) -> Iterator[Folder]:
    """List and decode the files of a folder or zip."""
    require_existing(location)
    with open_archive(location) as archive:
        listing = list_archive(archive)
        sources = listed_files(archive, listing)
        files = judge_files(listing, fingerprint_files(list(sources.values()), reduced=True))
        if not files.filter(UNREADABLE).is_empty():
            require_an_image(location, files)
        records = _records(listing, sources)
        labels = pl.Series(_labels(listing["path"].to_list(), records))
        yield Folder(files.with_columns(label=labels), sources, records)


@contextmanager
def open_split(train: Location, test: Location) -> Iterator[tuple[Folder, Folder]]:
    """Open a training folder and a test folder. Neither may hold the other."""
    if lies_in(train, test) or lies_in(test, train):
        raise RennetError(
            f"{train} and {test} overlap, so some files would be on both sides.",
            "Give two folders of which neither holds the other, such as data/train and data/test.",
        )
    with open_folder(train) as trained, open_folder(test) as tested:
        for location, side in ((train, trained), (test, tested)):
            require_an_image(location, side.files)
            if skipped := side.files.filter(UNREADABLE)["path"].to_list():
                note(f"Unreadable, and so not checked, in {location}: {some(skipped)}.")
        yield trained, tested


def reader_by_path(files: pl.DataFrame, sources: dict[str, Listed]) -> Callable[[str], bytes]:
    """A function from the path of one of `files` to its bytes."""
    md5_of = dict(files["path", "md5"].iter_rows())
    return lambda path: sources[md5_of[path]].read_bytes()


def _records(listing: pl.DataFrame, sources: dict[str, Listed]) -> pl.DataFrame | None:
    """The images' records, with the field that holds their label, if any, named `label`."""
    records = read_records(listing, reader_by_path(listing, sources))
    if records is None:
        return None
    columns = {column_key(column): column for column in records.columns}
    usual = [columns[name] for names in LABEL_NAMES for name in names if name in columns]
    return records.rename({usual[0]: "label"}) if usual and "label" not in records else records


def _labels(paths: list[str], records: pl.DataFrame | None) -> list[str]:
    """Each file's label in its record, or else the name of its folder, unless that is a shard."""
    if records is not None:
        recorded = dict(records["path", "label"].iter_rows()) if "label" in records else {}
        return [label_key(recorded.get(path) or "") for path in paths]
    homes = [path.rpartition("/")[0] for path in paths]
    meant = without_shards(set(homes), paths)
    return [label_key(meant.get(home, home).rpartition("/")[2]) for home in homes]


def require_an_image(location: Location, files: pl.DataFrame) -> None:
    if not files["reason"].has_nulls():
        raise no_readable_image(location, files["detail"].fill_null(SYSTEM_FILE))
