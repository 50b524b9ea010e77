"""Per-image results, kept between runs and projects. Deleting them changes no result."""

import hashlib
import json
import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from rennet.base.errors import RennetError
from rennet.base.progress import track

T = TypeVar("T")
V = TypeVar("V", bound=bytes | None)

SECONDS_BETWEEN_WRITES = 5
WANTED = "FROM entries WHERE key IN (SELECT value FROM json_each(?)) AND value IS NOT NULL"


def cache_folder() -> Path:
    """`RENNET_CACHE` when set, or else the user's cache folder."""
    return Path(os.environ.get("RENNET_CACHE") or platformdirs.user_cache_dir("rennet"))


class Cache:
    """One recipe's values. They are written as they come, so an interrupted run keeps its work."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._unwritten: list[tuple[str, bytes]] = []
        self._written_at = time.monotonic()

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        return dict(self._db.execute(f"SELECT key, value {WANTED}", [json.dumps(list(keys))]))

    def has(self, keys: Iterable[str]) -> set[str]:
        return {
            key for (key,) in self._db.execute(f"SELECT key {WANTED}", [json.dumps(list(keys))])
        }

    def put(self, key: str, value: bytes) -> None:
        self._unwritten.append((key, value))
        if time.monotonic() - self._written_at >= SECONDS_BETWEEN_WRITES:
            self.write()

    def write(self) -> None:
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", self._unwritten)
        self._unwritten, self._written_at = [], time.monotonic()


@contextmanager
def open_cache(kind: str, recipe: Mapping[str, object]) -> Iterator[Cache]:
    """A key names a value's content. `recipe` holds all else that affects the values."""
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]
    path = cache_folder() / f"{kind}-{digest}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        # SQLite's locks and transactions let queued experiments share the file.
        with closing(sqlite3.connect(path, timeout=600)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB)")
            cache = Cache(db)
            try:
                yield cache
            finally:
                cache.write()
    except sqlite3.Error as error:
        raise RennetError(
            f"The cache file {path} can't be used: {error}.",
            "Delete it, or point RENNET_CACHE at another folder. No result depends on the cache.",
        ) from None


def cached(
    kind: str,
    recipe: Mapping[str, object],
    items: Mapping[str, T],
    compute: Callable[[list[T]], Iterable[V]],
    doing: str,
) -> list[V]:
    """One value for each of `items`, in order, computing only those that are not yet stored.

    `compute` is not called when nothing is missing. Where it gives None, the next call tries again.
    """
    with open_cache(kind, recipe) as cache:
        values: dict[str, Any] = cache.get(items)
        values.update(_compute(cache, items, values, compute, doing))
    return [values[key] for key in items]


def fill_cache(
    kind: str,
    recipe: Mapping[str, object],
    items: Mapping[str, T],
    compute: Callable[[list[T]], Iterable[bytes]],
    doing: str,
) -> None:
    """The work of `cached`, for values that are too large to hold all at once."""
    with open_cache(kind, recipe) as cache:
        deque(_compute(cache, items, cache.has(items), compute, doing), maxlen=0)


def file_digest(path: Path) -> str:
    """A large file's SHA-256, read once for each version of the file."""

    def hash_all(paths: list[Path]) -> Iterator[bytes]:
        for one in paths:
            with one.open("rb") as file:
                yield hashlib.file_digest(file, "sha256").digest()

    status = path.stat()
    key = f"{path.resolve()!a} {status.st_size} {status.st_mtime_ns}"
    return cached("weights", {}, {key: path}, hash_all, "Checking weights")[0].hex()


def _compute(
    cache: Cache,
    items: Mapping[str, T],
    stored: Container[str],
    compute: Callable[[list[T]], Iterable[V]],
    doing: str,
) -> Iterator[tuple[str, V]]:
    if missing := [key for key in items if key not in stored]:
        fresh = track(compute([items[key] for key in missing]), len(missing), doing)
        for key, value in zip(missing, fresh, strict=True):
            if value is not None:
                cache.put(key, value)
            yield key, value
