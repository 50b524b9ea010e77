"""Which shard of the snapshot each file goes into."""

import hashlib
from collections.abc import Sequence

import numpy as np

from rennet.base.arrays import Ints

# Even a small archive is cut eight ways, so that one changed folder leaves most shards alone.
LEAST_BITS = 3


def assign_shards(paths: Sequence[str], sizes: Ints, limit: int) -> dict[str, Ints]:
    """Map each shard's name to its rows, in their given order.

    A file's key is a hash of its folder followed by a hash of its path, and a shard is all the keys
    with one prefix. A shard above `limit` bytes is halved by the next bit. So a folder stays whole
    unless it alone is too large, and a change to it moves no file of another shard.
    """
    keys = np.array(
        [_hash32(path.rpartition("/")[0]) << 32 | _hash32(path) for path in paths], dtype=np.uint64
    )

    def divide(rows: Ints, prefix: str) -> dict[str, Ints]:
        if len(rows) == 0:
            return {}
        fits = len(rows) == 1 or sizes[rows].sum() <= limit
        if len(prefix) == 64 or (fits and len(prefix) >= LEAST_BITS):
            return {prefix: rows}
        high = (keys[rows] >> np.uint64(63 - len(prefix))) & np.uint64(1) == 1
        return divide(rows[~high], prefix + "0") | divide(rows[high], prefix + "1")

    return divide(np.arange(len(paths)), "")


def _hash32(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest())
