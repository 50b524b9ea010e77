"""From a file's path to its label, and to the split that the archive gives it.

Levels of folders that are no part of a label are peeled off one at a time: a wrapper around the
whole archive, a source such as `google/`, and the archive's own split.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

from rennet.archive.containers.folders import without_shards
from rennet.archive.split_words import SplitName, read_split_name
from rennet.base.errors import RennetError, some
from rennet.base.spelling import label_key, tidy
from rennet.config import FolderRole
from rennet.project.fates import SPLITS

PARAM = "fingerprint.folders"

# What the user says that some folders stand for, by name.
Roles = Mapping[str, FolderRole]
NO_ROLES: Roles = MappingProxyType({})


class AmbiguousLayoutError(RennetError):
    """The folders can be read in several ways.

    Each of the `choices` is a value for `PARAM`, as YAML, and a clause that says when to take it.
    """

    def __init__(self, cause: str, advice: str, choices: Sequence[tuple[str, str]] = ()) -> None:
        lines = (f"folders: {value}  {when}" for value, when in choices)
        super().__init__(cause, "\n  ".join([advice, *lines]))
        self.choices = choices


@dataclass(frozen=True)
class Place:
    """`label` is None outside every class folder, and `given` outside every split folder."""

    label: str | None
    given: str | None


@dataclass(frozen=True)
class _Folder:
    """A folder of images: the `parts` of its path not yet peeled off, and its split, if known."""

    parts: tuple[str, ...]
    given: str | None = None


# Keyed by each folder's full path in the archive. Each `_with...` function below peels off one kind
# of level and returns the new folders, or None if it does not apply.
Folders = dict[str, _Folder]


def place_files(
    paths: Sequence[str],
    is_image: Sequence[bool],
    roles: Roles = NO_ROLES,
    refuse_ambiguity: bool = True,
) -> list[Place]:
    """Label each file by its folder, less any wrapper, source or split folder.

    Only folders that hold images shape the layout, and only they have a label. A label that is
    spelled several ways takes the spelling with most images.

    >>> paths = ["scrape/Training/Brie/1", "scrape/TEST/brie/2", "scrape/Training/feta/3"]
    >>> [(place.label, place.given) for place in place_files(paths, [True] * 3)]
    [('Brie', 'train'), ('Brie', 'test'), ('feta', 'train')]
    """
    homes = [path.rpartition("/")[0] for path in paths]
    counts = Counter(home for home, image in zip(homes, is_image, strict=True) if image)
    meant = without_shards(counts, paths)
    folders = {
        home: _Folder(tuple(filter(None, map(tidy, meant.get(home, home).split("/")))))
        for home in sorted(counts)
    }
    _require_named_folders(roles, folders)
    roles = {label_key(name): role for name, role in roles.items()}
    while peeled := (
        _with_roles(folders, roles)
        or _without_wrapper(folders, roles)
        or _without_split_level(folders, roles)
        or _without_split_in_classes(folders, roles)
    ):
        folders = peeled
    _refuse_broken_split(folders, roles)
    for level in range(_depth(folders) if refuse_ambiguity else 0):
        _refuse_shared_classes(folders, level, roles)

    names = {home: "/".join(folder.parts) for home, folder in folders.items()}
    spellings: Counter[str] = Counter()
    for home, name in names.items():
        spellings[name] += counts[home]
    usual = usual_spellings(spellings)
    places = {home: Place(usual[name] or None, folders[home].given) for home, name in names.items()}
    return [places.get(home, Place(None, None)) for home in homes]


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each name to the commonest of those that differ from it only in case or spacing."""
    usual: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        usual.setdefault(label_key(name), name)
    return {name: usual[label_key(name)] for name in counts}


def _require_named_folders(roles: Roles, folders: Folders) -> None:
    names = {part for folder in folders.values() for part in folder.parts} if roles else set()
    known = {
        label_key(spelling) for name in names for spelling in (name, read_split_name(name).rest)
    }
    if unknown := [name for name in roles if label_key(name) not in known]:
        raise RennetError(
            f"{PARAM} names {some(unknown)}, but no folder of images has that name.",
            "Give each folder's own name, without its path, or delete the entry from params.yaml.",
        )


def _depth(folders: Folders) -> int:
    return max((len(folder.parts) for folder in folders.values()), default=0)


def _read(name: str, roles: Roles) -> SplitName:
    return SplitName(None, name) if label_key(name) in roles else read_split_name(name)


def _with_roles(folders: Folders, roles: Roles) -> Folders | None:
    """Apply `fingerprint.folders`: remove each level that it names, unless its role is `label`."""

    def apply(folder: _Folder) -> _Folder:
        named = [roles.get(label_key(part), "label") for part in folder.parts]
        parts = [part for part, role in zip(folder.parts, named, strict=True) if role == "label"]
        given = next((role for role in reversed(named) if role in SPLITS), folder.given)
        return _Folder(() if "unlabelled" in named else tuple(parts), given)

    applied = {home: apply(folder) for home, folder in folders.items()} if roles else folders
    return None if applied == folders else applied


