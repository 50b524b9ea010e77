"""Checking a manifest during `rennet init`, so that a mistake shows before the first run."""

import os
from collections.abc import Sequence
from pathlib import Path

from rennet.archive.opening import Archive
from rennet.base.errors import RennetError
from rennet.config import Manifest, parse_params
from rennet.curation.tables import column_of, read_list, table_bytes

CLASS_HEADERS = ("name", "class_name", "class", "label")


def manifest_options(
    labels: str | os.PathLike[str] | None,
    class_names: str | os.PathLike[str] | Sequence[str],
    leave_out: str | Sequence[str],
    **columns: str | None,
) -> Manifest:
    """`rennet init`'s options as params."""
    values = {
        "file": None if labels is None else os.fspath(labels),
        "class_names": _class_names(class_names),
        "leave_out": [leave_out] if isinstance(leave_out, str) else list(leave_out),
        **columns,
    }
    try:
        return parse_params({"archive": ".", "manifest": values}).manifest
    except RennetError as error:
        raise RennetError(error.cause, "Change that option of `rennet init`.") from None


def _class_names(names: str | os.PathLike[str] | Sequence[str]) -> list[str]:
    """A list, a file with one name on each line, or text with commas between the names."""
    if not isinstance(names, str | os.PathLike):
        return list(names)
    text = os.fspath(names)
    if os.path.isfile(file := os.path.expanduser(text)):  # noqa: PTH111, PTH113 - it may be no path
        rows = read_list(table_bytes(Path(file)), text, CLASS_HEADERS)
        return column_of(rows, CLASS_HEADERS)
    if "," not in text:
        raise RennetError(
            f"The class names {text!r} are neither a file nor a list.",
            "Give a file with one name on each line, or names with commas between them.",
        )
    return [name.strip() for name in text.split(",")]


def check_manifest(root: Path, archive: Archive, options: Manifest) -> Manifest:
    if options.file:
        return options.model_copy(update={"file": str(Path(options.file).absolute())})
    return options
