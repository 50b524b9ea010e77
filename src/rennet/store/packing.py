"""Archive to snapshot, and snapshot back to files."""

import errno
import hashlib
import os
import re
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import polars as pl

from rennet.base.arrays import Ints
from rennet.base.errors import RennetError, some
from rennet.base.progress import note, track
from rennet.base.workers import thread_map
from rennet.core.shards import assign_shards
from rennet.project.atomic_folders import discard, left_beside, left_inside, whole_or_absent
from rennet.project.checked_files import LocalFile
from rennet.project.formats import write_parquet
from rennet.store.archive import READ_ERRORS, Archive, problem_of
from rennet.store.listing import exact_path, printable_path
from rennet.store.snapshot import INDEX_NAME, Snapshot

PLACES = pl.Schema({"path": pl.String, "shard": pl.String, "offset": pl.Int64})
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


def pack(archive: Archive, listing: pl.DataFrame, folder: Path, shard_bytes: int) -> None:
    """Write the listed files into `folder`. The same listing always gives the same bytes."""
    held = listing.drop_nulls("md5")
    folder.mkdir(parents=True, exist_ok=True)

    def write_shard(named: tuple[str, Ints]) -> list[tuple[str, str, int]]:
        shard, files = f"shard-{named[0]}.tar", held[named[1]]
        with (folder / shard).open("wb") as tar:
            placed = [
                (path, shard, _append(tar, archive, exact_path(path, exact), size, md5))
                for path, exact, size, md5 in files["path", "path_bytes", "size", "md5"].iter_rows()
            ]
            tar.write(bytes(2 * tarfile.BLOCKSIZE))
        return placed

    shards = assign_shards(held["path"].to_list(), held["size"].to_numpy(), shard_bytes)
    written = track(thread_map(write_shard, shards.items()), len(shards), "Writing shards")
    placed = [place for own in written for place in own]
    places = pl.DataFrame(placed, schema=PLACES, orient="row")
    index = listing.join(places, on="path", how="left", maintain_order="left")
    write_parquet(folder / INDEX_NAME, index)


def _append(tar: IO[bytes], archive: Archive, path: str, size: int, md5: str) -> int:
    """Add one member, with no time or owner, and return the offset of its bytes."""
    header = tarfile.TarInfo(path)
    header.size = size
    tar.write(header.tobuf(tarfile.PAX_FORMAT, "utf-8"))
    offset = tar.tell()
    digest = hashlib.md5(usedforsecurity=False)
    for block in _blocks(archive, path):
        digest.update(block)
        tar.write(block)
    if digest.hexdigest() != md5 or tar.tell() - offset != size:
        raise _changed(path, "has changed")
    tar.write(bytes(-size % tarfile.BLOCKSIZE))
    return offset


def _blocks(archive: Archive, path: str) -> Iterator[bytes]:
    try:
        with archive.open(path) as file:
            while block := file.read(1 << 20):
                yield block
    except (KeyError, FileNotFoundError):
        raise _changed(path, "has gone") from None
    except READ_ERRORS as error:
        raise _changed(path, f"has become unreadable ({problem_of(error)})") from None


def _changed(path: str, how: str) -> RennetError:
    return RennetError(
        f"{path!r} {how} since the archive was listed.",
        "Let whatever is writing to the archive finish, then run `dvc repro` again.",
    )


def unpack(snapshot: Snapshot, target: Path) -> int:
    """Write every file of the snapshot under `target`, and return how many there are.

    A file whose name this system refuses gets one like it, and a note says so.
    """
    done = _restored_before(snapshot, target)
    # Beside finished folders a killed restore's draft stays until the end, as it vouches for them.
    discard(left_beside(target) + ([] if done else left_inside(target)))
    # The deepest come first, so that a folder keeps a name that a zip also gave to a file.
    depth = pl.col("path").str.count_matches("/")
    held = snapshot.index.drop_nulls("md5").sort(depth, descending=True, maintain_order=True)
    wanted = held.filter(~TOP_NAME.is_in(done))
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
            made = _create(draft, exact)
            with made.open("wb") as file:
                file.writelines(stored.blocks())
            if made != draft / exact:
                renamed.append(made.relative_to(draft).as_posix())
    discard(left_inside(target) if done else [])
    if renamed:
        note(f"This system refuses the names of some files, which are now {some(renamed)}.")
    if left_out := snapshot.index.drop_nulls("problem")["path"].to_list():
        note(f"Never read, and so not in the snapshot: {some(left_out)}. The ledger says why.")
    return len(held)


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
    held = snapshot.index.drop_nulls("md5").filter(pl.lit(printable_path(top.name)) == TOP_NAME)
    files = [path for path in (top, *top.rglob("*")) if path.is_file()]
    if held.is_empty() or len(files) != len(held):
        return False
    paths = (printable_path(file.relative_to(top.parent).as_posix()) for file in files)
    md5s = (LocalFile.at(file).md5 for file in files)
    return set(zip(paths, md5s, strict=True)) == set(held["path", "md5"].iter_rows())


def _create(root: Path, path: str) -> Path:
    """A new empty file. Only the parts of `path` that the system refuses are changed."""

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
    """One that every system takes: a digest of the name, and its end."""
    digest = hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
    return digest + "-" + re.sub(r"[^\w.-]|\.$", "_", name[-50:])
