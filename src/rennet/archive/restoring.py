"""`rennet restore`: writing a snapshot back as files."""

import errno
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

import polars as pl

from rennet.archive.listing import exact_path, printable_path
from rennet.archive.snapshot import Snapshot
from rennet.base.errors import RennetError, some
from rennet.base.progress import note, track
from rennet.project.atomic_folders import discard, left_beside, left_inside, whole_or_absent
from rennet.project.checked_files import LocalFile

TOP_NAME = pl.col("path").str.split("/").list.first()
# How a system refuses a name: too long, not allowed, or taken by a file or a folder.
BAD_NAME = (
    errno.ENAMETOOLONG,
    errno.EILSEQ,
    errno.EINVAL,
    errno.EEXIST,
    errno.ENOTDIR,
    errno.EISDIR,
)


def unpack(snapshot: Snapshot, target: Path) -> int:
    """Write every file of the snapshot under `target`, and return how many there are.

    If the file system refuses a file's name, it gets a similar one, and a note says so.
    """
    done = _restored_before(snapshot, target)
    # If a killed restore finished some folders, its draft stays until this one succeeds. The draft
    # is the only evidence that those folders are Rennet's, and not the user's.
    discard(left_beside(target) + ([] if done else left_inside(target)))
    # The deepest come first, so that a folder keeps a name that a zip also gave to a file.
    depth = pl.col("path").str.count_matches("/")
    stored_files = snapshot.index.drop_nulls("md5").sort(
        depth, descending=True, maintain_order=True
    )
    wanted = stored_files.filter(~TOP_NAME.is_in(done))
    files = zip(
        wanted["path"], wanted["path_bytes"], snapshot.by_content(wanted["md5"]), strict=True
    )
    renamed = []
    with whole_or_absent(target, beside_others=bool(done)) as draft:
        for path, path_bytes, stored in track(files, len(wanted), "Restoring files"):
            exact = exact_path(path, path_bytes)
            if ".." in Path(exact).parts or not (draft / exact).is_relative_to(draft):
                raise RennetError(
                    f"The snapshot names {path!r}, which lies outside {target}.",
                    "Its index was not written by Rennet. Make it again with `dvc repro`.",
                )
            made = create_file(draft, exact)
            with made.open("wb") as file:
                file.writelines(stored.blocks())
            if made != draft / exact:
                renamed.append(made.relative_to(draft).as_posix())
    discard(left_inside(target) if done else [])
    if renamed:
        note(f"This system refuses the names of some files, which are now {some(renamed)}.")
    if left_out := snapshot.index.drop_nulls("problem")["path"].to_list():
        note(f"Never read, and so not in the snapshot: {some(left_out)}. The ledger says why.")
    return len(stored_files)


def _restored_before(snapshot: Snapshot, target: Path) -> list[str]:
    """The names in `target` that a killed restore had finished. Anything else there is refused."""
    scratches = left_inside(target)
    inside = sorted(set(target.iterdir()) - set(scratches)) if target.is_dir() else []
    others = [path.name for path in inside if not (scratches and _is_restored(snapshot, path))]
    if others or (target.exists() and not target.is_dir()):
        holds = f": it holds {some(others)}" if others else ""
        raise RennetError(
            f"{target} already exists and is not an empty folder{holds}.",
            "Name a new folder: Rennet writes over nothing.",
        )
    return [printable_path(path.name) for path in inside]


def _is_restored(snapshot: Snapshot, top: Path) -> bool:
    """Whether this file or folder holds exactly what the snapshot has under its name."""
    stored_files = snapshot.index.drop_nulls("md5").filter(
        pl.lit(printable_path(top.name)) == TOP_NAME
    )
    files = [path for path in (top, *top.rglob("*")) if path.is_file()]
    if stored_files.is_empty() or len(files) != len(stored_files):
        return False
    paths = (printable_path(file.relative_to(top.parent).as_posix()) for file in files)
    md5s = (LocalFile.at(file).md5 for file in files)
    return set(zip(paths, md5s, strict=True)) == set(stored_files["path", "md5"].iter_rows())


def create_file(root: Path, path: str) -> Path:
    """Create an empty file at `path`, renaming any part of it that the file system refuses."""

    def new_file(file: Path) -> None:
        file.touch(exist_ok=False)

    *above, name = path.split("/")
    folder: Path | None = root
    for part in above:
        folder = folder and _make(folder, part, lambda new: new.mkdir(exist_ok=True))
    if made := folder and _make(folder, name, new_file):
        return made
    new_file(made := root / _plain_name(path))  # The path is too long as a whole.
    return made


def _make(folder: Path, name: str, make: Callable[[Path], None]) -> Path | None:
    for attempt in (name, _plain_name(name)):
        try:
            make(folder / attempt)
        except OSError as error:
            if error.errno not in BAD_NAME:
                raise
        else:
            return folder / attempt
    return None


def _plain_name(name: str) -> str:
    """A name that every file system accepts: a digest of `name`, then its last characters."""
    digest = hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
    return digest + "-" + re.sub(r"[^\w.-]|\.$", "_", name[-50:])
