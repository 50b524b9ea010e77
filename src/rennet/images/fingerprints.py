"""Fingerprinting files: each distinct one is decoded once for its size, hashes and scores."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import imagehash
import polars as pl

from rennet.base.helper_processes import Stopped, calls_of, in_helper
from rennet.base.limits import MOST_BYTES, TOO_MANY_BYTES
from rennet.base.progress import note
from rennet.base.workers import LOCAL, Workers, batched
from rennet.images.checks import SCORES
from rennet.images.checks.definition import SIDE
from rennet.images.measuring import measure, measure_spans, refusal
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

# Even the smallest file takes as long as this many bytes of JPEG, so a task has at most 128.
BYTES_PER_FILE = 1 << 15
TRY_AGAIN = "If memory was short, run again: in a project, with `dvc repro --force fingerprint`."


def fingerprint_files(
    files: Sequence[File], reduced: bool, quality: bool = False, workers: Workers = LOCAL
) -> pl.DataFrame:
    """One row of `md5`, `FINGERPRINTS` and, on request, quality scores for each distinct file."""
    at_least = SIDE if reduced else None  # With or without scores, so that the hashes are the same.

    def measure_all(missing: list[File]) -> Iterator[bytes]:
        work = partial(_measure, at_least=at_least, quality=quality)
        tasks = calls_of(workers.reach(missing), lambda file: file.size + BYTES_PER_FILE)
        return chain.from_iterable(workers.map(work, tasks, 8))

    recipe = READER | {"imagehash": imagehash.__version__, "at_least": at_least, "hasher": 4}
    # Adding or editing a check changes the digest, so stale scores are never read.
    recipe |= {"quality": code_digest("rennet.images.checks") if quality else None}
    distinct = {file.md5: file for file in files}
    values = cached("fingerprints", recipe, distinct, measure_all, "Decoding images")
    if stopped := sum(isinstance(value, Unstored) for value in values):
        note(f"Files left out because their decoder crashed or hung: {stopped:,}. {TRY_AGAIN}")
    schema = FINGERPRINTS | dict.fromkeys(SCORES if quality else [], pl.Float64())
    parts = (json.loads(b"[%b]" % b",".join(part)) for part in batched(values, 10_000))
    tables = (pl.DataFrame(rows, schema=schema) for rows in parts)
    table = pl.concat([pl.DataFrame(schema=schema), *tables], rechunk=True)
    return table.insert_column(0, pl.Series("md5", list(distinct), dtype=pl.String))


def _measure(files: list[File], at_least: int | None, quality: bool) -> list[bytes]:
    """Measure files in a helper, which reads them itself where it can.

    The others are read here, so that a file which has changed or gone raises its own error.
    """
    values: dict[str, bytes | Stopped] = {
        file.md5: refusal("too_large", TOO_MANY_BYTES) for file in files if file.size > MOST_BYTES
    }
    spans = {file.md5: span for file in files if file.md5 not in values and (span := file.span())}
    measured = in_helper(measure_spans, spans.values(), at_least, quality, together=True)
    values |= zip(spans, measured, strict=True)
    rest = [file for file in files if not values.get(file.md5)]
    inputs = (file.read_bytes() for file in rest)
    measured = in_helper(measure, inputs, at_least, quality, together=True)
    values |= zip((file.md5 for file in rest), measured, strict=True)
    return [_as_row(values[file.md5]) for file in files]


def _as_row(value: bytes | Stopped) -> bytes:
    if isinstance(value, Stopped):
        return Unstored(refusal("damaged_image", f"its decoder {value.how}"))
    return value
