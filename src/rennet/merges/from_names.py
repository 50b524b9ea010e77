"""`rennet canonicalize`: the name rule on an archive or a list of names, with no project."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from rennet.archive.entries import READ_ERRORS, SYSTEM_FILE, Entry, no_readable_image, problem_of
from rennet.archive.layout import place_files
from rennet.archive.listing import printable_path
from rennet.archive.opening import Archive, open_archive
from rennet.archive.system_files import is_system_file
from rennet.base.errors import RennetError
from rennet.config import Canonicalize
from rennet.curation.tables import column_of, read_list, table_bytes
from rennet.images.reading import image_format
from rennet.merges.merge_map import build_merges
from rennet.merges.tables import parse_catalog, parse_merges


def canonicalize_names(
    names: str | os.PathLike[str] | Iterable[str],
    catalog: Path | None,
    merges: Path | None,
    words: Canonicalize,
    min_images: int,
) -> pl.DataFrame:
    """Build the merge map for a list of names, a file of names, or an archive's folders.

    The rule counts common endings over the eligible names. Those are all the names of a list, or
    the folders that hold at least `min_images` images.
    """
    if not isinstance(names, str | os.PathLike):
        labels = eligible = list(dict.fromkeys(names))
    elif (path := Path(names)).is_dir() or path.suffix.lower() == ".zip":
        sizes = _count_images(path)
        labels = list(sizes)
        eligible = [label for label in labels if sizes[label] >= min_images]
    else:
        headers = [*words.name_columns, "names", "label", "raw", "class"]
        listed = column_of(read_list(table_bytes(path), path.name, headers), headers)
        labels = eligible = list(dict.fromkeys(filter(None, listed)))
    if not labels:
        raise RennetError(
            f"{names} holds no names.",
            "Give a text file with a name on each line, or one subfolder of images per label.",
        )
    entries = parse_catalog(table_bytes(catalog), catalog.name, words) if catalog else []
    user_merges = parse_merges(table_bytes(merges), merges.name) if merges else []
    return build_merges(labels, eligible, entries, user_merges, words).table


def _count_images(location: Path) -> Counter[str]:
    """Count each label's images. Only their first bytes are read, so nothing is decoded."""
    with open_archive(location) as archive:
        problems = {entry.path: _why_no_image(archive, entry) for entry in archive.entries()}
    paths = [printable_path(path) for path, problem in problems.items() if problem is None]
    if problems and not paths:
        raise no_readable_image(location, filter(None, problems.values()))
    places = place_files(paths, [True] * len(paths), refuse_ambiguity=False)
    return Counter(place.label for place in places if place.label)


def _why_no_image(archive: Archive, entry: Entry) -> str | None:
    if entry.problem or is_system_file(entry.path):
        return entry.problem or SYSTEM_FILE
    try:
        with archive.open(entry.path) as file:
            return None if image_format(file.read(16)) else "not in a known image format"
    except READ_ERRORS as error:
        return problem_of(error)
