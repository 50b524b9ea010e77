"""The user's folder or zip. It is only ever read."""

import lzma
import os
import stat
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from rennet.base.errors import RennetError, first_line, some

# What reading one file may raise. zipfile uses RuntimeError for a password or an unknown method.
READ_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


@dataclass(frozen=True)
class Entry:
    """One file. `stamp` changes whenever its bytes may have; `problem` is why it can't be read."""

    path: str
    size: int = 0
    stamp: str = ""
    problem: str | None = None


@dataclass(frozen=True)
class Archive:
    """`entries` lists the files, by paths with forward slashes, and `open` opens one of them."""

    location: Path
    entries: Callable[[], Iterator[Entry]]
    open: Callable[[str], IO[bytes]]


@contextmanager
def open_archive(location: Path) -> Iterator[Archive]:
    if location.is_dir():
        yield Archive(
            location,
            entries=lambda: _walk(str(location), "", {_identity(location.stat())}),
            open=lambda path: (location / path).open("rb"),
        )
    elif location.exists():
        with _open_zip(location) as zipped:
            members = _members(zipped)
            yield Archive(
                location,
                entries=lambda: (_zip_entry(path, info) for path, info in members.items()),
                open=lambda path: zipped.open(members[path]),
            )
    else:
        raise RennetError(
            f"The archive {location} does not exist.",
            "Set `archive` in params.yaml to a folder or a zip with one subfolder per label.\n"
            "To work from the snapshot instead, run `dvc pull`, then `dvc freeze survey ingest`.",
        )


def problem_of(error: BaseException) -> str:
    """Why a file could not be read, without the path, which differs between machines."""
    return getattr(error, "strerror", None) or first_line(error)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _walk(folder: str, prefix: str, above: set[tuple[int, int]]) -> Iterator[Entry]:
    """Follow links, since archives are often assembled from them, but never round a loop."""
    with os.scandir(folder) as scan:
        children = list(scan)
    for child in children:
        path = prefix + child.name
        try:
            status = os.stat(child.path)  # noqa: PTH116 - a Path per file would double the time
            if stat.S_ISREG(status.st_mode):
                # ctime also catches a replacement that keeps the size and the mtime.
                yield Entry(path, status.st_size, f"{status.st_mtime_ns}/{status.st_ctime_ns}")
            elif not stat.S_ISDIR(status.st_mode):
                yield Entry(path, problem="not a regular file")
            elif _identity(status) in above:
                yield Entry(path, problem="a link to a folder that holds it")
            else:
                yield from _walk(child.path, path + "/", above | {_identity(status)})
        except OSError as error:
            yield Entry(path, problem=problem_of(error))


def _open_zip(location: Path) -> zipfile.ZipFile:
    try:
        # macOS writes UTF-8 names without saying so.
        return zipfile.ZipFile(location, metadata_encoding="utf-8")
    except zipfile.BadZipFile:
        raise RennetError(
            f"The archive {location} is neither a folder nor a whole zip.",
            "Download it again if it was cut off, or unpack it and give the folder.",
        ) from None
    except UnicodeDecodeError:
        raise RennetError(
            f"The names in {location} are not UTF-8, and a zip does not say what else they are.",
            "Unpack it on the system that made it, and give the folder.",
        ) from None


def _members(zipped: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    files = []
    for info in zipped.infolist():
        # Some Windows tools write backslashes.
        *folders, name = info.filename.replace("\\", "/").split("/")
        if name not in ("", "."):
            files.append(("/".join([*(f for f in folders if f not in ("", ".")), name]), info))
    if repeated := [path for path, n in Counter(path for path, _ in files).items() if n > 1]:
        raise RennetError(
            f"{zipped.filename} holds more than one file named {some(repeated)}.",
            "Unpack it, choosing which to keep, and give the folder.",
        )
    return dict(files)


def _zip_entry(path: str, info: zipfile.ZipInfo) -> Entry:
    if ".." in path.split("/"):
        return Entry(path, problem="its path leads out of the zip")
    if info.flag_bits & 1:
        return Entry(path, problem="it needs a password")
    return Entry(path, info.file_size, f"{info.CRC}/{info.date_time}")
