"""Finding the images that the user's filter labels name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rennet.base.errors import RennetError, some
from rennet.core.labels import label_key


@dataclass(frozen=True)
class FilterLabel:
    """Whether to keep an image, which is named by its `md5` or else by its `path`."""

    path: str
    md5: str
    keep: bool
    where: str


def verdicts_by_content(labels: Sequence[FilterLabel], files: pl.DataFrame) -> dict[str, bool]:
    """Map MD5 to verdict. `files` has the `path` and `md5` of every file in the archive.

    A path may leave out leading folders, or have more of them, while it names one image.
    """
    if not labels:
        return {}
    by_name = defaultdict(list)
    for path, md5 in files.select("path", "md5").iter_rows():
        by_name[label_key(path.rpartition("/")[2])].append((path, md5))

    first: dict[str, FilterLabel] = {}
    for label in labels:
        md5 = label.md5 or _find(label, by_name)
        if md5 and first.setdefault(md5, label).keep != label.keep:
            raise RennetError(
                f"{first[md5].where} and {label.where} disagree about one image.",
                "The two rows name identical files. Make them agree, or delete one.",
            )
    return {md5: label.keep for md5, label in first.items()}


def _parts(path: str) -> list[str]:
    return [label_key(part) for part in path.replace("\\", "/").split("/") if part != "."]


def _find(label: FilterLabel, by_name: dict[str, list[tuple[str, str | None]]]) -> str | None:
    typed = _parts(label.path) or [""]
    near = [
        (path, md5)
        for path, md5 in by_name.get(typed[-1], [])
        if all(a == b for a, b in zip(typed[::-1], _parts(path)[::-1], strict=False))
    ]
    found = (
        [file for file in near if file[0] == label.path]
        or [file for file in near if _parts(file[0]) == typed]
        or near
    )
    if not found:
        raise RennetError(
            f"{label.where}: the archive has no file {label.path!r}.",
            "Give the path below the archive's root, such as brie/001.jpg, or delete the row.",
        )
    if len({md5 for _, md5 in found}) > 1:
        raise RennetError(
            f"{label.where}: {label.path!r} could mean any of {some(path for path, _ in found)}.",
            "Give the whole path below the archive's root.",
        )
    return found[0][1]
