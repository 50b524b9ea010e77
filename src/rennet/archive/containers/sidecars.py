"""Finding and parsing each image's record: files beside it, or its row of a Parquet file."""

import json
import posixpath
from collections.abc import Callable, Collection, Iterator, Sequence

from rennet.archive.containers.names import ROWS_FILES, SIDECARS

Record = dict[str, object]
Reader = Callable[[str], bytes]


def find_sidecars(images: Sequence[str], small_files: Collection[str]) -> dict[str, list[str]]:
    """The sidecars of each image that has any: `a.json` or `a.jpg.json` for `a.jpg`.

    WebDataset ends a key at the first dot, so `a.left.jpg` takes `a.json` too. But if there is an
    `a.jpg`, the record is that image's alone, and `a.mask.png` has none.
    """
    stems = {image: posixpath.splitext(image)[0] for image in images}
    owned = set(stems.values())
    found = {}
    for image, stem in stems.items():
        folder, slash, name = image.rpartition("/")
        key = folder + slash + name.partition(".")[0]
        for start in (stem, image) if key in owned else (stem, image, key):
            if beside := [path for kind in SIDECARS if (path := f"{start}.{kind}") in small_files]:
                found[image] = beside
                break
    return found


def read_sidecars(paths: Sequence[str], read: Reader) -> Record:
    """A `.json`'s fields, a `.cls` as `cls` and a `.txt` as `caption`. A damaged one is skipped."""
    record: Record = {}
    for path in paths:
        if path.endswith(".json"):
            record |= _parse(read(path))
        else:
            text = read(path).decode("utf-8-sig", errors="replace")
            record.setdefault("cls" if path.endswith(".cls") else "caption", text)
    return record


def read_rows(paths: Sequence[str], read: Reader) -> Iterator[tuple[str, Record]]:
    """Each image of a Parquet file, with the other columns of its row."""
    for path in filter(ROWS_FILES.search, paths):
        folder = posixpath.dirname(path)
        for row in map(_parse, read(path).splitlines()):
            if isinstance(name := row.get("file"), str) and isinstance(row.get("record"), dict):
                yield posixpath.join(folder, name), row["record"]  # type: ignore[misc]


def _parse(data: bytes) -> Record:
    try:
        parsed = json.loads(data)
        if b"\\ud" in data.lower() or b"\xed" in data:  # JSON can spell half a character.
            parsed = json.loads(json.dumps(parsed, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}
