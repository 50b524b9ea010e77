"""Finding the files that a manifest's row may mean."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import PurePosixPath

import polars as pl

from rennet.archive.containers.names import container_stem
from rennet.archive.manifests.columns import Table
from rennet.archive.manifests.values import without_point
from rennet.archive.split_words import read_split_name
from rennet.archive.system_files import is_system_file
from rennet.base.errors import RennetError, some
from rennet.base.spelling import label_key

Parts = tuple[str, ...]
IMAGE_NAME = re.compile(
    r"\.(jpe?g|jfif|png|gif|webp|bmp|tiff?|avif|hei[cf]|jp2|p[bgp]m)$", re.IGNORECASE
)
# The share of rows that may be exceptions, such as failed downloads.
FEW = 0.1
UNMATCHED = pl.Schema(dict.fromkeys(["row", "image", "label", "reason", "detail"], pl.String))


@dataclass(frozen=True, slots=True)
class Match:
    """`loose` is true if the row and the files differ in a folder that holds every file.

    `above` is the last of the row's leading folders that the files' paths lack, if there are any.
    """

    paths: Sequence[str]
    loose: bool = False
    above: str | None = None


@dataclass(frozen=True)
class Pairing:
    """Which rows belong to which files.

    `rows_of` has the numbers of each file's rows. `doubtful` has the files that fit a row together
    with another file, and says which row. `unmatched` lists the rows with no file, or with several.
    `above` has the names that the rows give to the archive's own folder.
    """

    rows_of: dict[str, list[int]]
    doubtful: dict[str, str]
    unmatched: pl.DataFrame
    above: frozenset[str]


def is_named_as_image(path: str) -> bool:
    return bool(IMAGE_NAME.search(path)) and not is_system_file(path)


def pair_rows(
    paths: Sequence[str], is_image: Sequence[bool], table: Table, rows: pl.DataFrame
) -> Pairing:
    """Find each row's file. `rows` has `image`, `label` and `split` for each row of `table`."""
    matches = _within_splits(_find_all(paths, is_image, table, rows["image"]), table, rows["split"])
    matches = _within_one_split(matches, table)
    certain = {match.paths[0] for match in matches if len(match.paths) == 1 and not match.loose}
    rows_of: dict[str, list[int]] = defaultdict(list)
    doubtful: dict[str, str] = {}
    seen: set[tuple[str, str, int]] = set()
    unmatched: list[tuple[str | None, ...]] = []
    described = zip(matches, table.where, rows["image"], rows["label"], strict=True)
    for number, (match, where, image, label) in enumerate(described):
        if len(match.paths) > 1:
            fits = some(match.paths[:3]) + (" and more" if len(match.paths) > 3 else "")
            unmatched.append((where, image, label, "several_files", fits))
            if (these := (match.paths[0], match.paths[-1], len(match.paths))) not in seen:
                seen.add(these)
                doubtful |= dict.fromkeys(match.paths, f"{where}: {image!r} fits {fits}")
        elif not match.paths or (match.loose and match.paths[0] in certain):
            unmatched.append((where, image, label, "no_file", None))
        else:
            rows_of[match.paths[0]].append(number)
    _refuse_sibling_folders(rows_of, matches, table, rows)
    above = frozenset(filter(None, (matches[n].above for own in rows_of.values() for n in own)))
    left_over = pl.DataFrame(unmatched, schema=UNMATCHED, orient="row")
    return Pairing(dict(rows_of), doubtful, left_over, above)


def _refuse_sibling_folders(
    rows_of: Mapping[str, list[int]], matches: list[Match], table: Table, rows: pl.DataFrame
) -> None:
    """Refuse a table of several folders that repeat names, if the archive is just one of them."""
    for path, numbers in rows_of.items():
        folders = {matches[number].above: number for number in numbers if matches[number].above}
        if len(folders) > 1 and rows["label"].gather(numbers).drop_nulls().n_unique() != 1:
            raise RennetError(
                f"{table.name} describes more folders than the archive, so {path!r} could be "
                f"any of {some(rows['image'].gather(list(folders.values())))}.",
                "Give the folder that holds those folders as the archive.",
            )


def _find_all(
    paths: Sequence[str], is_image: Sequence[bool], table: Table, names: pl.Series
) -> list[Match]:
    readable = dict.fromkeys(path for path, image in zip(paths, is_image, strict=True) if image)
    images = FileIndex(list(readable))
    # A row may name a failed download. But an id never means the caption beside an image.
    index = FileIndex([path for path in paths if path in readable or is_named_as_image(path)])
    matches = []
    for name, folder in zip(names, table.folders, strict=True):
        match = index.find(name, folder) if name else Match([])
        if len(match.paths) > 1 and (among_images := images.find(name, folder)).paths:
            match = among_images
        # One split's metadata says nothing about a file of the same name in another split.
        if table.origin == "metadata" and folder and ".." not in (name or ""):
            match = replace(match, paths=[p for p in match.paths if p.startswith(f"{folder}/")])
        matches.append(match)
    return matches


