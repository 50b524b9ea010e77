"""Reading a file whose MD5 is known, and checking its bytes against it.

Results are cached by MD5, so a file that changed or was damaged must never be read as if it had
not. `CheckedFile` is the one reader. Its subclasses say only where the bytes lie: on disk here, in
the user's archive, in the snapshot, or in a cluster's storage.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from rennet.base.errors import RennetError
from rennet.base.spans import pack_span

BLOCK = 1 << 20


def read_blocks(file: IO[bytes], expected: int = BLOCK) -> Iterator[bytes]:
    """The rest of an open file, in blocks. A small one is read sooner if its size is `expected`."""
    size = min(BLOCK, expected + 4096)
    while block := file.read(size):
        yield block


class Md5Stream:
    """Passes blocks of bytes through, and hashes them on the way."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = iter(blocks)
        self._digest = hashlib.md5(usedforsecurity=False)

    def __iter__(self) -> Iterator[bytes]:
        for block in self._blocks:
            self._digest.update(block)
            yield block

    def hexdigest(self) -> str:
        """The MD5 of all the blocks. Any that were not yet iterated over are read now."""
        for _ in self:
            pass
        return self._digest.hexdigest()


class CheckedFile(ABC):
    """A file with a known `md5`. A read raises a `RennetError` if the bytes don't match it."""

    __slots__ = ()
    md5: str

    def read_bytes(self) -> bytes:
        return b"".join(self.blocks())

    def blocks(self) -> Iterator[bytes]:
        """The bytes in pieces. A mismatch is raised only after the last piece."""
        stream = Md5Stream(self._unchecked_blocks())
        yield from stream
        if stream.hexdigest() != self.md5:
            raise self._mismatch()

    def span(self) -> bytes | None:
        """Where a helper process on this machine can read the bytes itself, if it can."""
        return None

    @abstractmethod
    def _unchecked_blocks(self) -> Iterator[bytes]:
        """Read the bytes from where they lie."""

    def _mismatch(self) -> RennetError:
        """The error for bytes that don't match the MD5."""
        return changed(self, "its bytes are not those that were listed")


@dataclass(frozen=True, slots=True)
class LocalFile(CheckedFile):
    """A file on this machine's disk."""

    path: Path
    size: int
    md5: str

    @staticmethod
    def at(path: Path) -> "LocalFile":
        """Hash the file as it is now."""
        with path.open("rb") as file:
            md5 = Md5Stream(read_blocks(file)).hexdigest()
            return LocalFile(path, file.tell(), md5)

    def span(self) -> bytes:
        return pack_span(str(self.path.absolute()), 0, self.size, self.md5)

    def _unchecked_blocks(self) -> Iterator[bytes]:
        yield self.path.read_bytes()

    def __str__(self) -> str:
        return str(self.path)


def changed(file: object, how: str) -> RennetError:
    return RennetError(
        f"{file} changed during the run: {how}.",
        "Run again once nothing is writing there. The work done so far is kept.",
    )
