"""Reading a Parquet file of images, a few rows at a time, as image files and their records."""

import json
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from rennet.archive.containers.members import BLOCK, Allowance, Member
from rennet.archive.containers.names import ROWS_FILE, may_be_image
from rennet.archive.entries import READ_ERRORS, problem_of
from rennet.base.limits import ENTRY_BYTES
from rennet.images.reading import image_format

# The usual names of the column of images, best first. img2dataset names it after the format.
IMAGE_COLUMNS = ("image", "img", "jpg", "jpeg", "png", "webp", "image_bytes", "bytes")
MOST_ROWS_AT_ONCE = 64
ERRORS = (*READ_ERRORS, pa.ArrowException)


def read_parquet(file: IO[bytes], allowance: Allowance) -> Iterator[Member]:
    """Yield each row's image, and the other columns as `ROWS_FILE`s. Nothing, if it has no images.

    A damaged row group costs only its own rows.
    """
    try:
        # With a buffer, a column is read page by page, however large its row group is.
        table = pq.ParquetFile(
            file, buffer_size=BLOCK, pre_buffer=False, page_checksum_verification=True
        )
        schema = table.schema_arrow
    except ERRORS as error:
        yield Member("all rows", "failure", problem=f"not a whole Parquet file: {_why(error)}")
        return
    if (column := _image_column(schema)) is None:
        return
    groups = [table.metadata.row_group(number) for number in range(table.num_row_groups)]
    allowance.require(sum(g.total_byte_size + ENTRY_BYTES * g.num_rows for g in groups))
    fields = [field.name for field in schema if _is_plain(field.type) and field.name != column]
    class_names = _class_names(schema)
    taken: set[str] = set()
    lines, parts, first, unpacked = bytearray(), count(), 0, 0
    for number, group in enumerate(groups):
        row, end = first, first + group.num_rows
        at_once = 4 * BLOCK * group.num_rows // max(group.total_byte_size, 1)
        at_once = min(max(at_once, 1), MOST_ROWS_AT_ONCE)
        try:
            for batch in table.iter_batches(
                at_once, [number], [column, *fields], use_threads=False
            ):
                # The sizes in the footer count a value that is repeated only once.
                allowance.require(unpacked := unpacked + batch.nbytes)
                for record in batch.to_pylist():
                    yield (image := _image(record.pop(column), record, row, taken))
                    row += 1
                    if not image.problem:
                        lines += _line(image.name, record, class_names)
                    if len(lines) >= BLOCK:
                        yield _rows_file(next(parts), lines)
        except ERRORS as error:
            problem = f"a row group is damaged: {_why(error)}"
            yield Member(f"rows {row:,} to {end - 1:,}", "failure", problem=problem)
        first = end
    if lines:
        yield _rows_file(next(parts), lines)


def is_plain_table(path: Path) -> bool:
    """Whether a file is whole Parquet with no column of images."""
    try:
        with path.open("rb") as file:
            return _image_column(pq.read_schema(file)) is None
    except ERRORS:
        return False


def _why(error: BaseException) -> str:
    return problem_of(error).rstrip(". ")


def _image_column(schema: pa.Schema) -> str | None:
    """A column of Hugging Face's `Image`, whatever its name, or of bytes under a usual name."""
    features = _features(schema)
    found = []
    for field in schema:
        name, kind = field.name, field.type
        usual = name.lower() in IMAGE_COLUMNS
        if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
            kind = kind.field("bytes").type
            usual = features.get(name, {}).get("_type", "Image") == "Image"
        if usual and kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
            found.append(name)
    by_name = {name.lower(): name for name in found}
    return next((by_name[name] for name in IMAGE_COLUMNS if name in by_name), (*found, None)[0])


def _is_plain(kind: pa.DataType) -> bool:
    """Whether a column holds text, numbers or dates, and not lists or bytes."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(re.match(r"(large_)?string|u?int|bool|float|double|decimal|date|time", str(kind)))


def _features(schema: pa.Schema) -> dict[str, dict[str, Any]]:
    """What the `datasets` library says of each column."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {name: about for name, about in features.items() if isinstance(about, dict)}
    except (TypeError, KeyError, ValueError, AttributeError):
        return {}


def _class_names(schema: pa.Schema) -> dict[str, dict[int, str | None]]:
    """For each `ClassLabel` column, the name of each number. -1 marks a row with no label."""
    return {
        column: {-1: None, **dict(enumerate(about["names"]))}
        for column, about in _features(schema).items()
        if about.get("_type") == "ClassLabel" and isinstance(about.get("names"), list)
    }


def _image(cell: Any, record: dict[str, Any], row: int, taken: set[str]) -> Member:
    """A row's image, under the file name that it was stored with, or else its key or row number."""
    data, stored = (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, None)
    name = re.split(r"[/\\\0]", str(stored or record.get("key") or ""))[-1]
    if not name or name.startswith(".") or not may_be_image(name):
        name = f"{row:06}"
    if data and "." not in name and (kind := image_format(data)):
        name += "." + kind.lower().replace("jpeg", "jpg")
    while name in taken:
        name = f"{row:06}-{name}"
    taken.add(name)
    if data is None:
        why = record.get("error_message") or (stored and "only its path")
        return Member(name, problem="its row holds no image" + (f": {why}" if why else ""))
    return Member(name, size=len(data), blocks=[data])


def _line(name: str, record: dict[str, Any], names: dict[str, dict[int, str | None]]) -> bytes:
    named = {column: names.get(column, {}).get(value, value) for column, value in record.items()}
    return json.dumps({"file": name, "record": named}, default=str).encode() + b"\n"


def _rows_file(number: int, lines: bytearray) -> Member:
    """Take `lines` as a file, and leave it empty."""
    data = bytes(lines)
    lines.clear()
    return Member(ROWS_FILE.format(number), size=len(data), blocks=[data])
