"""Listing a zip as the folder that it would unpack to, with names decoded and links followed."""

import errno
import os
import stat
import struct
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

from rennet.archive.entries import LOOP, READ_ERRORS, TOO_DEEP, Entry, file_entry, problem_of
from rennet.archive.unzipping import Member, why_unreadable
from rennet.base.errors import RennetError
from rennet.base.limits import MOST_BYTES, MOST_DEPTH, MOST_EXPANSION

# Linux's own limits: the links that one path may pass through, and the bytes in a link.
MOST_LINKS, LONGEST_LINK = 40, 4096
# From the zip specification: the flag of a UTF-8 name, and the id of Info-ZIP's extra field.
UTF8_NAME, UNICODE_PATH = 0x800, 0x7075


def open_zip(location: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(location)
    except READ_ERRORS as error:
        raise RennetError(
            f"The archive {location} is neither a folder nor a whole zip: {problem_of(error)}.",
            "Download it again if it was cut off, or unpack it and give the folder.",
        ) from None


def list_zip(
    zipped: zipfile.ZipFile, location: Path
) -> tuple[list[Entry], dict[str, zipfile.ZipInfo]]:
    """Return the zip's entries, and the `ZipInfo` of each readable one, by path.

    It unpacks only links, and refuses a zip that would expand more than `MOST_EXPANSION` times.
    """
    entries, members = [], {}
    bytes_left = MOST_BYTES + MOST_EXPANSION * location.stat().st_size
    for path, member in _ZipTree(zipped).walk():
        if isinstance(member, str):
            entry = Entry(path, problem=member)
        elif problem := why_unreadable(member):
            entry = Entry(path, problem=problem)
        else:
            entry = file_entry(path, member.file_size, f"{member.CRC}/{member.date_time}")
            members[path] = member
            # Entries may share packed bytes, which take time to read even if they hold nothing.
            bytes_left -= 0 if entry.problem else max(entry.size, member.compress_size)
        entries.append(entry)
        # Links can multiply even empty files, so each counts for 4 KiB.
        bytes_left -= 4096 + len(path)
        if bytes_left < 0:
            raise RennetError(
                f"{location} would unpack to more than {MOST_EXPANSION} times its size.",
                "If you trust it and have the room, unpack it and give the folder.",
            )
    return entries, members


class _ZipTree:
    """A zip's files by path, with the links that stay inside it followed."""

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
        """Yield each file below `folder`, with its `ZipInfo` or why it can't be read.

        `links` are the links that led to `folder`, and `shown` is its path through them.
        """
        for real in self._paths_in(folder):
            path, member = shown + real.removeprefix(folder), self._files[real]
            if self._is_link(real):
                try:
                    target = self._resolve(real, len(links))
                except READ_ERRORS as error:
                    member = problem_of(error)
                else:
                    if target in self._files:
                        member = self._files[target]
                    elif not target or any(at.startswith(target + "/") for at in (*links, real)):
                        member = LOOP
                    else:
                        yield from self.walk(target + "/", path + "/", (*links, real))
                        continue
            yield path, member

    def _paths_in(self, folder: str) -> list[str]:
        """The paths below `folder`, which is empty or ends in "/". In ASCII, "0" follows "/"."""
        if not folder:
            return self._paths
        start, end = (bisect_left(self._paths, folder[:-1] + last) for last in "/0")
        return self._paths[start:end]

    def _is_link(self, path: str) -> bool:
        member = self._files.get(path)
        return isinstance(member, zipfile.ZipInfo) and stat.S_ISLNK(member.external_attr >> 16)

    def _resolve(self, link: str, followed: int) -> str:
        """The file or folder that a link leads to. It raises what Linux would."""
        *reached, name = link.split("/")
        ahead = [name]
        while ahead:
            part = ahead.pop()
            member = self._files.get(path := "/".join([*reached, part]))
            if part == ".." and not reached:
                raise OSError("a link that leads out of the zip")
            if part == "..":
                reached.pop()
            elif isinstance(member, zipfile.ZipInfo) and self._is_link(path):
                if (followed := followed + 1) > MOST_LINKS:
                    raise OSError(os.strerror(errno.ELOOP))
                with Member(self._zipped, member) as file:
                    target = file.read(LONGEST_LINK).decode(errors="surrogateescape")
                if target.startswith("/"):
                    raise OSError("a link that leads out of the zip")
                ahead += [part for part in reversed(target.split("/")) if part not in ("", ".")]
            elif member or path in self._folders or self._paths_in(path + "/"):
                reached.append(part)
            else:
                raise OSError(os.strerror(errno.ENOENT))
        return "/".join(reached)


def _name_parts(info: zipfile.ZipInfo) -> list[str]:
    """Split an entry's name into its parts, decoded as UTF-8 even if it is not flagged so.

    macOS writes UTF-8 without the flag. Other bytes become surrogates, as in `os.fsdecode`.
    """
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
