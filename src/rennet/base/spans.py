"""Telling a helper process where a file's bytes lie, so that they need not pass through a pipe."""

import hashlib
import os


def stamp_of(status: os.stat_result) -> str:
    """A text that changes with a file's bytes. ctime catches a replacement that keeps the mtime."""
    return f"{status.st_mtime_ns}/{status.st_ctime_ns}"


def pack_span(path: str, offset: int, size: int, md5: str, stamp: str = "") -> bytes:
    """Describe `size` bytes at `offset` in the file at the absolute `path`.

    `stamp` is for a whole file: the one that it had when `md5` was taken.
    """
    return os.fsencode(f"{offset} {size} {md5} {stamp} {path}")


def read_span(span: bytes) -> bytes | None:
    """The bytes of a span from `pack_span`. None if they can't be read, or have changed.

    If the file still has its stamp once it has been read, its MD5 is not taken again.
    """
    offset, size, md5, stamp, path = span.split(b" ", 4)
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - a Path would double the time
            file.seek(int(offset))
            data = file.read(int(size))
            stamped = len(data) == int(size) and stamp.decode() == stamp_of(os.fstat(file.fileno()))
    except OSError:
        return None
    whole = stamped or hashlib.md5(data, usedforsecurity=False).hexdigest() == md5.decode()
    return data if whole else None