def _without_wrapper(folders: Folders, roles: Roles) -> Folders | None:
    """Remove a top folder that holds all the others. Stray images beside it don't count."""
    tops = {label_key(folder.parts[0]) for folder in folders.values() if folder.parts}
    if len(tops) != 1 or _depth(folders) < 2 or tops <= roles.keys():
        return None
    return {home: replace(folder, parts=folder.parts[1:]) for home, folder in folders.items()}


def _without_split_level(folders: Folders, roles: Roles) -> Folders | None:
    """Remove a level of split folders: `train/brie/`, `brie/train/` or `train_brie/`."""
    unsplit = {
        home: folder for home, folder in folders.items() if folder.parts and not folder.given
    }
    for level in range(_depth(unsplit)):
        deep = {home: folder for home, folder in unsplit.items() if len(folder.parts) > level}
        # In `bus/ car/ rail/train/` the second level is all split names, but it divides nothing.
        if _parents(unsplit, level) != _parents(deep, level):
            continue
        deep = _without_repeats(deep, level, roles)
        classes = _classes_by_name(deep, level)
        names = _split_names(classes, level, roles)
        splits = {name: parsed for name, parsed in names.items() if parsed.role in SPLITS}
        if not splits or not all(parsed.role for parsed in names.values()):
            continue
        names_classes = _names_classes(splits.values())
        if names_classes or _are_splits(splits, classes):
            return folders | {
                home: _take_split(folder, level, names[folder.parts[level]], names_classes)
                for home, folder in deep.items()
            }
    return None


def _without_split_in_classes(folders: Folders, roles: Roles) -> Folders | None:
    """Remove a split's name that class folders repeat, as in `Training/cat_train/`."""
    names = {
        home: _read(folder.parts[-1], roles) for home, folder in folders.items() if folder.parts
    }
    repeats = all(name.role == folders[home].given and name.rest for home, name in names.items())
    if not repeats or not _names_classes(names.values()):
        return None
    return folders | {
        home: replace(folders[home], parts=(*folders[home].parts[:-1], name.rest))
        for home, name in names.items()
    }


def _parents(folders: Folders, level: int) -> set[tuple[str, ...]]:
    return {tuple(map(label_key, folder.parts[:level])) for folder in folders.values()}


def _without_repeats(folders: Folders, level: int, roles: Roles) -> Folders:
    """Collapse a doubled split folder, as unpacking `test.zip` into `test/` gives `test/test/`.

    `train/train/` with no subfolders stays, since it can be a class of trains.
    """
    inside: dict[str, Folders] = defaultdict(dict)
    for home, folder in folders.items():
        inside[folder.parts[level]][home] = folder
    single = {}
    for name, members in inside.items():
        role = _read(name, roles).role
        [child, *others] = {folder.parts[level + 1 : level + 2] for folder in members.values()}
        repeated = role and child and not others and _read(child[0], roles).role == role
        if repeated and (role != "train" or _depth(members) > level + 2):
            for home, folder in members.items():
                single[home] = _Folder(folder.parts[: level + 1] + folder.parts[level + 2 :])
    return folders | single


def _classes_by_name(folders: Folders, level: int) -> dict[str, set[tuple[str, ...]]]:
    """For each name at `level`, the labels that its images would have without it."""
    classes: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for folder in folders.values():
        rest = tuple(map(label_key, folder.parts[:level] + folder.parts[level + 1 :]))
        classes[folder.parts[level]].update([rest] if rest else [])
    return classes


def _split_names(
    classes: Mapping[str, set[tuple[str, ...]]], level: int, roles: Roles
) -> dict[str, SplitName]:
    """Parse one level's names. A held-out folder is val if there is a test folder, else test."""
    names = {name: _read(name, roles) for name in classes}
    has_test = any(parsed.role == "test" for parsed in names.values())
    shared = _shared(classes.values())
    for name, parsed in names.items():
        if parsed.role == "held_out":
            names[name] = replace(parsed, role="val" if has_test else "test")
        elif parsed.role == "unlabelled" and any(
            len(rest) > level for rest in classes[name] & shared
        ):
            names[name] = replace(parsed, role=None)  # It has class folders after all.
    return names


def _shared(sets: Iterable[set[tuple[str, ...]]]) -> set[tuple[str, ...]]:
    """The items that are in more than one of the sets."""
    counts = Counter(item for items in sets for item in items)
    return {item for item, count in counts.items() if count > 1}


def _names_classes(splits: Iterable[SplitName]) -> bool:
    """Whether the names hold the classes too, as in `train_cat/ train_dog/ test_cat/ test_dog/`."""
    rests = Counter(
        rest for _, rest in {(parsed.role, label_key(parsed.rest)) for parsed in splits}
    )
    return "" not in rests and len(rests) > 1 and max(rests.values()) > 1


