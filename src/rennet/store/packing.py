"""Archive to snapshot, and snapshot back to files."""

import hashlib
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

import polars as pl

from rennet.base.arrays import Ints
from rennet.base.errors import RennetError
from rennet.base.progress import track
from rennet.base.workers import thread_map
from rennet.core.shards import assign_shards
from rennet.store.archive import READ_ERRORS, Archive, problem_of
from rennet.store.formats import write_parquet
from rennet.store.listing import exact_path
from rennet.store.snapshot import INDEX_NAME, Snapshot

PLACES = pl.Schema({"path": pl.String, "shard": pl.String, "offset": pl.Int64})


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
    except (KeyError, *READ_ERRORS) as error:
        raise _changed(path, f"has become unreadable ({problem_of(error)})") from None


def _changed(path: str, how: str) -> RennetError:
    return RennetError(
        f"{path!r} {how} since the archive was listed.",
        "Let whatever is writing to the archive finish, then run `dvc repro` again.",
    )


def unpack(snapshot: Snapshot, target: Path) -> int:
    """Write every file of the snapshot under `target`, and return how many there are."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise RennetError(
            f"{target} already exists and is not an empty folder.",
            "Name a new folder: Rennet writes over nothing.",
        )
    held = snapshot.index.drop_nulls("md5")
    files = zip(held["path"], held["path_bytes"], snapshot.by_content(held["md5"]), strict=True)
    # An existing folder is filled in place: it may be a mount point, or the shell's own folder.
    with nullcontext(target.resolve()) if target.exists() else whole_or_absent(target) as draft:
        for path, path_bytes, stored in track(files, len(held), "Restoring files"):
            destination = draft / exact_path(path, path_bytes)
            if ".." in destination.parts or not destination.is_relative_to(draft):
                raise RennetError(
                    f"The snapshot names {path!r}, which lies outside {target}.",
                    "Its index was not written by Rennet. Make it again with `dvc repro`.",
                )
            destination.parent.mkdir(parents=True, exist_ok=True)
            with destination.open("xb") as file:
                file.writelines(stored.blocks())
    return len(held)


@contextmanager
def whole_or_absent(target: Path) -> Iterator[Path]:
    """Yield a folder to fill, which becomes `target` only once it is complete."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".rennet-", dir=target.parent) as scratch:
        draft = Path(scratch) / "draft"
        draft.mkdir()
        yield draft
        draft.replace(target)
