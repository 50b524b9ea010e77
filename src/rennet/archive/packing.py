"""Writing the snapshot: the archive's files, byte for byte, in tar shards with an index."""

import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import polars as pl

from rennet.archive.entries import READ_ERRORS, problem_of
from rennet.archive.listing import exact_path
from rennet.archive.opening import Archive
from rennet.archive.shards import assign_shards
from rennet.archive.snapshot import INDEX_NAME
from rennet.base.arrays import Ints
from rennet.base.errors import RennetError
from rennet.base.progress import track
from rennet.base.workers import thread_map
from rennet.project.checked_files import Md5Stream, read_blocks
from rennet.project.formats import write_parquet

PLACES = pl.Schema({"path": pl.String, "shard": pl.String, "offset": pl.Int64})
# The header of an empty file with no name. The size is at byte 124, and the checksum at 148.
BLANK = tarfile.TarInfo("").tobuf(tarfile.PAX_FORMAT)
BLANK_CHECKSUM = int(BLANK[148:154], 8)


def pack(archive: Archive, listing: pl.DataFrame, folder: Path, shard_bytes: int) -> None:
    """Write the listed files into `folder`. The same listing always gives the same bytes."""
    readable = listing.drop_nulls("md5")
    folder.mkdir(parents=True, exist_ok=True)

    # Most containers are cheap to read only in their own order. So the shards are written with a
    # gap for each of their members, and one pass over each container fills them.
    contained = archive.containers.paths() if archive.containers else set()
    gaps: dict[str, tuple[Path, int, int, str]] = {}

    def fill_gap(path: str, blocks: Iterable[bytes]) -> None:
        if gap := gaps.pop(path, None):
            shard, offset, size, md5 = gap
            with shard.open("r+b") as tar:
                tar.seek(offset)
                _copy(tar, path, _guarded(path, blocks), size, md5)

    def write_shard(named: tuple[str, Ints]) -> list[tuple[str, str, int]]:
        shard, files = f"shard-{named[0]}.tar", readable[named[1]]
        with (folder / shard).open("wb") as tar:
            placed = []
            for path, raw, size, md5 in files["path", "path_bytes", "size", "md5"].iter_rows():
                offset = _start_member(tar, exact := exact_path(path, raw), size)
                if exact in contained:
                    gaps[exact] = folder / shard, offset, size, md5
                    tar.seek(offset + size)
                else:
                    _copy(tar, exact, _blocks(archive, exact, size), size, md5)
                tar.write(bytes(-size % tarfile.BLOCKSIZE))
                placed.append((path, shard, offset))
            tar.write(bytes(2 * tarfile.BLOCKSIZE))
        return placed

    shards = assign_shards(readable["path"].to_list(), readable["size"].to_numpy(), shard_bytes)
    written = track(thread_map(write_shard, shards.items()), len(shards), "Writing shards")
    placed = [place for in_shard in written for place in in_shard]
    if archive.containers:
        archive.containers.read_all(fill_gap)
    if gaps:
        raise _changed(min(gaps), "has become unreadable")
    places = pl.DataFrame(placed, schema=PLACES, orient="row")
    index = listing.join(places, on="path", how="left", maintain_order="left")
    write_parquet(folder / INDEX_NAME, index)


def _start_member(tar: IO[bytes], path: str, size: int) -> int:
    """Write a member's header, with no time or owner, and return the offset of its bytes."""
    tar.write(tar_header(path, size))
    return tar.tell()


def tar_header(path: str, size: int) -> bytes:
    """The header that `tarfile` gives. A plain one is filled in here, ten times sooner."""
    if not (path.isascii() and len(path) <= tarfile.LENGTH_NAME and size < 8**11):
        member = tarfile.TarInfo(path)
        member.size = size
        return member.tobuf(tarfile.PAX_FORMAT, "utf-8")
    name, octal = path.encode(), b"%011o" % size
    checksum = b"%06o" % (BLANK_CHECKSUM + sum(name) + sum(octal) - sum(BLANK[124:135]))
    parts = name, BLANK[len(name) : 124], octal, BLANK[135:148], checksum, BLANK[154:]
    return b"".join(parts)


def _copy(tar: IO[bytes], path: str, blocks: Iterable[bytes], size: int, md5: str) -> None:
    offset = tar.tell()
    tar.writelines(stream := Md5Stream(blocks))
    if stream.hexdigest() != md5 or tar.tell() - offset != size:
        raise _changed(path, "has changed")


def _blocks(archive: Archive, path: str, size: int) -> Iterator[bytes]:
    def read() -> Iterator[bytes]:
        with archive.open(path) as file:
            yield from read_blocks(file, size)

    return _guarded(path, read())


def _guarded(path: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same blocks, with an error in reading them turned into a message."""
    try:
        yield from blocks
    except (KeyError, FileNotFoundError):
        raise _changed(path, "has gone") from None
    except READ_ERRORS as error:
        raise _changed(path, f"has become unreadable ({problem_of(error)})") from None


def _changed(path: str, how: str) -> RennetError:
    return RennetError(
        f"{path!r} {how} since the archive was listed.",
        "Let whatever is writing to the archive finish, then run `dvc repro` again.",
    )
