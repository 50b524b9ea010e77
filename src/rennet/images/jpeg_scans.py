"""Parsing the scans of a JPEG. In a progressive one, each adds detail to some colour bands."""

import re
from dataclasses import dataclass
from itertools import product

from PIL.JpegImagePlugin import JpegImageFile

JPEG_START, JPEG_END, SCAN = b"\xff\xd8\xff", b"\xff\xd9", b"\xff\xda"
# Any marker but a restart, which belongs to the coded bytes.
MARKER = re.compile(b"\xff[^\x00\xd0-\xd7\xff]")


@dataclass(frozen=True)
class Scan:
    """One scan. Its coded bytes run from `start` to `end`: the next marker, or the file's end.

    It codes these DCT `coefficients` of these `bands`, and `finishes` if it holds their last bit.
    """

    bands: bytes
    coefficients: range
    finishes: bool
    start: int
    end: int


def read_scans(data: bytes) -> list[Scan]:
    """The scans up to the first end marker, or to the first marker that no JPEG should hold."""
    scans = []
    marker = MARKER.search(data, 2)
    while marker and marker[0] >= b"\xff\xc0" and marker[0] not in (JPEG_START[:2], JPEG_END):
        at = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        following = MARKER.search(data, at)
        if marker[0] == SCAN and at <= len(data):
            first, last, precision = data[at - 3 : at]
            bands = data[marker.end() + 3 : at - 3 : 2]
            end = following.start() if following else len(data)
            scans.append(Scan(bands, range(first, last + 1), precision & 0x0F == 0, at, end))
        marker = following
    return scans


def is_finished(scans: list[Scan], bands: int) -> bool:
    """Whether each band's 64 coefficients all get their last bit."""
    last = (scan for scan in scans if scan.finishes)
    finished = {pair for scan in last for pair in product(scan.bands, scan.coefficients)}
    return len(finished) == 64 * bands


def for_grey(data: bytes, header: JpegImageFile, eighth: bool) -> bytes:
    """Empty the scans of a progressive JPEG that grey decoding ignores, to save most of its time.

    Grey needs the AC coefficients of the luma band only, and at an `eighth` of the size it needs
    none. Every marker stays, so the decoder refuses the same files as before. A file that is cut
    off is returned unchanged.
    """
    first = header.layer[0][0]
    # The first band is the grey one, unless Adobe's marker or its name says that it is red.
    luma = header.mode == "RGB" and first != ord("R") and header.info.get("adobe_transform", 1)
    if not (luma and header.info.get("progressive")):
        return data
    scans = read_scans(data)
    if not is_finished(scans, 3) or not data.startswith(JPEG_END, scans[-1].end):
        return data
    kept, at = [], 0
    for scan in scans:
        if 0 not in scan.coefficients and (eighth or first not in scan.bands):
            kept.append(data[at : scan.start])
            at = scan.end
    return b"".join([*kept, data[at:]])
