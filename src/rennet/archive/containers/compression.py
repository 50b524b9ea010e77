"""Decompressing a stream a block at a time, so that all that lies before any damage is read."""

import bz2
import lzma
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import IO, Any

from isal import igzip_lib

from rennet.archive.containers.members import BLOCK
from rennet.base.errors import first_line
from rennet.base.workers import ahead

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# By the first bytes of a stream. ISA-L reads gzip faster than zlib does. xz's largest preset
# needs 65 MB, but a header may ask for gigabytes.
DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b\x08": lambda: igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP),
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ\x00": lambda: lzma.LZMADecompressor(memlimit=1 << 28),
    b"\x28\xb5\x2f\xfd": zstd.ZstdDecompressor,
    b"\x50\x2a\x4d\x18": zstd.ZstdDecompressor,  # pzstd starts with a frame to be skipped.
}
DAMAGE: Any = (OSError, igzip_lib.IsalError, lzma.LZMAError, zstd.ZstdError)
# A decompressor that meets damage drops the output of that call, so this much can be lost with it.
PACKED_BLOCK = 1 << 18


def decompressor_for(start: bytes) -> Callable[[], Any] | None:
    if start[257:262] == b"ustar":  # A plain tar, whose first name may begin with anything.
        return None
    return next((make for magic, make in DECOMPRESSORS.items() if start.startswith(magic)), None)


def decompressed(start: bytes, file: IO[bytes], make: Callable[[], Any]) -> Iterator[bytes]:
    """Decompress `start` and the rest of `file`, on a thread that works a few blocks ahead."""
    blocks = _decompressed(start, file, make)
    with ThreadPoolExecutor(1) as pool:
        for future in ahead((pool.submit(next, blocks, b"") for _ in repeat(None)), 4):
            if not (block := future.result()):
                return
            yield block


def _decompressed(packed: bytes, file: IO[bytes], make: Callable[[], Any]) -> Iterator[bytes]:
    """Parallel compressors write several streams in a row, and tape tools pad them with zeros."""
    decompressor: Any = None
    while True:
        if decompressor is None:
            while not (packed := packed.lstrip(b"\0")):
                if not (packed := file.read(PACKED_BLOCK)):
                    return
            decompressor = make()
        elif decompressor.needs_input:
            packed = file.read(PACKED_BLOCK)
        starved = decompressor.needs_input and not packed
        try:
            block, packed = decompressor.decompress(packed, BLOCK), b""
        except DAMAGE as error:
            raise ValueError(f"its compressed data is damaged ({first_line(error)})") from None
        if block:
            yield block
        if decompressor.eof:
            packed = decompressor.unused_data
            decompressor = None
        elif starved and not block:
            raise EOFError("it is cut off")
