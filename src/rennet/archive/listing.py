"""What an archive holds: each file's path, size and MD5."""

import os
from functools import partial

import polars as pl

from rennet.archive.entries import READ_ERRORS, Entry, problem_of
from rennet.archive.opening import Archive
from rennet.base.errors import RennetError
from rennet.base.workers import batched, thread_map
from rennet.project.cache import Unstored, cached
from rennet.project.checked_files import Md5Stream, read_blocks

# No times are listed, so touching a file changes nothing. A file that can't be read has a `problem`
# and no `md5`. A name that is not UTF-8 is escaped in `path`, and kept exactly in `path_bytes`.
LISTING = pl.Schema(
    {
        "path": pl.String,
        "size": pl.Int64,
        "md5": pl.String,
        "problem": pl.String,
        "path_bytes": pl.Binary,
    }
)


def list_archive(archive: Archive) -> pl.DataFrame:
    """One row per file, by path. Only files that changed since the last listing are read."""
    entries = list(archive.entries())
    if not entries:
        raise RennetError(
            f"The archive {archive.location} is empty.",
            "Give a folder or a zip with one subfolder of images per label.",
        )
    openable = {f"{e.path!a} {e.size} {e.stamp}": e for e in entries if not (e.problem or e.md5)}
    recipe = {"archive": ascii(archive.location.resolve())}
    hash_all = partial(thread_map, partial(_md5_of, archive), at_once=64)
    values = cached("listing", recipe, openable, hash_all, "Listing files")
    read = dict(zip((entry.path for entry in openable.values()), values, strict=True))
    del openable

    def row(entry: Entry) -> tuple[str, int, str | None, str | None, bytes | None]:
        value, text = read.get(entry.path, b""), printable_path(entry.path)
        escaped = None if text == entry.path else os.fsencode(entry.path)
        if isinstance(value, Unstored):
            return text, entry.size, None, value.decode(), escaped
        return text, entry.size, value.hex() or entry.md5, entry.problem, escaped

    parts = batched(map(row, entries), 50_000)  # A table takes far less memory than its tuples.
    return pl.concat(pl.DataFrame(rows, LISTING, orient="row") for rows in parts).sort("path")


def _md5_of(archive: Archive, entry: Entry) -> bytes:
    """The file's MD5, or the reason why it can't be read, which is not cached."""
    try:
        with archive.open(entry.path) as file:
            return bytes.fromhex(Md5Stream(read_blocks(file, entry.size)).hexdigest())
    except READ_ERRORS as error:
        return Unstored(problem_of(error).encode(errors="backslashreplace"))


def garbled_folders(listing: pl.DataFrame) -> list[str]:
    """The folders whose names are not UTF-8. Their labels hold backslash escapes."""
    folders = {os.fsdecode(raw).rpartition("/")[0] for raw in listing["path_bytes"].drop_nulls()}
    return sorted(text for folder in folders if (text := printable_path(folder)) != folder)


def printable_path(path: str) -> str:
    """The path with a backslash escape for each byte that is not UTF-8."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def exact_path(path: str, path_bytes: bytes | None) -> str:
    """A listed file's path as the operating system knows it."""
    return path if path_bytes is None else os.fsdecode(path_bytes)
