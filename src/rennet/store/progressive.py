"""The scans of a progressive JPEG, each of which adds some detail to some of its bands."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

SEGMENT, SCAN = re.compile(b"\xff[\xc0-\xcf\xda-\xfe]"), b"\xff\xda"


@dataclass(frozen=True)
class Scan:
    """Its coded bytes run from `start` to `end`, which is None if no other segment follows."""

    bands: bytes
    coefficients: range
    finishes: bool
    start: int
    end: int | None


def finished_coefficients(data: bytes) -> int:
    """How many of each band's 64 coefficients get their last bit."""
    scans = (scan for scan in _scans(data) if scan.finishes)
    return len({pair for scan in scans for pair in product(scan.bands, scan.coefficients)})


def without_detail(data: bytes, keep_band: int | None) -> bytes:
    """Empty the scans of detail within blocks, bar one band's. They are most of the decoding.

    An eighth of the size shows no such detail, and grey shows only the first band's. Every header
    stays, so the decoder refuses what it would have refused. A file that is cut off stays as it is.
    """
    scans = list(_scans(data))
    if not scans or (end := data.find(b"\xff\xd9", scans[-1].start, scans[-1].end)) < 0:
        return data
    kept, at = [], 0
    for scan in scans:
        if 0 not in scan.coefficients and (keep_band is None or keep_band not in scan.bands):
            kept.append(data[at : scan.start])
            at = end if scan is scans[-1] else scan.end or end
    return b"".join([*kept, data[at:]])


def _scans(data: bytes) -> Iterator[Scan]:
    marker = SEGMENT.search(data)
    while marker:
        at = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        following = SEGMENT.search(data, at)
        if marker[0] == SCAN and at <= len(data):
            first, last, precision = data[at - 3 : at]
            bands, end = data[marker.end() + 3 : at - 3 : 2], following and following.start()
            yield Scan(bands, range(first, last + 1), precision & 0x0F == 0, at, end)
            if data.find(b"\xff\xd9", at, end) >= 0:  # What follows is another picture, or none.
                return
        marker = following
