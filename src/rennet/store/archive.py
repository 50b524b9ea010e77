"""The user's folder or zip. It is only ever read."""

import errno
import io
import lzma
import os
import stat
import struct
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from rennet.base.errors import RennetError, first_line
from rennet.base.limits import MOST_BYTES, MOST_DEPTH, MOST_EXPANSION, TOO_MANY_BYTES

# What reading one file may raise. zipfile uses RuntimeError for a password or an unknown method,
# and ValueError for a damaged name or offset.
READ_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)

LOOP = "a link to a folder that holds it"
TOO_DEEP = f"it lies more than {MOST_DEPTH} folders deep"
# Linux's own limits: the links that one path may pass through, and the bytes in a link.
MOST_LINKS, LONGEST_LINK = 40, 4096
# From the zip specification: two of an entry's flags, and the id of Info-ZIP's extra field.
ENCRYPTED, UTF8_NAME, UNICODE_PATH = 0x1, 0x800, 0x7075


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
    if location.exists() and not os.access(location, os.R_OK):
        raise RennetError(
            f"You have no permission to read the archive {location}.",
            "Ask its owner for that, or give a copy that you can read.",
        )
    if location.is_dir():
        yield Archive(
            location,
            entries=lambda: _walk(str(location), "", {_identity(location.stat())}),
            open=lambda path: (location / path).open("rb"),
        )
    elif location.exists():
        with _open_zip(location) as zipped:
            entries, members = _list_zip(zipped, location)
            yield Archive(
                location,
                entries=lambda: iter(entries),
                open=lambda path: cast(IO[bytes], _Member(zipped, members[path])),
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


def _file(path: str, size: int, stamp: str) -> Entry:
    return Entry(path, size, stamp, TOO_MANY_BYTES if size > MOST_BYTES else None)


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
                yield _file(path, status.st_size, f"{status.st_mtime_ns}/{status.st_ctime_ns}")
            elif not stat.S_ISDIR(status.st_mode):
                yield Entry(path, problem="not a regular file")
            elif _identity(status) in above:
                yield Entry(path, problem=LOOP)
            elif len(above) > MOST_DEPTH:
                yield Entry(path, problem=TOO_DEEP)
            else:
                yield from _walk(child.path, path + "/", above | {_identity(status)})
        except OSError as error:
            yield Entry(path, problem=problem_of(error))


def _open_zip(location: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(location)
    except READ_ERRORS as error:
        raise RennetError(
            f"The archive {location} is neither a folder nor a whole zip: {problem_of(error)}.",
            "Download it again if it was cut off, or unpack it and give the folder.",
        ) from None


def _list_zip(
    zipped: zipfile.ZipFile, location: Path
) -> tuple[list[Entry], dict[str, zipfile.ZipInfo]]:
    """Its entries, and where those that can be read lie. Only links are inflated."""
    entries, members = [], {}
    room = MOST_BYTES + MOST_EXPANSION * location.stat().st_size
    for path, found in _ZipTree(zipped).walk():
        if isinstance(found, str):
            entry = Entry(path, problem=found)
        elif found.flag_bits & ENCRYPTED:
            entry = Entry(path, problem="it needs a password")
        else:
            entry = _file(path, found.file_size, f"{found.CRC}/{found.date_time}")
            members[path] = found
        entries.append(entry)
        # Links can multiply even empty files, so each counts for a page.
        room -= 4096 + len(path) + (0 if entry.problem else entry.size)
        if room < 0:
            raise RennetError(
                f"{location} would unpack to more than {MOST_EXPANSION} times its size.",
                "If you trust it and have the room, unpack it and give the folder.",
            )
    return entries, members


class _Member(io.BufferedIOBase):
    """An open entry. zipfile checks its checksum, but not that it is as long as it was listed."""

    def __init__(self, zipped: zipfile.ZipFile, info: zipfile.ZipInfo) -> None:
        self._closing = ExitStack()
        # Some releases of Python 3.12 seek from where another thread may have left the file.
        with zipped._lock:  # type: ignore[attr-defined]
            self._file, self._left = self._closing.enter_context(zipped.open(info)), info.file_size

    def read(self, size: int | None = -1) -> bytes:
        wanted = self._left if size is None or size < 0 else min(size, self._left)
        data = self._file.read(wanted or 1)  # Reading nothing would leave the checksum unchecked.
        if len(data) < wanted:
            raise EOFError("it is shorter than the zip says")
        self._left -= len(data)
        return data

    def close(self) -> None:
        self._closing.close()


class _ZipTree:
    """A zip as the folder that it would unpack to, with the links that stay inside it followed."""

    def __init__(self, zipped: zipfile.ZipFile) -> None:
        self._zipped = zipped
        self._files: dict[str, zipfile.ZipInfo | str] = {}  # Or why it can't be read.
        self._folders = {""}
        for number, info in enumerate(zipped.infolist(), start=1):
            *above, name = _name_parts(info)
            parts = [part for part in (*above, name) if part not in ("", ".")]
            path = "/".join(parts)
            if name in ("", ".") or (stat.S_ISDIR(info.external_attr >> 16) and not info.file_size):
                self._folders.add(path)
                continue
            if path in self._files:
                self._files[f"{path} (before entry {number})"] = "a later entry has its name"
            self._files[path] = info
            if ".." in parts:
                self._files[path] = "its path leads out of the zip"
            elif len(parts) > MOST_DEPTH + 1:
                self._files[path] = TOO_DEEP
        self._paths = sorted(self._files)

    def walk(
        self, folder: str = "", shown: str = "", links: tuple[str, ...] = ()
    ) -> Iterator[tuple[str, zipfile.ZipInfo | str]]:
        """Each file in `folder`, which `links` led to and is `shown` under another name."""
        for real in self._paths_in(folder):
            path, found = shown + real.removeprefix(folder), self._files[real]
            if self._is_link(real):
                try:
                    target = self._resolve(real, len(links))
                except READ_ERRORS as error:
                    found = problem_of(error)
                else:
                    if target in self._files:
                        found = self._files[target]
                    elif not target or any(at.startswith(target + "/") for at in (*links, real)):
                        found = LOOP
                    else:
                        yield from self.walk(target + "/", path + "/", (*links, real))
                        continue
            yield path, found

    def _paths_in(self, folder: str) -> list[str]:
        """`folder` is empty or ends in a slash, which sorts just before a zero."""
        if not folder:
            return self._paths
        start, end = (bisect_left(self._paths, folder[:-1] + last) for last in "/0")
        return self._paths[start:end]

    def _is_link(self, path: str) -> bool:
        found = self._files.get(path)
        return isinstance(found, zipfile.ZipInfo) and stat.S_ISLNK(found.external_attr >> 16)

    def _resolve(self, link: str, followed: int) -> str:
        """The file or folder that a link leads to. It fails as the system would."""
        *reached, name = link.split("/")
        ahead = [name]
        while ahead:
            part = ahead.pop()
            found = self._files.get(path := "/".join([*reached, part]))
            if part == ".." and not reached:
                raise OSError("a link that leads out of the zip")
            if part == "..":
                reached.pop()
            elif isinstance(found, zipfile.ZipInfo) and self._is_link(path):
                if (followed := followed + 1) > MOST_LINKS:
                    raise OSError(os.strerror(errno.ELOOP))
                with self._zipped.open(found) as file:
                    target = file.read(LONGEST_LINK).decode(errors="surrogateescape")
                if target.startswith("/"):
                    raise OSError("a link that leads out of the zip")
                ahead += [part for part in reversed(target.split("/")) if part not in ("", ".")]
            elif found or path in self._folders or self._paths_in(path + "/"):
                reached.append(part)
            else:
                raise OSError(os.strerror(errno.ENOENT))
        return "/".join(reached)


def _name_parts(info: zipfile.ZipInfo) -> list[str]:
    """As UTF-8, which macOS writes without saying so. Other bytes are kept as a folder's are."""
    # Without the flag zipfile decodes as cp437, which has a character for every byte.
    raw = info.orig_filename.encode("utf-8" if info.flag_bits & UTF8_NAME else "cp437")
    extra = info.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + size], extra[4 + size :]
        # The checksum shows that no tool has renamed the entry since the field was written.
        if kind == UNICODE_PATH and field[:5] == struct.pack("<BI", 1, zlib.crc32(raw)):
            raw = field[5:] or raw
    name = raw.partition(b"\0")[0].decode(errors="surrogateescape")
    # Some Windows tools write backslashes. But in a legacy name one may be half a character.
    if "/" in name and name != name.encode(errors="replace").decode():
        return name.split("/")
    return name.replace("\\", "/").split("/")
