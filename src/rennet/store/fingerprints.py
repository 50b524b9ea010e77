"""Decode each distinct file once: is it a picture, how large, and with what hashes?"""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Protocol

import imagehash
import polars as pl

from rennet.base.workers import LOCAL, Workers, batched
from rennet.core.hashes import hash_image, hash_quickly
from rennet.core.quality import SCORER, SCORES, score_quality
from rennet.store.cache import cached
from rennet.store.images import READER, Source, UnreadableImageError, read_image

# `reason` and `detail` are null for a picture, and the other columns for anything else.
FINGERPRINTS = pl.Schema(
    {
        "reason": pl.String,
        "detail": pl.String,
        "width": pl.Int64,
        "height": pl.Int64,
        "dhash": pl.UInt64,
        "ahash": pl.UInt64,
    }
)

# The least power of two at which resized copies of real photographs are found as often as with
# full decoding. At 64, one in fifty more is missed.
REDUCED_SIDE = 128
# Above an uncompressed 16-bit photograph of 150 megapixels. It keeps stray videos out of memory.
MOST_BYTES = 1 << 30
# Handing a thread one small file would cost a tenth as much as decoding it.
AT_ONCE = 16


class File(Source, Protocol):
    @property
    def size(self) -> int: ...

    @property
    def md5(self) -> str: ...


def fingerprint_files(
    files: Sequence[File], reduced: bool, quality: bool = False, workers: Workers = LOCAL
) -> pl.DataFrame:
    """One row of `md5`, `FINGERPRINTS` and, on request, quality scores for each distinct file."""
    at_least = REDUCED_SIDE if reduced else None

    def measure_all(missing: list[File]) -> Iterator[bytes]:
        measure = partial(_measure_all, at_least=at_least, quality=quality)
        batches = batched(workers.reach(missing), AT_ONCE)
        return chain.from_iterable(workers.map(measure, batches, per_task=32))

    recipe = READER | {"imagehash": imagehash.__version__, "at_least": at_least, "hasher": 2}
    recipe |= {"quality": SCORER if quality else None}
    distinct = {file.md5: file for file in files}
    values = cached("fingerprints", recipe, distinct, measure_all, "Decoding images")
    schema = FINGERPRINTS | dict.fromkeys(SCORES if quality else [], pl.Float64())
    table = pl.DataFrame([json.loads(value) for value in values], schema=schema)
    return table.insert_column(0, pl.Series("md5", list(distinct), dtype=pl.String))


def _measure_all(files: list[File], at_least: int | None, quality: bool) -> list[bytes]:
    return [json.dumps(_measure(file, at_least, quality)).encode() for file in files]


def _measure(file: File, at_least: int | None, quality: bool) -> dict[str, str | float]:
    if file.size > MOST_BYTES:
        return {"reason": "too_large", "detail": f"more than {MOST_BYTES:,} bytes"}
    try:
        picture = read_image(file.read_bytes(), at_least, grey=True)
    except UnreadableImageError as error:
        return {"reason": error.reason, "detail": error.detail}
    grey = picture.image
    dhash, ahash = hash_quickly(grey, picture.box) if at_least else hash_image(grey)
    scores = score_quality(grey) if quality else {}
    size = {"width": picture.width, "height": picture.height}
    return {**size, "dhash": dhash, "ahash": ahash, **scores}
