"""From a file's path to its label, and to the split that the archive gives it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rennet.base.errors import RennetError, some

SPLIT_NAMES = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}

# Made by systems and tools. Some hold real thumbnails and copies, which would become classes.
SYSTEM_FOLDERS = frozenset(
    {
        "$recycle.bin",
        ".appledouble",
        ".cache",
        ".dvc",
        ".git",
        ".ipynb_checkpoints",
        ".thumbnails",
        ".thumbs",
        "@eadir",
        "__macosx",
    }
)
SYSTEM_FILES = frozenset({".ds_store", "desktop.ini", "thumbs.db"})
# Spaces of no width and marks of direction, which come along with text copied from a web page.
INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")
# After the escape of a byte that is not UTF-8, a letter may be the rest of that character.
SECOND_BYTE = re.compile(r"(?<=\\x[89a-f][0-9a-f])[A-Z]")


@dataclass(frozen=True)
class Place:
    """`label` is None outside every class folder, and `given` outside every split folder."""

    label: str | None
    given: str | None


@dataclass(frozen=True)
class _Folder:
    parts: tuple[str, ...]
    given: str | None = None


def label_key(name: str) -> str:
    """Equal for names that differ only in case, spacing or Unicode form."""
    name = SECOND_BYTE.sub(lambda letter: f"\\x{ord(letter[0]):x}", name)
    return _tidy(_tidy(name).casefold())


def is_system_file(path: str) -> bool:
    *folders, name = path.casefold().split("/")
    inside = any(folder in SYSTEM_FOLDERS or folder.startswith(".trash") for folder in folders)
    return inside or name in SYSTEM_FILES or name.startswith("._")


def place_files(paths: Sequence[str], is_image: Sequence[bool]) -> list[Place]:
    """Label each file by its folder, less any wrapper folder and any split level.

    Only folders that hold images shape the layout, and only they have a label. A label that is
    spelled several ways takes the spelling with most images.

    >>> paths = ["scrape/train/Brie/1.jpg", "scrape/TEST/brie/2.jpg", "scrape/train/feta/3.jpg"]
    >>> [(place.label, place.given) for place in place_files(paths, [True] * 3)]
    [('Brie', 'train'), ('Brie', 'test'), ('feta', 'train')]
    """
    homes = [path.rpartition("/")[0] for path in paths]
    counts = Counter(home for home, image in zip(homes, is_image, strict=True) if image)
    folders = {home: _Folder(tuple(filter(None, map(_tidy, home.split("/"))))) for home in counts}
    while peeled := _without_wrapper(folders) or _without_split_level(folders):
        folders = peeled
    _refuse_broken_split(folders)

    names = {home: "/".join(folder.parts) for home, folder in folders.items()}
    spellings: Counter[str] = Counter()
    for home, name in names.items():
        spellings[name] += counts[home]
    usual: dict[str, str] = {}
    for name in sorted(spellings, key=lambda name: (-spellings[name], name)):
        usual.setdefault(label_key(name), name)

    places = {
        home: Place(usual[label_key(name)] or None, folders[home].given)
        for home, name in names.items()
    }
    return [places.get(home, Place(None, None)) for home in homes]


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", name)).split())


def _without_wrapper(folders: dict[str, _Folder]) -> dict[str, _Folder] | None:
    """Loose images beside a wrapper, such as a cover picture, don't stop it being one."""
    tops = {label_key(folder.parts[0]) for folder in folders.values() if folder.parts}
    if len(tops) != 1 or all(len(folder.parts) < 2 for folder in folders.values()):
        return None
    return {home: replace(folder, parts=folder.parts[1:]) for home, folder in folders.items()}


def _without_split_level(folders: dict[str, _Folder]) -> dict[str, _Folder] | None:
    """Find a level of split names alone: `train/brie/` or `brie/train/`, not `bus/ car/ train/`."""
    paths = {tuple(map(label_key, folder.parts)) for folder in folders.values()}
    for level in range(max(map(len, paths), default=0)):
        deep = {path for path in paths if len(path) > level}
        # In `bus/ car/ rail/train/` the second level is all split names, but it divides nothing.
        divides_all = {path[:level] for path in paths if path} == {path[:level] for path in deep}
        if divides_all and all(path[level] in SPLIT_NAMES for path in deep):
            return {home: _take_split(folder, level) for home, folder in folders.items()}
    return None


def _refuse_broken_split(folders: dict[str, _Folder]) -> None:
    """Beside one stray folder, `train/brie` and `test/brie` would become two classes."""
    seen: dict[tuple[int, tuple[str, ...]], tuple[str, str]] = {}
    paths = {home: tuple(map(label_key, folders[home].parts)) for home in sorted(folders)}
    for home, path in paths.items():
        for level, part in enumerate(path):
            rest = path[:level] + path[level + 1 :]
            if part not in SPLIT_NAMES or not rest:
                continue
            split, twin = seen.setdefault((level, rest), (SPLIT_NAMES[part], home))
            if split != SPLIT_NAMES[part]:
                strays = (h for h, p in paths.items() if p and SPLIT_NAMES.keys().isdisjoint(p))
                named = some(strays) or "those at another depth"
                raise RennetError(
                    f"{twin!r} and {home!r} look like one class in two splits, "
                    f"but some folders of images are in no split: {named}.",
                    "Move them into a split folder, or out of the archive.",
                )


def _take_split(folder: _Folder, level: int) -> _Folder:
    if len(folder.parts) <= level:
        return folder
    split = SPLIT_NAMES[label_key(folder.parts[level])]
    return _Folder(folder.parts[:level] + folder.parts[level + 1 :], folder.given or split)
