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
from typing import TypeVar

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


def cached(
    kind: str,
    recipe: Mapping[str, object],
    items: Mapping[str, T],
    compute: Callable[[list[T]], Iterable[V]],
    doing: str,
) -> list[V]:
    """One value for each of `items`, in order, computing only those that are not yet stored.

    An item's key names its content. `recipe` holds all else that affects the values, and each
    recipe has a database of its own. `compute` is not called when nothing is missing. Where it
    gives None, the next call tries again.
    """
    with _database(kind, recipe) as db:
        values = dict(db.execute(f"SELECT key, value {WANTED}", [json.dumps(list(items))]))
        values.update(_compute(db, items, values, compute, doing))
    return [values[key] for key in items]


def fill_cache(
    kind: str,
    recipe: Mapping[str, object],
    items: Mapping[str, T],
    compute: Callable[[list[T]], Iterable[bytes]],
    doing: str,
) -> None:
    """The work of `cached`, for values that are too large to hold all at once."""
    with _database(kind, recipe) as db:
        stored = {key for (key,) in db.execute(f"SELECT key {WANTED}", [json.dumps(list(items))])}
        deque(_compute(db, items, stored, compute, doing), maxlen=0)


def file_digest(path: Path) -> str:
    """A large file's SHA-256, read once for each version of the file."""

    def hash_all(paths: list[Path]) -> Iterator[bytes]:
        for one in paths:
            with one.open("rb") as file:
                yield hashlib.file_digest(file, "sha256").digest()

    status = path.stat()
    key = f"{path.resolve()!a} {status.st_size} {status.st_mtime_ns}"
    return cached("weights", {}, {key: path}, hash_all, "Checking weights")[0].hex()


@contextmanager
def _database(kind: str, recipe: Mapping[str, object]) -> Iterator[sqlite3.Connection]:
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]
    path = cache_folder() / f"{kind}-{digest}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        # SQLite's locks and transactions let queued experiments share the file.
        with closing(sqlite3.connect(path, timeout=600)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB)")
            yield db
    except sqlite3.Error as error:
        raise RennetError(
            f"The cache file {path} can't be used: {error}.",
            "Delete it, or point RENNET_CACHE at another folder. No result depends on the cache.",
        ) from None


def _compute(
    db: sqlite3.Connection,
    items: Mapping[str, T],
    stored: Container[str],
    compute: Callable[[list[T]], Iterable[V]],
    doing: str,
) -> Iterator[tuple[str, V]]:
    """Write as the work goes, so that an interrupted run keeps what it has done."""
    if not (missing := [key for key in items if key not in stored]):
        return
    fresh = track(compute([items[key] for key in missing]), len(missing), doing)
    unwritten: list[tuple[str, V]] = []
    last = time.monotonic()

    def write() -> None:
        with db:
            db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", unwritten)
        unwritten.clear()

    try:
        for entry in zip(missing, fresh, strict=True):
            unwritten.append(entry)
            yield entry
            if time.monotonic() - last >= SECONDS_BETWEEN_WRITES:
                write()
                last = time.monotonic()
    finally:
        write()
