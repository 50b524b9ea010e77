"""Reading one entry of a zip, never unpacking more than its listed size."""

import bz2
import copy
import io
import lzma
import struct
import threading
import zipfile
import zlib
from contextlib import ExitStack
from typing import IO, Any

import inflate64

# From the zip specification: an entry's flag, and the method that Windows uses above 2 GB.
ENCRYPTED, DEFLATE64 = 0x1, 9
# zipfile lacks Deflate64, and unpacks a block of bzip2 or LZMA whole, though it may hold gigabytes.
OWN_METHODS = (DEFLATE64, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
ZIPFILES_METHODS = (
    zipfile.ZIP_STORED,
    zipfile.ZIP_DEFLATED,
    getattr(zipfile, "ZIP_ZSTANDARD", None),  # From Python 3.14.
)


def why_unreadable(info: zipfile.ZipInfo) -> str | None:
    """Why an entry can't be read, judging by the zip's directory alone. None if it can be."""
    if info.flag_bits & ENCRYPTED:
        return "it needs a password"
    if info.compress_type not in (*ZIPFILES_METHODS, *OWN_METHODS):
        return f"Rennet can't unpack compression method {info.compress_type}"
    return None


class Member(io.BufferedIOBase):
    """An open zip entry. It reads up to the listed size, and checks the length and the CRC."""

    def __init__(self, zipped: zipfile.ZipFile, info: zipfile.ZipInfo) -> None:
        self._closing = ExitStack()
        self._left, self._crc, self._listed_crc = info.file_size, 0, info.CRC
        # Some releases of Python 3.12 seek from where another thread may have left the file.
        with zipped._lock:  # type: ignore[attr-defined]
            opened = self._closing.enter_context(zipped.open(_as_zipfile_should_read(info)))
        self._file = _unpacked(opened, info)

    def read(self, size: int | None = -1) -> bytes:
        wanted = self._left if size is None or size < 0 else min(size, self._left)
        data = self._file.read(wanted)
        if len(data) < wanted:
            raise EOFError("it is shorter than the zip says")
        self._left -= len(data)
        self._crc = zlib.crc32(data, self._crc)
        if not self._left and self._crc != self._listed_crc:
            raise zipfile.BadZipFile("its checksum is not what the zip says")
        return data

    def close(self) -> None:
        self._closing.close()


def _as_zipfile_should_read(info: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """A copy of `info` with which zipfile skips its CRC check, and leaves `OWN_METHODS` packed."""
    info = copy.copy(info)
    del info.CRC
    if info.compress_type in OWN_METHODS:
        info.compress_type, info.file_size = zipfile.ZIP_STORED, info.compress_size
    return info


def _unpacked(file: IO[bytes], info: zipfile.ZipInfo) -> IO[bytes] | io.BufferedIOBase:
    if info.compress_type == DEFLATE64:
        return io.BufferedReader(_Deflate64(file))
    if info.compress_type == zipfile.ZIP_BZIP2:
        return bz2.BZ2File(file)
    if info.compress_type == zipfile.ZIP_LZMA:
        filters = [_lzma_filter(file.read(9), info.file_size)]
        return lzma.LZMAFile(file, format=lzma.FORMAT_RAW, filters=filters)
    return file


def _lzma_filter(header: bytes, size: int) -> dict[str, int]:
    """The decoder's settings. A dictionary larger than the file would only take memory."""
    if len(header) < 9:
        raise EOFError("its LZMA header is cut off")
    bits, dictionary = struct.unpack("<4xBI", header)
    widths = {"lc": bits % 9, "lp": bits // 9 % 5, "pb": bits // 45}
    return {"id": lzma.FILTER_LZMA1, "dict_size": min(dictionary, max(size, 4096)), **widths}


class _Input(threading.local):
    """One reused input buffer per thread, since inflate64 never frees a buffer that it is given.

    A kilobyte unpacks to 30 MB at most.
    """

    def __init__(self) -> None:
        self.buffer = bytearray(1024)


INPUT = _Input()


class _Deflate64(io.RawIOBase):
    def __init__(self, packed: IO[bytes]) -> None:
        self._packed = packed
        self._inflater = inflate64.Inflater()
        self._unread = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        while not (count := self._unread.readinto(target)):
            if self._inflater.eof or not (block := self._packed.read(len(INPUT.buffer))):
                return 0
            INPUT.buffer[:] = block.ljust(len(INPUT.buffer), b"\0")  # It stops at the stream's end.
            self._unread = io.BytesIO(self._inflater.inflate(INPUT.buffer))
        return count
