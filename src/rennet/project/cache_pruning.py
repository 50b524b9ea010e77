"""`rennet cache`: what the cache holds, and deleting what has not been used for a while."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from rennet.base.errors import RennetError
from rennet.base.progress import note
from rennet.project.cache import COLUMNS, cache_folder

# RENNET_CACHE may name a folder that holds the user's files too, so only these count as Rennet's.
DATABASE = re.compile(r"(\w+)-[0-9a-f]{20}\.sqlite")
CHECKPOINT = re.compile(r"(checkpoint)-[0-9a-f]{20}")
# The files in a checkpoint's folder. The last pattern is safetensors' temporary file.
IN_CHECKPOINT = re.compile(r"state\.safetensors|draft-\d+|\.tmp[0-9A-Za-z]{6}")
USAGE = pl.Schema(
    {
        "kind": pl.String(),
        "recipes": pl.Int64(),
        "bytes": pl.Int64(),
        "last_used": pl.Datetime("us", "UTC"),
    }
)
DAY = 24 * 3600


@dataclass(frozen=True)
class CachedRecipe:
    """One recipe's results: a database, or a checkpoint's folder."""

    kind: str
    path: Path
    files: list[Path]
    size: int
    used_at: float


def cache_usage() -> pl.DataFrame:
    """A row of `USAGE` for each kind of result, the largest first."""
    rows = [
        (recipe.kind, 1, recipe.size, datetime.fromtimestamp(recipe.used_at, UTC))
        for recipe in _cached_recipes()
    ]
    kinds = pl.DataFrame(rows, USAGE, orient="row").group_by("kind")
    totals = kinds.agg(pl.sum("recipes", "bytes"), pl.max("last_used"))
    return totals.sort(-pl.col("bytes"), "kind")


def prune_cache(older_than: float) -> int:
    """Delete the results of each recipe that was last used over that many days ago, or all for 0.

    Returns the bytes freed. A job that is running computes again what it finds gone.
    """
    if not older_than >= 0:
        raise RennetError(f"The age is {older_than} days.", "Give a number of days, 0 or more.")
    freed = 0
    for recipe in _cached_recipes():
        if older_than and time.time() - recipe.used_at < older_than * DAY:
            continue
        try:
            _delete(recipe)
        except PermissionError as error:  # On Windows, a running job has the file open.
            note(f"{recipe.path} is kept: {error.strerror}.")
            continue
        freed += recipe.size
    return freed


def _delete(recipe: CachedRecipe) -> None:
    with ExitStack() as lock:
        # Wait for any write to end. Windows deletes no open file, and so needs no lock.
        if recipe.path in recipe.files and os.name != "nt":
            with suppress(sqlite3.Error):  # It is damaged.
                db = lock.enter_context(closing(sqlite3.connect(recipe.path, timeout=600)))
                db.execute("BEGIN EXCLUSIVE")
        for file in recipe.files:
            file.unlink(missing_ok=True)
    with suppress(OSError):  # It is no folder, or holds something else too.
        recipe.path.rmdir()


def _cached_recipes() -> Iterator[CachedRecipe]:
    for path in sorted(cache_folder().glob("*")):
        named = DATABASE.fullmatch(path.name) or CHECKPOINT.fullmatch(path.name)
        if not named or path.is_symlink():
            continue
        with suppress(FileNotFoundError, PermissionError):  # Another job's, or another user's.
            if path.is_dir() and named.re is CHECKPOINT:
                files = [
                    f for f in path.iterdir() if IN_CHECKPOINT.fullmatch(f.name) and f.is_file()
                ]
            elif path.is_file() and _has_rennets_table(path):
                # A killed job leaves SQLite's journal.
                files = [*path.parent.glob(f"{path.name}-journal"), path]
            else:
                continue
            if statuses := [file.lstat() for file in files]:
                size, used_at = sum(s.st_size for s in statuses), max(s.st_mtime for s in statuses)
                yield CachedRecipe(named[1], path, files, size, used_at)


def _has_rennets_table(path: Path) -> bool:
    """SQLite keeps the text of a table's definition in the file's first page."""
    with path.open("rb") as file:
        return COLUMNS.encode() in file.read(1 << 16)
