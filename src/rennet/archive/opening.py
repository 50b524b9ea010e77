"""Opening the user's folder or zip behind one interface. It is only ever read."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from rennet.archive.entries import LOOP, TOO_DEEP, Entry, file_entry, problem_of
from rennet.archive.unzipping import Member
from rennet.archive.zips import list_zip, open_zip
from rennet.base.errors import RennetError
from rennet.base.limits import MOST_DEPTH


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
            entries=lambda: _walk(str(location), "", {os.path.realpath(location)}),
            open=lambda path: (location / path).open("rb"),
        )
    elif location.exists():
        with open_zip(location) as zipped:
            entries, members = list_zip(zipped, location)
            yield Archive(
                location,
                entries=lambda: iter(entries),
                open=lambda path: cast(IO[bytes], Member(zipped, members[path])),
            )
    else:
        raise RennetError(
            f"The archive {location} does not exist.",
            "Set `archive` in params.yaml to a folder or a zip with one subfolder per label.\n"
            "To work from the snapshot instead, run `dvc pull`, then `dvc freeze survey ingest`.",
        )


def _walk(folder: str, prefix: str, above: set[str]) -> Iterator[Entry]:
    """Yield every file below `folder`, following symbolic links but stopping at loops.

    Archives are often assembled from links. `above` holds the real paths of the folders that led
    here. Inodes would not do: network and cloud drives may give every folder the same one.
    """
    with os.scandir(folder) as scan:
        children = list(scan)
    for child in children:
        path = prefix + child.name
        try:
            status = os.stat(child.path)  # noqa: PTH116 - a Path per file would double the time
            if stat.S_ISREG(status.st_mode):
                # ctime also catches a replacement that keeps the size and the mtime.
                yield file_entry(path, status.st_size, f"{status.st_mtime_ns}/{status.st_ctime_ns}")
            elif not stat.S_ISDIR(status.st_mode):
                yield Entry(path, problem="not a regular file")
            elif (real := os.path.realpath(child.path)) in above:
                yield Entry(path, problem=LOOP)
            elif len(above) > MOST_DEPTH:
                yield Entry(path, problem=TOO_DEEP)
            else:
                yield from _walk(child.path, path + "/", above | {real})
        except OSError as error:
            yield Entry(path, problem=problem_of(error))
