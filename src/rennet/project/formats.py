"""Rennet's own Parquet, JSON and YAML files, and the format version that stored ones carry."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

import polars as pl
from ruamel.yaml import YAML

from rennet.base.errors import RennetError, first_line
from rennet.project.atomic_files import replace_file
from rennet.project.json_shapes import SHAPES, conform

FORMAT = 1
FORMAT_KEY = "rennet_format"

# Polars panics at some damaged files, and a panic is no `Exception`.
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
MAKE_AGAIN = "Delete it, then run `dvc pull` or `dvc repro`."


def write_parquet(path: Path, table: pl.DataFrame) -> None:
    replace_file(path, encode_parquet(table, metadata={FORMAT_KEY: str(FORMAT)}))


def encode_parquet(table: pl.DataFrame, **options: Any) -> bytes:
    """A table as Parquet bytes. Writing to a file, Polars would blame a full disk on the table."""
    # Chunk boundaries depend on the number of threads, and would show in the bytes.
    table.rechunk().write_parquet(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def read_parquet(path: Path) -> pl.DataFrame:
    with scan_parquet(path) as table:
        return table.collect()


@contextmanager
def scan_parquet(path: Path) -> Iterator[pl.LazyFrame]:
    """Open a table, so that some of its rows or columns can be collected."""
    try:
        # Opened here, since Polars would read brackets in a path as a pattern.
        with require(path).open("rb") as file:
            check_format(path, pl.read_parquet_metadata(file))
            file.seek(0)
            yield pl.scan_parquet(file)
    except POLARS_ERRORS as error:
        raise damaged(path, first_line(error)) from None


def write_json(path: Path, values: dict[str, Any]) -> None:
    text = json.dumps(values, indent=2, ensure_ascii=False, allow_nan=False)
    replace_file(path, f"{text}\n".encode())


def read_json(path: Path, fix: str = MAKE_AGAIN) -> dict[str, Any]:
    """Read a JSON object with `parse_json`. `fix` tells the user what to do if it is damaged."""
    return parse_json(require(path).read_bytes(), path, fix)


def parse_json(data: bytes, path: Path, fix: str) -> dict[str, Any]:
    """Parse a JSON object, and check its types against `SHAPES` for this file's name.

    In the result, at any depth, a missing key raises a `RennetError` that names the file.
    """
    try:
        values = json.loads(data)
        if not isinstance(values, dict):
            raise damaged(path, "it holds no JSON object", fix)
        check_format(path, values, fix)
        values.pop(FORMAT_KEY, None)
        refuse = partial(damaged, path, fix=fix)
        return cast(dict[str, Any], conform(values, SHAPES.get(path.name, {}), refuse))
    except (ValueError, RecursionError) as error:
        raise damaged(path, first_line(error), fix) from None


def damaged(path: Path, why: str, fix: str = MAKE_AGAIN) -> RennetError:
    return RennetError(f"{path} is damaged: {why}", fix)


def require(path: Path) -> Path:
    """Return the path of a stage's output, or say how to get it."""
    if not path.exists():
        raise RennetError(
            f"{path} does not exist.", "Make it with `dvc repro`, or fetch it with `dvc pull`."
        )
    return path


def check_format(path: Path, metadata: Mapping[str, Any], fix: str = MAKE_AGAIN) -> None:
    """Refuse a file in a newer format than this Rennet reads. No stated format means format 1."""
    version = str(metadata.get(FORMAT_KEY, 1))
    if not version.isdecimal():
        raise damaged(path, f"its {FORMAT_KEY} is {version!r}", fix)
    if int(version) > FORMAT:
        raise RennetError(
            f"{path} is in format {version}, and this Rennet reads formats up to {FORMAT}.",
            "Upgrade Rennet.",
        )


def dump_yaml(document: Any, flow: bool | None = False) -> bytes:
    """A document as YAML. With `flow` None, each innermost list or map goes on one line."""
    yaml = YAML()
    yaml.default_flow_style = flow
    yaml.width = 100
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    buffer = io.BytesIO()
    yaml.dump(document, buffer)
    return buffer.getvalue()
