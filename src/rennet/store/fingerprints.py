"""Decode each distinct file once: is it a picture, how large, and with what hashes?"""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Protocol

import imagehash
import polars as pl

from rennet.base.isolation import StoppedError, apart
from rennet.base.limits import MOST_BYTES, TOO_MANY_BYTES
from rennet.base.workers import LOCAL, Workers
from rennet.core.quality import SCORER, SCORES
from rennet.store.cache import Unstored, cached
from rennet.store.decoding import measure, refusal
from rennet.store.images import READER, Source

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
        work = partial(_measure, at_least=at_least, quality=quality)
        return workers.map(work, workers.reach(missing), per_task=512)

    recipe = READER | {"imagehash": imagehash.__version__, "at_least": at_least, "hasher": 2}
    recipe |= {"quality": SCORER if quality else None}
    distinct = {file.md5: file for file in files}
    values = cached("fingerprints", recipe, distinct, measure_all, "Decoding images")
    schema = FINGERPRINTS | dict.fromkeys(SCORES if quality else [], pl.Float64())
    table = pl.DataFrame([json.loads(value) for value in values], schema=schema)
    return table.insert_column(0, pl.Series("md5", list(distinct), dtype=pl.String))


def _measure(file: File, at_least: int | None, quality: bool) -> bytes:
    if file.size > MOST_BYTES:
        return refusal("too_large", TOO_MANY_BYTES)
    try:
        return apart(measure, file.read_bytes(), at_least, quality)
    except StoppedError as error:  # The cause may be a lack of memory, which passes.
        return Unstored(refusal("damaged_image", f"its decoder {error}"))
