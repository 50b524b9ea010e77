"""Writing a file so that a crash or a full disk leaves its old bytes, or all of the new ones."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe or a device. /dev/stdout counts even if it points to a file."""
    return path.exists() and (path.parent in (Path("/dev"), Path("/dev/fd")) or path.is_fifo())


def replace_file(path: Path, data: bytes, scratch: Path | None = None) -> None:
    with replacing(path, scratch) as file:
        file.write(data)


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[BinaryIO]:
    """Open a temporary file in `scratch`, or beside `path`, and on success rename it to `path`.

    A pipe or a device is written directly.
    """
    if is_stream(path):
        with path.open("ab") as file:
            yield file
        return
    path = path.resolve()
    draft = (scratch or path.parent) / f".draft-{os.getpid()}"
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