def _within_splits(matches: list[Match], table: Table, splits: pl.Series) -> list[Match]:
    """Where ids start again in each split's folder, a row means the file in its own split.

    That is the split in its column, or in the table's name, as in `train.csv`.
    """

    def narrowed(match: Match, split: str | None) -> Match:
        if not split or len(match.paths) > 3:
            return match
        return replace(match, paths=[p for p in match.paths if _split_of(p) in (split, None)])

    if all(len(match.paths) <= 1 for match in matches):
        return matches
    named = read_split_name(PurePosixPath(table.name).stem).role
    within = [narrowed(match, split or named) for match, split in zip(matches, splits, strict=True)]
    settled = sum(len(a.paths) > 1 == len(b.paths) for a, b in zip(matches, within, strict=True))
    lost = sum(bool(a.paths) and not b.paths for a, b in zip(matches, within, strict=True))
    # If more rows contradict the folders than they settle, the table has a split of its own.
    return within if settled > lost else matches


def _within_one_split(matches: list[Match], table: Table) -> list[Match]:
    """Where ids start again in each split's folder and the table names no split, find its folder.

    That is the only one which has a file for nearly every row. Otherwise even a row that fits one
    file may mean a missing file of another split.
    """
    if all(len(match.paths) <= 1 for match in matches):
        return matches
    # More files than there are splits are ambiguous for another reason.
    splits = [set(map(_split_of, m.paths)) if len(m.paths) <= 3 else set() for m in matches]
    crossing = [number for number, own in enumerate(splits) if len(own - {None}) > 1]
    matched = sum(map(bool, splits))
    if len(crossing) <= FEW * matched:
        return matches
    rows_in = Counter(split for own in splits for split in own)
    covering = [split for split, count in rows_in.items() if count >= (1 - FEW) * matched]
    repeated = len({tuple(matches[number].paths) for number in crossing}) < len(crossing)
    if len(covering) != 1 or repeated:
        raise RennetError(
            f"{len(crossing):,} rows of {table.name} fit a file in each of several splits. "
            f"{table.where[crossing[0]]} fits {some(matches[crossing[0]].paths)}.",
            "Add a split column, write each image's folder in the table, or give one of those "
            "folders as the archive.",
        )
    return [replace(m, paths=[p for p in m.paths if _split_of(p) in covering]) for m in matches]


def _split_of(path: str) -> str | None:
    return _split_of_folder(posixpath.dirname(path))


@cache
def _split_of_folder(folder: str) -> str | None:
    roles = (read_split_name(container_stem(part)).role for part in folder.split("/"))
    return next(filter(None, roles), None)


class FileIndex:
    """Looks up a relative or absolute path, a file name or an id among `paths`.

    A name may lack leading folders or have extra ones, but no folder may contradict the file's.

    >>> index = FileIndex(["data/cat/007.jpg", "data/dog/007.jpg"])
    >>> index.find("C:\\\\pets\\\\Cat\\\\007.JPG").paths, len(index.find("007").paths)
    (['data/cat/007.jpg'], 2)
    >>> index.find("7").paths, index.find("fox/007.jpg").paths
    ([], [])
    """

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._exact = set(paths)

    def find(self, named: str, folder: str = "") -> Match:
        """The files that fit best. A path from `folder`, where the manifest lies, comes first."""
        slashed = named.replace("\\", "/")
        for exact in (posixpath.join(folder, named), posixpath.join(folder, slashed)):
            if (path := posixpath.normpath(exact)) in self._exact:
                return Match([path])
        if named in self._exact:
            return Match([named])
        typed = _parts(posixpath.normpath(slashed))
        for endings in (self._names, self._stems):
            if (match := endings.find(typed, _parts(folder))).paths:
                return match
        return Match([]) if (whole := without_point(named)) == named else self.find(whole, folder)

    @cached_property
    def _names(self) -> "_Endings":
        return _Endings({path: _parts(path) for path in self._paths})

    @cached_property
    def _stems(self) -> "_Endings":
        return _Endings({path: _parts(posixpath.splitext(path)[0]) for path in self._paths})


class _Endings:
    """The files by each ending of their path, so that a name in many folders costs no search."""

    def __init__(self, parts: dict[str, Parts]) -> None:
        self._parts = parts
        self._files: dict[Parts, list[str]] = defaultdict(list)
        self._whole: dict[Parts, list[str]] = defaultdict(list)
        for path, own in parts.items():
            self._whole[own].append(path)
            for start in range(len(own)):
                self._files[own[start:]].append(path)
        # The folders that hold everything. They often had other names where the table was made.
        folders = [own[:-1] for own in parts.values()]
        self._wrapper = tuple(os.path.commonprefix(folders))  # noqa: RUF071 - these are tuples

    def find(self, typed: Parts, folder: Parts) -> Match:
        if found := (
            self._whole.get(folder + typed) or self._whole.get(typed) or self._files.get(typed)
        ):
            return Match(found)
        endings = [typed[start:] for start in range(1, len(typed))]
        for wrapper in ((), self._wrapper):
            for ending in endings:
                if found := self._whole.get(wrapper + ending):
                    return Match(found, loose=bool(wrapper), above=typed[-len(ending) - 1])
        return Match([])


def _parts(path: str) -> Parts:
    """A path's parts in a standard spelling. A tar is the folder that it would unpack to."""
    parts = (part for part in path.split("/") if part not in ("", ".", ".."))
    return tuple(label_key(container_stem(part)) for part in parts)
