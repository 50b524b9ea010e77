"""Reading a tar, compressed or not, once from start to end."""

import tarfile
from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any, cast

from rennet.archive.containers.compression import decompressed, decompressor_for
from rennet.archive.containers.members import BLOCK, Allowance, Member
from rennet.archive.entries import READ_ERRORS, problem_of

CUT_OFF = "it is cut off"
# A larger member is passed on in blocks, and is never in memory whole.
MOST_HELD = 4 * BLOCK
# A tar ends in zeros, up to the size of a tape's record. More is a download that was not filled in.
MOST_PADDING = BLOCK


def read_tar(file: IO[bytes], allowance: Allowance) -> Iterator[Member]:
    """Yield each member, and a `damage` for each part that is lost.

    After a damaged header it goes on at the next good one. A compressed stream can't be taken up
    again after damage.
    """
    start = file.read(tarfile.BLOCKSIZE)
    make = decompressor_for(start)
    blocks = decompressed(start, file, make) if make else _blocks(start, file)
    stream = _Forward(blocks, allowance)
    with closing(cast(Any, blocks)):
        try:
            yield from _members(stream, in_place=make is None)
        except (*READ_ERRORS, tarfile.TarError) as error:
            yield Member(
                f"from byte {stream.tell():,}",
                "failure" if isinstance(error, OSError) else "damage",
                problem=f"the rest of the tar is lost: {problem_of(error)}",
            )


def _members(stream: "_Forward", in_place: bool) -> Iterator[Member]:
    # Opened for writing, it reads nothing by itself. It only holds what parsing a header needs.
    tar = tarfile.TarFile(fileobj=cast(Any, stream), mode="w", encoding="utf-8")
    tar.errors = "surrogateescape"
    zeros, skipping, any_read = 0, False, False
    while True:
        at = stream.tell()
        try:
            info = tarfile.TarInfo.fromtarfile(tar)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            if (zeros := zeros + tarfile.BLOCKSIZE) == MOST_PADDING + tarfile.BLOCKSIZE:
                yield _lost(at - MOST_PADDING, "a part of the tar holds only zeros")
            continue
        except (tarfile.EmptyHeaderError, tarfile.TruncatedHeaderError):  # type: ignore[attr-defined]
            if not any_read:
                raise ValueError("no member was found in it") from None
            if not zeros:
                raise EOFError(CUT_OFF) from None
            return
        except (tarfile.HeaderError, IndexError):
            if not skipping:
                yield _lost(at, "a header of the tar is damaged, so its file is lost")
            skipping = True
            continue
        zeros, skipping, any_read = 0, False, True
        yield _member(info, stream, in_place)
        stream.skip_to(tar.offset)


def _lost(at: int, problem: str) -> Member:
    return Member(f"at byte {at:,}", "damage", problem=problem)


def _member(info: tarfile.TarInfo, stream: "_Forward", in_place: bool) -> Member:
    name = info.name.partition("\0")[0]
    if info.isdir():
        return Member(name, "folder")
    if info.issym() or info.islnk():
        return Member(name, "symlink" if info.issym() else "hardlink", target=info.linkname)
    if info.issparse():
        return Member(name, problem="a sparse file, which Rennet does not read")
    if not info.isreg() or info.size < 0:
        return Member(name, problem="not a regular file")
    blocks, offset = stream.blocks(info.size), info.offset_data if in_place else None
    try:
        held = list(blocks) if info.size <= MOST_HELD else blocks
    except READ_ERRORS as error:
        return Member(name, size=info.size, problem=problem_of(error))
    return Member(name, size=info.size, blocks=held, offset=offset)


def _blocks(start: bytes, file: IO[bytes]) -> Iterator[bytes]:
    yield start
    while block := file.read(BLOCK):
        yield block


class _Forward:
    """Blocks as a file that is only read forwards. Once a read has failed, every later one does."""

    def __init__(self, blocks: Iterator[bytes], allowance: Allowance) -> None:
        self._blocks, self._allowance = blocks, allowance
        self._block, self._used, self._position = b"", 0, 0
        self._error: Exception | None = None

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        """Only headers are read so, and tarfile would take whatever size they claim."""
        if not 0 <= size <= MOST_HELD:
            raise ValueError("a header is too long")
        data = self._take(size)
        while len(data) < size and (more := self._take(size - len(data))):
            data += more
        return data

    def blocks(self, size: int) -> Iterator[bytes]:
        while size > 0:
            if not (block := self._take(size)):
                raise EOFError(CUT_OFF)
            size -= len(block)
            yield block

    def skip_to(self, position: int) -> None:
        for _ in self.blocks(position - self._position):
            pass

    def _take(self, most: int) -> bytes:
        if self._used == len(self._block):
            if self._error:
                raise self._error
            self._allowance.require(self._position)
            try:
                self._block, self._used = next(self._blocks, b""), 0
            except READ_ERRORS as error:
                self._error = error
                raise
        data = self._block[self._used : self._used + most]
        self._used += len(data)
        self._position += len(data)
        return data
