"""`rennet dupes --keep-to`: one file of each photograph in a new folder. The source is only read.

There are no hard links. One looks like a copy, but an edit to it changes the source's file too.
"""

import os
from pathlib import Path, PurePosixPath

import polars as pl

from rennet.archive.in_place import Folder
from rennet.archive.listing import printable_path
from rennet.archive.restoring import create_file
from rennet.base.errors import RennetError, some
from rennet.base.progress import note, track
from rennet.project.atomic_folders import discard, left_beside, left_inside, whole_or_absent
from rennet.project.locations import Location, Url, lies_in, locate


def checked_target(source: Location, given: str) -> Path:
    """The folder for the kept files, checked before the long search for copies."""
    if isinstance(target := locate(given), Url):
        raise RennetError(f"{target} is a URL.", "Keep the files in a folder on this machine.")
    _require_free(target, [source])
    return target


def write_kept(source: Location, folder: Folder, kept: pl.Series, target: Path, link: bool) -> None:
    """Write the files of `folder` whose paths are `kept` under `target`, by those paths.

    With `link`, those that are plain files on this machine become symbolic links.
    """
    _require_free(target, _subfolders(source, folder))
    discard(left_beside(target) + left_inside(target))
    files = folder.files.filter(pl.col("path").is_in(kept.implode()))
    exact = _exact_paths(folder, kept)
    # The deepest come first, so that a folder keeps a name that a zip also gave to a file.
    rows = sorted(files["path", "md5"].iter_rows(), key=lambda row: -row[0].count("/"))
    renamed, copied = {}, 0
    with whole_or_absent(target) as draft:
        for listed, md5 in track(rows, len(rows), "Writing the kept files"):
            path = exact.get(listed, listed)
            made, original = create_file(draft, path), source / path
            if link and isinstance(original, Path) and os.path.isfile(original):  # noqa: PTH113
                made.unlink()
                made.symlink_to(original.resolve())
            else:
                with made.open("wb") as file:
                    file.writelines(folder.sources[md5].blocks())
                copied += 1
            if made != draft / path:
                renamed[listed] = made.relative_to(draft).as_posix()
        if folder.records is not None:
            _write_records(folder.records, kept, renamed, draft)
        _require_free(target, [])  # Again, since writing can take a long time.
    if renamed:
        note(
            f"This system refuses the names of some files, which are now {some(renamed.values())}."
        )
    if link and copied:
        note(f"Copied, since they are packed or remote and can't be linked to: {copied:,} files.")


def _write_records(
    records: pl.DataFrame, kept: pl.Series, renamed: dict[str, str], draft: Path
) -> None:
    """A container's labels have no file that the user could copy, so write them as metadata."""
    rows = records.filter(pl.col("path").is_in(kept.implode()))
    rows = rows.rename({"file_name": "original_file_name"}, strict=False)
    rows = rows.select(pl.col("path").replace(renamed).alias("file_name"), pl.exclude("path"))
    create_file(draft, "metadata.jsonl").write_bytes(rows.write_ndjson().encode())


def _subfolders(source: Location, folder: Folder) -> list[Location]:
    """The source's folders on disk. Each may be a link to any place."""
    if isinstance(source, Url):
        return []
    names = {above for path in folder.files["path"] for above in PurePosixPath(path).parents}
    paths = (source / name for name in sorted(names))
    return [path for path in paths if os.path.isdir(path)]  # noqa: PTH112 - a name may be too long


def _exact_paths(folder: Folder, kept: pl.Series) -> dict[str, str]:
    """The real paths, by their listed ones, if any that is kept may not be UTF-8."""
    if not kept.str.contains("\\x", literal=True).any():
        return {}
    entries = next(iter(folder.sources.values())).archive.entries()
    return {printable_path(entry.path): entry.path for entry in entries}


def _require_free(target: Path, sources: list[Location]) -> None:
    for source in sources:
        if lies_in(target, source):
            raise RennetError(
                f"{target} lies in {source}, which is only ever read.", "Name a folder outside it."
            )
    nearest = next(path for path in (target, *target.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise RennetError(f"{nearest} is a file.", "Name a new folder.")
    if target.exists() and (others := set(target.iterdir()) - set(left_inside(target))):
        raise RennetError(
            f"{target} is not empty: it holds {some(sorted(path.name for path in others))}.",
            "Name a new folder: Rennet writes over nothing.",
        )
