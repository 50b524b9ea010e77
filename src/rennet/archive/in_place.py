"""The images of any folder or zip, read where they lie, with no project and no snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from rennet.archive.entries import SYSTEM_FILE, no_readable_image
from rennet.archive.inventory import UNREADABLE, judge_files
from rennet.archive.listing import exact_path, list_archive
from rennet.archive.opening import READ_ERRORS, Archive, open_archive, problem_of
from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.base.spelling import label_key
from rennet.images.fingerprints import fingerprint_files
from rennet.project.checked_files import changed, checked


@dataclass(frozen=True, slots=True)
class Listed:
    """One file of an archive. Results are cached by its MD5, so every read is checked."""

    archive: Archive
    path: str
    size: int
    md5: str

    def read_bytes(self) -> bytes:
        try:
            with self.archive.open(self.path) as file:
                return checked(file.read(), self.md5, self)
        except READ_ERRORS as error:
            raise changed(self, problem_of(error)) from None

    def __str__(self) -> str:
        return str(self.archive.location / self.path)


@dataclass(frozen=True)
class Folder:
    """`files` is from `judge_files`, and `label` there is the name of a file's own subfolder."""

    files: pl.DataFrame
    sources: dict[str, Listed]

    @property
    def images(self) -> pl.DataFrame:
        return self.files.filter(pl.col("reason").is_null())


@contextmanager
def open_folder(location: Path) -> Iterator[Folder]:
    if not location.exists():
        raise RennetError(f"{location} does not exist.", "Give a folder or a zip of images.")
    with open_archive(location) as archive:
        listing = list_archive(archive)
        rows = listing.drop_nulls("md5").select("path", "path_bytes", "size", "md5").iter_rows()
        sources = {
            md5: Listed(archive, exact_path(path, exact), size, md5)
            for path, exact, size, md5 in rows
        }
        files = judge_files(listing, fingerprint_files(list(sources.values()), reduced=True))
        if not files.filter(UNREADABLE).is_empty():
            _require_an_image(location, files)
        labels = [label_key(["", *path.split("/")][-2]) for path in files["path"]]
        yield Folder(files.with_columns(label=pl.Series(labels)), sources)


@contextmanager
def open_split(train: Path, test: Path) -> Iterator[tuple[Folder, Folder]]:
    """Two folders to compare."""
    first, second = train.resolve(), test.resolve()
    if first.is_relative_to(second) or second.is_relative_to(first):
        raise RennetError(
            f"{train} and {test} overlap, so some files would be on both sides.",
            "Give two folders of which neither holds the other, such as data/train and data/test.",
        )
    with open_folder(train) as trained, open_folder(test) as tested:
        for location, side in ((train, trained), (test, tested)):
            _require_an_image(location, side.files)
            if skipped := side.files.filter(UNREADABLE)["path"].to_list():
                note(f"Unreadable, and so not checked, in {location}: {some(skipped)}.")
        yield trained, tested


def _require_an_image(location: Path, files: pl.DataFrame) -> None:
    if not files["reason"].has_nulls():
        raise no_readable_image(location, files["detail"].fill_null(SYSTEM_FILE))
