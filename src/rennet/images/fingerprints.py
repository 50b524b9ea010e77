"""Fingerprinting files: each distinct one is decoded once for its size, hashes and scores."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import imagehash
import polars as pl

from rennet.base.helper_processes import Stopped, in_helper
from rennet.base.limits import MOST_BYTES, TOO_MANY_BYTES
from rennet.base.progress import note
from rennet.base.workers import LOCAL, Workers, batched
from rennet.images.checks import SCORES
from rennet.images.measuring import measure, refusal
from rennet.images.reading import READER, File
from rennet.project.cache import Unstored, cached
from rennet.project.code_digests import code_digest

# `reason` and `detail` are null for a readable image. For any other file, only they are filled.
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

# Reduced decoding keeps at least this many pixels a side. It is the least power of two at which
# resized copies of real photographs are found as often as with full decoding. At 64, one in fifty
# more is missed.
REDUCED_SIDE = 128
TRY_AGAIN = "If memory was short, run again: in a project, with `dvc repro --force fingerprint`."


def fingerprint_files(
    files: Sequence[File], reduced: bool, quality: bool = False, workers: Workers = LOCAL
) -> pl.DataFrame:
    """One row of `md5`, `FINGERPRINTS` and, on request, quality scores for each distinct file."""
    at_least = REDUCED_SIDE if reduced else None

    def measure_all(missing: list[File]) -> Iterator[bytes]:
        work = partial(_measure, at_least=at_least, quality=quality)
        return chain.from_iterable(workers.map(work, batched(workers.reach(missing), 32), 16))

    recipe = READER | {"imagehash": imagehash.__version__, "at_least": at_least, "hasher": 2}
    # Adding or editing a check changes the digest, so stale scores are never read.
    recipe |= {"quality": code_digest("rennet.images.checks") if quality else None}
    distinct = {file.md5: file for file in files}
    values = cached("fingerprints", recipe, distinct, measure_all, "Decoding images")
    if stopped := sum(isinstance(value, Unstored) for value in values):
        note(f"Files left out because their decoder crashed or hung: {stopped:,}. {TRY_AGAIN}")
    schema = FINGERPRINTS | dict.fromkeys(SCORES if quality else [], pl.Float64())
    table = pl.DataFrame([json.loads(value) for value in values], schema=schema)
    return table.insert_column(0, pl.Series("md5", list(distinct), dtype=pl.String))


def _measure(files: list[File], at_least: int | None, quality: bool) -> list[bytes]:
    inputs = (file.read_bytes() if file.size <= MOST_BYTES else b"" for file in files)
    values: list[bytes] = []
    for file, value in zip(files, in_helper(measure, inputs, at_least, quality), strict=True):
        if isinstance(value, Stopped):
            value = Unstored(refusal("damaged_image", f"its decoder {value.how}"))
        values.append(value if file.size <= MOST_BYTES else refusal("too_large", TOO_MANY_BYTES))
    return values
