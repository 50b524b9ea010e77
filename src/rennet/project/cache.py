"""A cache of per-image results, shared by runs and projects. Deleting it changes no result.

A recipe is a dict of all that affects a kind of result, such as a model's name and a library's
version. Each recipe has one SQLite file, whose keys are usually MD5s.
"""

import hashlib
import json
import os
import sqlite3
import time
import zlib
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from rennet.base.errors import RennetError
from rennet.base.progress import note, track

T = TypeVar("T")

SECONDS_BETWEEN_WRITES = 5
COLUMNS = "entries (key TEXT PRIMARY KEY, checksum INTEGER, value BLOB)"
WANTED = "FROM json_each(?) AS wanted CROSS JOIN entries ON entries.key = wanted.value"
# SQLite errors that are caused by the disk or the folder. Any other means a damaged file.
REFUSALS = ("FULL", "IOERR", "CANTOPEN", "READONLY", "PERM", "BUSY", "NOMEM", "TOOBIG")
# The errors that SQLite also gives if the file is deleted while in use. A retry starts a new file.
AFTER_DELETION, TRIES = ("READONLY", "IOERR", "CANTOPEN"), 10


class Unstored(bytes):
    """A result that is returned but not cached, since a later try may give another."""


def cache_folder() -> Path:
    """`RENNET_CACHE` when set, or else the user's cache folder."""
    return Path(os.environ.get("RENNET_CACHE") or platformdirs.user_cache_dir("rennet"))


def cache_path(kind: str, recipe: Mapping[str, object]) -> Path:
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()
    return cache_folder() / f"{kind}-{digest[:20]}"


class Cache:
    """One recipe's values. They are written as they come, so an interrupted run keeps its work.

    SQLite's locks and transactions let queued experiments share the file.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._unwritten: list[tuple[str, int, bytes]] = []
        self._written_at = time.monotonic()

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """The stored values of these keys. A damaged entry is left out, and so computed again."""
        rows = self._select("entries.key, checksum, entries.value", keys)
        return {
            key: value
            for key, checksum, value in rows
            if isinstance(value, bytes) and checksum == _checksum(key, value)
        }

    def has(self, keys: Iterable[str]) -> set[str]:
        return {key for (key,) in self._select("entries.key", keys)}

    def put(self, key: str, value: bytes) -> None:
        self._unwritten.append((key, _checksum(key, value), value))
        if time.monotonic() - self._written_at >= SECONDS_BETWEEN_WRITES:
            self.write()

    def write(self) -> None:
        if self._unwritten:
            self._run("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", self._unwritten)
        self._unwritten, self._written_at = [], time.monotonic()

    def _select(self, columns: str, keys: Iterable[str]) -> list[Any]:
        return self._run(f"SELECT {columns} {WANTED}", [[json.dumps(list(keys))]])

    def _run(self, statement: str, bindings: Sequence[Any], mend: bool = True) -> list[Any]:
        """Run `statement` once per item of `bindings`. A damaged file is replaced, if `mend`."""
        try:
            return self._execute(statement, bindings)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if not mend or _code(error).startswith(REFUSALS):
                raise RennetError(
                    f"The cache file {self._path} can't be used: {error}.",
                    "Make room on its disk, or point RENNET_CACHE at a folder that can be written.",
                ) from None
        note(f"The cache file {self._path} is damaged, so its work is done again.")
        self._path.unlink(missing_ok=True)
        return self._run(statement, bindings, mend=False)

    def _execute(self, statement: str, bindings: Sequence[Any], tries: int = TRIES) -> list[Any]:
        with suppress(OSError):  # SQLite then can't open the file.
            self._path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # `rennet cache` takes this for the time of the last use.
            os.utime(self._path)
        try:
            with closing(sqlite3.connect(self._path, timeout=600)) as db, db:
                db.execute(f"CREATE TABLE IF NOT EXISTS {COLUMNS}")
                return [row for values in bindings for row in db.execute(statement, values)]
        except sqlite3.Error as error:
            if tries == 1 or not _code(error).startswith(AFTER_DELETION):
                raise
        return self._execute(statement, bindings, tries - 1)


def _code(error: Exception) -> str:
    return str(getattr(error, "sqlite_errorname", "")).removeprefix("SQLITE_")


def _checksum(key: object, value: bytes) -> int:
    """A CRC-32 of an entry. A `str` subclass, such as NumPy's, is hashed as SQLite returns it."""
    plain = str.__str__(key) if isinstance(key, str) else key
    return zlib.crc32(value, zlib.crc32(ascii(plain).encode()))


@contextmanager
def open_cache(kind: str, recipe: Mapping[str, object]) -> Iterator[Cache]:
    """Open a recipe's cache, and save it on exit. `recipe` and a key must determine the value."""
    cache = Cache(cache_path(kind, recipe).with_suffix(".sqlite"))
    try:
        yield cache
    finally:
        cache.write()


def cached(
    kind: str,
    recipe: Mapping[str, object],
    items: Mapping[str, T],
    compute: Callable[[list[T]], Iterable[bytes]],
    doing: str,
) -> list[bytes]:
    """Return a value for each of `items`, in order, from the cache where possible.

    `items` maps keys to inputs. `compute` gets the inputs whose keys are missing, and is not called
    if there are none. `doing` labels the progress bar.
    """
    with open_cache(kind, recipe) as cache:
        values = cache.get(items)
        values.update(_compute(cache, items, values, compute, doing))
    return [values[key] for key in items]


def fill_cache(
    kind: str,
    recipe: Mapping[str, object],
    items: Mapping[str, T],
    compute: Callable[[list[T]], Iterable[bytes]],
    doing: str,
) -> None:
    """Like `cached`, but return nothing: for values that are too large to hold all at once."""
    with open_cache(kind, recipe) as cache:
        deque(_compute(cache, items, cache.has(items), compute, doing), maxlen=0)


def file_digest(path: Path) -> str:
    """A large file's SHA-256, read once for each version of the file."""

    def hash_all(paths: list[Path]) -> Iterator[bytes]:
        for large_file in paths:
            with large_file.open("rb") as file:
                yield hashlib.file_digest(file, "sha256").digest()

    status = path.stat()
    key = f"{path.resolve()!a} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return cached("weights", {}, {key: path}, hash_all, "Checking weights")[0].hex()


def _compute(
    cache: Cache,
    items: Mapping[str, T],
    stored: Container[str],
    compute: Callable[[list[T]], Iterable[bytes]],
    doing: str,
) -> Iterator[tuple[str, bytes]]:
    if missing := [key for key in items if key not in stored]:
        fresh = track(compute([items[key] for key in missing]), len(missing), doing)
        for key, value in zip(missing, fresh, strict=True):
            if not isinstance(value, Unstored):
                cache.put(key, value)
            yield key, value
