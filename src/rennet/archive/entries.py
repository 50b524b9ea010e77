"""One file of an archive, and why it may be unreadable. Folders and zips share these."""

import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from rennet.base.errors import RennetError, first_line
from rennet.base.limits import MOST_BYTES, MOST_DEPTH, MOST_EXPANSION, TOO_MANY_BYTES
from rennet.project.locations import Location, Url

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

SYSTEM_FILE = "made by a system or a tool"
LOOP = "a link to a folder that holds it"
TOO_DEEP = f"it lies more than {MOST_DEPTH} folders deep"


class Entry(NamedTuple):
    """One file. `stamp` changes whenever its bytes may have; `problem` is why it can't be read.

    `md5` is set if it is already known, as it is for a member of a tar. A file is `settled` if it
    lies in a folder on disk, and was written so long ago that another write must change its stamp.
    """

    path: str
    size: int = 0
    stamp: str = ""
    problem: str | None = None
    md5: str | None = None
    settled: bool = False


def file_entry(path: str, size: int, stamp: str, settled: bool = False) -> Entry:
    return Entry(path, size, stamp, TOO_MANY_BYTES if size > MOST_BYTES else None, None, settled)


def problem_of(error: BaseException) -> str:
    """Why a file could not be read, without the path, which differs between machines."""
    return getattr(error, "strerror", None) or first_line(error)


def expands_too_far(location: object) -> RennetError:
    return RennetError(
        f"{location} would unpack to more than {MOST_EXPANSION} times its size.",
        "If you trust it and have the room, unpack it and give the folder.",
    )


def no_readable_image(location: Location, problems: Iterable[str]) -> RennetError:
    """The error for an archive with no image. `problems` says what is wrong with each file."""
    counts = Counter(problems)
    commonest = ", ".join(f"{count:,} ({problem})" for problem, count in counts.most_common(3))
    if isinstance(location, Url) or location.is_dir():
        fix = "Give a folder or a zip of images that you can read."
    else:
        fix = "If the file does hold images, unpack it with another program and give the folder."
    return RennetError(
        f"{location} holds no readable image. Of its {counts.total():,} files: {commonest}.", fix
    )
