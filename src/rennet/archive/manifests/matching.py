"""Finding the files that a manifest's row may mean."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rennet.base.spelling import label_key

Parts = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Match:
    """`loose` is true if the row and the files differ in a folder that holds every file."""

    paths: Sequence[str]
    loose: bool = False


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
        typed = _parts(slashed)
        for endings in (self._names, self._stems):
            if (match := endings.find(typed, _parts(folder))).paths:
                return match
        return Match([])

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
                    return Match(found, loose=bool(wrapper))
        return Match([])


def _parts(path: str) -> Parts:
    return tuple(label_key(part) for part in path.split("/") if part not in ("", ".", ".."))
