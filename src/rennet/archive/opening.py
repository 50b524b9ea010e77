"""Opening the user's folder, zip or URL behind one interface. It is only ever read."""

import os
import stat
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from rennet.archive.containers.layer import Containers, with_containers
from rennet.archive.containers.names import is_container
from rennet.archive.entries import LOOP, READ_ERRORS, TOO_DEEP, Entry, file_entry, problem_of
from rennet.archive.remote import Remote
from rennet.archive.unzipping import Member
from rennet.archive.zips import list_zip
from rennet.base.errors import RennetError
from rennet.base.limits import MOST_DEPTH
from rennet.base.spans import stamp_of
from rennet.project.locations import Location, Url

# Whether to list the file or enter the folder with this path. A folder's ends in a slash.
Wanted = Callable[[str], bool]
# The seconds within which two writes may get the same time. That is FAT's.
COARSEST_CLOCK = 2


@dataclass(frozen=True)
class Archive:
    """`entries` lists the files, by paths with forward slashes, and `open` opens one of them.

    With `is_one_file`, `location` is itself a file, and the only entry has its name. `containers`
    reads the members of tars and Parquet in the order in which that is cheap.
    """

    location: Location
    entries: Callable[[], Iterator[Entry]]
    open: Callable[[str], IO[bytes]]
    is_one_file: bool = False
    containers: Containers | None = None


@contextmanager
def open_archive(location: Location, wanted: Wanted | None = None) -> Iterator[Archive]:
    """Open an archive. In a folder on disk, only the paths that are `wanted` are looked at."""
    archive = _at_url(location) if isinstance(location, Url) else _on_disk(location, wanted)
    with ExitStack() as closing:
        # A single file that is not named like a container is taken for a zip.
        if archive.is_one_file and not is_container(location.name):
            archive = _unzipped(closing.enter_context(archive.open(location.name)), location)
        yield closing.enter_context(with_containers(archive))


def _at_url(location: Url) -> Archive:
    remote = Remote(location)
    return Archive(location, remote.entries, remote.open, remote.is_file)


def _on_disk(location: Path, wanted: Wanted | None) -> Archive:
    if not location.exists():
        raise RennetError(
            f"The archive {location} does not exist.",
            "Set `archive` in params.yaml to a folder or a zip with one subfolder per label.\n"
            "To work from the snapshot instead, run `dvc pull`, then `dvc freeze survey ingest`.",
        )
    if not os.access(location, os.R_OK):
        raise RennetError(
            f"You have no permission to read the archive {location}.",
            "Ask its owner for that, or give a copy that you can read.",
        )
    if location.is_dir():
        folder = str(location)
        return Archive(
            location,
            entries=lambda: _walk(folder, "", {os.path.realpath(location)}, wanted),
            open=lambda path: open(f"{folder}/{path}", "rb"),  # noqa: PTH123 - it is quicker
        )
    return Archive(
        location,
        entries=lambda: iter([_entry(location.name, location.stat())]),
        open=lambda _: location.open("rb"),
        is_one_file=True,
    )


def _unzipped(file: IO[bytes], location: Location) -> Archive:
    try:
        zipped = zipfile.ZipFile(file)
    except READ_ERRORS as error:
        raise RennetError(
            f"The archive {location} is neither a folder nor a whole zip: {problem_of(error)}.",
            "Download it again if it was cut off, or unpack it and give the folder.",
        ) from None
    entries, members = list_zip(zipped, location)
    return Archive(
        location,
        entries=lambda: iter(entries),
        open=lambda path: cast(IO[bytes], Member(zipped, members[path])),
    )


def _entry(path: str, status: os.stat_result, settled: bool = False) -> Entry:
    return file_entry(path, status.st_size, stamp_of(status), settled)


def _walk(folder: str, prefix: str, above: set[str], wanted: Wanted | None) -> Iterator[Entry]:
    """Yield every file below `folder`, following symbolic links but stopping at loops.

    Archives are often assembled from links. `above` holds the real paths of the folders that led
    here. Inodes would not do: network and cloud drives may give every folder the same one.
    """
    with os.scandir(folder) as scan:
        children = list(scan)
    long_ago = time.time() - COARSEST_CLOCK
    for child in children:
        path = prefix + child.name
        if wanted and not wanted(path + "/" * child.is_dir()):
            continue
        try:
            status = os.stat(child.path)  # noqa: PTH116 - a Path per file would double the time
            if stat.S_ISREG(status.st_mode):
                yield _entry(path, status, max(status.st_ctime, status.st_mtime) < long_ago)
            elif not stat.S_ISDIR(status.st_mode):
                yield Entry(path, problem="not a regular file")
            elif (real := os.path.realpath(child.path)) in above:
                yield Entry(path, problem=LOOP)
            elif len(above) > MOST_DEPTH:
                yield Entry(path, problem=TOO_DEEP)
            else:
                yield from _walk(child.path, path + "/", above | {real}, wanted)
        except OSError as error:
            yield Entry(path, problem=problem_of(error))
