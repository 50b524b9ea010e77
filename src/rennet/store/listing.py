"""What an archive holds: each file's path, size and MD5."""

import hashlib
import os
from collections.abc import Iterator
from itertools import chain

import polars as pl

from rennet.base.errors import RennetError
from rennet.base.workers import batched, thread_map
from rennet.store.archive import READ_ERRORS, Archive, Entry, problem_of
from rennet.store.cache import cached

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
    problems = {entry.path: entry.problem for entry in entries}

    def md5_of(entry: Entry) -> bytes | None:
        try:
            with archive.open(entry.path) as file:
                digest = hashlib.md5(usedforsecurity=False)
                while block := file.read(1 << 20):
                    digest.update(block)
                return digest.digest()
        except READ_ERRORS as error:
            problems[entry.path] = problem_of(error)
            return None

    def hash_all(changed: list[Entry]) -> Iterator[bytes | None]:
        # Handing a thread one small file would cost more than hashing it.
        batches = thread_map(lambda some: list(map(md5_of, some)), batched(changed, 32))
        return chain.from_iterable(batches)

    openable = {f"{e.path!a} {e.size} {e.stamp}": e for e in entries if e.problem is None}
    recipe = {"archive": str(archive.location.resolve())}
    digests = cached("listing", recipe, openable, hash_all, "Listing files")
    md5s = {e.path: d.hex() for e, d in zip(openable.values(), digests, strict=True) if d}

    rows = []
    for entry in entries:
        text = printable_path(entry.path)
        escaped = None if text == entry.path else os.fsencode(entry.path)
        rows.append((text, entry.size, md5s.get(entry.path), problems[entry.path], escaped))
    return pl.DataFrame(rows, schema=LISTING, orient="row").sort("path")


def printable_path(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def exact_path(path: str, path_bytes: bytes | None) -> str:
    """A listed file's path as the operating system knows it."""
    return path if path_bytes is None else os.fsdecode(path_bytes)
