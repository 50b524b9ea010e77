"""Random access to members: as a range of a plain tar, or of a scratch copy of a container."""

import io
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO, Any, cast

from rennet.archive.containers.members import Member
from rennet.archive.containers.names import is_text
from rennet.archive.entries import READ_ERRORS, problem_of
from rennet.base.errors import RennetError
from rennet.project.cache import cache_folder


def scratch_file() -> IO[bytes]:
    """A file that vanishes once it is closed. It lies in the cache, as /tmp is often in memory."""
    with _needing_room():
        cache_folder().mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryFile(dir=cache_folder())


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RennetError(
            f"A container can't be unpacked into {cache_folder()}: {problem_of(error)}.",
            "Make room on its disk, or point RENNET_CACHE at a folder that can be written.",
        ) from None


class Spool:
    """Unpacks a container into one scratch file, the first time that a member of it is opened.

    Text is unpacked apart from the rest, so that reading the records takes no room for images.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._offsets: dict[tuple[str, bool], dict[int, int]] = {}

    def open(
        self,
        container: str,
        members: Callable[[], Iterable[Member]],
        number: int,
        size: int,
        text: bool,
    ) -> IO[bytes]:
        with self._lock:
            file = self._file = self._file or scratch_file()
            if (container, text) not in self._offsets:
                self._offsets[container, text] = dict(_append(file, members(), text))
        if (offset := self._offsets[container, text].get(number)) is None:
            raise OSError("it can no longer be read from its container")
        return open_range(file, offset, size, shared=self._lock)

    def close(self) -> None:
        if self._file:
            self._file.close()


def _append(file: IO[bytes], members: Iterable[Member], text: bool) -> Iterator[tuple[int, int]]:
    """Copy each readable member to the end of `file`, and yield its number and its offset."""
    for number, member in enumerate(members):
        if is_text(member.name) != text:
            continue
        with _needing_room():
            offset = file.seek(0, os.SEEK_END)
        try:
            for block in member.blocks:
                with _needing_room():
                    file.write(block)
                    file.flush()
        except READ_ERRORS:
            continue
        if not member.problem:
            yield number, offset


def open_range(
    file: IO[bytes], start: int, size: int, shared: AbstractContextManager[Any] | None = None
) -> IO[bytes]:
    """A part of `file` as a file. Closing it closes `file`, unless that is `shared` by a lock."""
    return cast(IO[bytes], _Range(file, start, size, shared))


class _Range(io.BufferedIOBase):
    def __init__(
        self, file: IO[bytes], start: int, size: int, lock: AbstractContextManager[Any] | None
    ) -> None:
        self._file, self._start, self._size, self._lock = file, start, size, lock
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        left = max(0, self._size - self._position)
        with self._lock or nullcontext():
            self._file.seek(self._start + self._position)
            data = self._file.read(left if size is None or size < 0 else min(size, left))
        self._position += len(data)
        return data

    def close(self) -> None:
        if self._lock is None:
            self._file.close()
        super().close()
