"""Listing a zip as the folder that it would unpack to, with names decoded and links followed."""

import io
import stat
import struct
import zipfile
import zlib

from rennet.archive.containers.trees import Tree
from rennet.archive.entries import Entry, expands_too_far, file_entry
from rennet.archive.unzipping import Member, why_unreadable
from rennet.base.limits import ENTRY_BYTES, MOST_BYTES, MOST_EXPANSION
from rennet.project.locations import Location

# Linux's own limit on the bytes in a link.
LONGEST_LINK = 4096
# From the zip specification: the flag of a UTF-8 name, and the id of Info-ZIP's extra field.
UTF8_NAME, UNICODE_PATH = 0x800, 0x7075


def list_zip(
    zipped: zipfile.ZipFile, location: Location
) -> tuple[list[Entry], dict[str, zipfile.ZipInfo]]:
    """Return the zip's entries, and the `ZipInfo` of each readable one, by path.

    It unpacks only links, and refuses a zip that would expand more than `MOST_EXPANSION` times.
    """
    entries, members = [], {}
    assert zipped.fp  # It is open.
    bytes_left = MOST_BYTES + MOST_EXPANSION * zipped.fp.seek(0, io.SEEK_END)
    for path, member in _tree(zipped).walk():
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
        bytes_left -= ENTRY_BYTES + len(path)
        if bytes_left < 0:
            raise expands_too_far(location)
    return entries, members


def _tree(zipped: zipfile.ZipFile) -> Tree[zipfile.ZipInfo]:
    def is_folder(info: zipfile.ZipInfo) -> bool:
        return stat.S_ISDIR(info.external_attr >> 16) and not info.file_size

    def target_of(link: zipfile.ZipInfo) -> str:
        with Member(zipped, link) as file:
            return file.read(LONGEST_LINK).decode(errors="surrogateescape")

    named = ((_name_parts(info), None if is_folder(info) else info) for info in zipped.infolist())
    return Tree(named, lambda info: stat.S_ISLNK(info.external_attr >> 16), target_of, "zip")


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