def _are_splits(
    splits: Mapping[str, SplitName], classes: Mapping[str, set[tuple[str, ...]]]
) -> bool:
    """Whether folders with a split's word in their names really are splits.

    They are if their names differ in nothing else, or if two of them hold the same class. Neither
    is true of `bullet train/` and `pregnancy test/`.
    """
    rests = {label_key(parsed.rest) for parsed in splits.values()}
    by_split: dict[str | None, set[tuple[str, ...]]] = defaultdict(set)
    for name, parsed in splits.items():
        by_split[parsed.role] |= classes[name]
    if rests == {""} or (len(rests) == 1 and len(by_split) > 1):
        return True
    # Kaggle's `test1/` has no classes to share.
    numbered = all(rest.isdecimal() for rest in rests - {""}) and any(by_split.values())
    return bool(_shared(by_split.values())) or (numbered and len(by_split) > 1)


def _take_split(folder: _Folder, level: int, name: SplitName, keep_rest: bool) -> _Folder:
    if name.role == "unlabelled":
        return _Folder(())
    rest = (name.rest,) if keep_rest else ()
    return _Folder((*folder.parts[:level], *rest, *folder.parts[level + 1 :]), name.role)


def _refuse_broken_split(folders: Folders, roles: Roles) -> None:
    """Refuse split folders that were not recognised: `test/brie` would be a class to train on."""
    seen: dict[str, tuple[str, str]] = {}
    strays: dict[str, None] = {}
    wrappers: dict[str, None] = {}
    clash = None
    for folder in (folder for folder in folders.values() if folder.parts and not folder.given):
        names = [_read(part, roles) for part in folder.parts]
        at = next((i for i, name in enumerate(names) if name.role in (*SPLITS, "held_out")), None)
        if at is None:
            strays[folder.parts[0]] = None
            continue
        wrappers |= dict.fromkeys(folder.parts[:at] if at < len(names) - 1 else [])
        if words := [label_key(name.rest) for name in names if name.rest]:
            split_folder = names[at].role or "", folder.parts[at]
            if (other := seen.setdefault(words[-1], split_folder))[0] != split_folder[0]:
                clash = clash or (other[1], split_folder[1], words[-1])
    if clash is None:
        return
    choices = [(_entry(clash[:2], ["label"] * 2), "if these are no splits")]
    if strays:
        cause, stray = f"some folders of images are in no split: {some(strays)}", list(strays)[:1]
        choices += [
            (_entry(stray, ["unlabelled"]), "leaves its images out"),
            (_entry(stray, ["train"]), "puts them in train, and val or test likewise"),
        ]
    else:
        cause = "the splits lie at different depths, or are not named alike"
        if wrappers:
            sources = _entry(list(wrappers), ["source"] * len(wrappers))
            choices.append((sources, "if those are no part of the label"))
    raise AmbiguousLayoutError(
        f"{clash[0]!r} and {clash[1]!r} look like splits, since both have {clash[2]!r}, "
        f"but {cause}.",
        f"Rearrange them, or say what they are with {PARAM} in params.yaml:",
        choices,
    )


def _refuse_shared_classes(folders: Folders, level: int, roles: Roles) -> None:
    """Refuse a level whose folders hold the same subfolders, and ask what they stand for.

    `google/cat` and `bing/cat` could be one class, two classes, or a class in two splits. A level
    is ambiguous if at least half of its folders share most of their subfolders. One shared name, as
    in `apple/healthy` and `tomato/healthy`, is usual among nested classes.
    """
    below: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    spelled: dict[str, str] = {}
    for folder in folders.values():
        if len(folder.parts) > level + 1:
            keys = tuple(map(label_key, folder.parts))
            spelled |= dict(zip(keys, folder.parts, strict=True))
            below[keys[level]].add(keys[:level] + keys[level + 1 :])
    shared = _shared(below.values())
    alike = [
        name
        for name, children in below.items()
        if len(children & shared) > max(1, len(children) / 2)
    ]
    upper = [name for name, children in below.items() if children & shared]
    lower = sorted({rest[level] for rest in shared})
    if not alike or 2 * len(alike) < len(below) or not roles.keys().isdisjoint(upper + lower):
        return
    upper, lower = ([spelled[key] for key in keys] for keys in (upper, lower))
    # Sources and splits are fewer than classes.
    ambiguous = lower if len(lower) < len(upper) else upper
    choices = [
        (_entry(ambiguous, ["source"] * len(ambiguous)), "if they are no part of the label"),
        (_entry(ambiguous[:1], ["label"]), f"if {upper[0] + '/' + lower[0]!r} is a class"),
    ]
    if not any(folder.given for folder in folders.values()):
        as_splits = ["train"] * (len(ambiguous) - 1) + ["test"]
        choices.append((_entry(ambiguous, as_splits), "if they are your own split"))
    raise AmbiguousLayoutError(
        f"The folders {some(upper)} hold the same subfolders, {some(lower)}, so the labels are "
        "ambiguous.",
        f"Say what {some(ambiguous)} are with {PARAM} in params.yaml:",
        choices,
    )


def _entry(names: Sequence[str], roles: Sequence[str]) -> str:
    """A value for the param, as YAML that can be pasted."""
    pairs = zip(names, roles, strict=True)
    listed = ", ".join(f"{json.dumps(name, ensure_ascii=False)}: {role}" for name, role in pairs)
    return f"{{{listed}}}"
