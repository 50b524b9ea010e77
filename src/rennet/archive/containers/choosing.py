"""Whether an archive is made of shards, or only has a backup or a table lying among its images."""

from collections.abc import Callable, Sequence
from typing import IO

from rennet.archive.containers.names import (
    container_stem,
    is_container,
    is_numbered,
    is_parquet,
    may_be_image,
)
from rennet.archive.entries import READ_ERRORS, Entry
from rennet.archive.split_words import read_split_name
from rennet.archive.system_files import is_system_file
from rennet.base.errors import some
from rennet.base.limits import TOO_MANY_BYTES
from rennet.base.progress import note

# The pictures of a README, which may lie beside shards.
MOST_ILLUSTRATIONS = 20


def shards_among(entries: Sequence[Entry], open_file: Callable[[str], IO[bytes]]) -> list[Entry]:
    """The containers to read. None are, if the files outside them are a data set by themselves.

    They are one if their images lie in two folders or are more than `MOST_ILLUSTRATIONS`. Even a
    single image is, unless some container is named like a shard: with a number or a split.
    """
    containers = [
        entry
        for entry in entries
        if is_container(entry.path)
        and entry.problem in (None, TOO_MANY_BYTES)
        and not is_system_file(entry.path)
    ]
    if not containers:
        return []
    stems = (container_stem(entry.path) for entry in containers)
    like_shards = any(is_numbered(stem) or read_split_name(stem).role for stem in stems)
    images, folders = 0, set()
    for entry in entries:
        if _is_image(entry, open_file):
            images += 1
            folders.add(entry.path.rpartition("/")[0])
            if not like_shards or images > MOST_ILLUSTRATIONS or len(folders - {""}) > 1:
                _say_unopened(containers)
                return []
    return sorted(containers, key=lambda entry: entry.path)


def _say_unopened(containers: Sequence[Entry]) -> None:
    """Parquet is mentioned only if it is named for a split. Any other is most likely a table."""
    paths = sorted(entry.path for entry in containers)
    if named := [p for p in paths if not is_parquet(p) or read_split_name(container_stem(p)).role]:
        note(f"The archive has images of its own, so none are taken from inside {some(named)}.")


def _is_image(entry: Entry, open_file: Callable[[str], IO[bytes]]) -> bool:
    from rennet.images.reading import image_format

    if entry.problem or not may_be_image(entry.path) or is_system_file(entry.path):
        return False
    try:
        with open_file(entry.path) as file:
            return image_format(file.read(16)) is not None
    except READ_ERRORS:
        return False
