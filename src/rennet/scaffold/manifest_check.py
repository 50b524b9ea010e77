"""Checking a manifest during `rennet init`, so that a mistake shows before the first run."""

import os
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

import polars as pl

from rennet.archive.containers.names import container_stem
from rennet.archive.listing import LISTING, printable_path
from rennet.archive.manifests.columns import FOLDER, Table, find_columns, too_few_classes
from rennet.archive.manifests.finding import find_table, likely_tables
from rennet.archive.manifests.labelling import Labelled, label_without_folders, without_left_out
from rennet.archive.manifests.matching import is_named_as_image
from rennet.archive.manifests.storing import load_manifest, name_in_project, on_disk, read_member
from rennet.archive.opening import Archive
from rennet.archive.split_words import read_split_name
from rennet.archive.system_files import is_system_file
from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.base.spelling import label_key
from rennet.config import Manifest, parse_params
from rennet.curation.tables import column_of, read_list, table_bytes
from rennet.report.reasons import REASONS
from rennet.scaffold.manifest_hint import suggest_manifest

CLASS_HEADERS = ("name", "class_name", "class", "label")


def manifest_options(
    labels: str | os.PathLike[str] | None,
    class_names: str | os.PathLike[str] | Sequence[str],
    leave_out: str | Sequence[str],
    **columns: str | None,
) -> Manifest:
    """The options of `rennet init` and `rennet check` as params."""
    values = {
        "file": None if labels is None else os.fspath(labels),
        "class_names": _class_names(class_names),
        "leave_out": [leave_out] if isinstance(leave_out, str) else list(leave_out),
        **columns,
    }
    try:
        return parse_params({"archive": ".", "manifest": values}).manifest
    except RennetError as error:
        raise RennetError(error.cause, "Change that option of the command.") from None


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
    """Match the table to the archive's names, and say what it gives. Nothing is decoded.

    Returns `options`, with `file` as the project will look it up.
    """
    entries = {printable_path(entry.path): entry for entry in archive.entries()}
    paths = sorted(entries)
    rows = [(path, entries[path].size, None, entries[path].problem, None) for path in paths]

    def read(path: str) -> bytes:
        return read_member(archive, entries[path].path)

    given = None
    if options.file:
        file = locate_manifest(options.file, archive, paths)
        if file not in paths and name_in_project(root, Path(file)):
            raise RennetError(
                f"The manifest {file} lies inside the project, where `git clean -fdx` or "
                "`dvc exp apply` could delete it.",
                "Move it out of the project, or name a project folder beside it. Rennet versions "
                "a copy.",
            )
        given = load_manifest(file, on_disk(file, root, paths), archive)
        options = options.model_copy(update={"file": file})
    table = find_table(pl.DataFrame(rows, schema=LISTING, orient="row"), read, given, options)
    is_image = [is_named_as_image(path) for path in paths]
    if not any(is_image):  # Images need no extension.
        is_image = ["." not in path.rpartition("/")[2] for path in paths]
    labelled = label_without_folders(paths, is_image, table, options)
    require_same_split(labelled.above, archive)
    images = labelled.files.filter(pl.Series(is_image, dtype=pl.Boolean))
    if table and (column := find_columns(table, options).label):
        _report_labels(table, column, labelled, images, options)
    elif not table and options.label_column != FOLDER:
        suggest_manifest(root, archive, paths, images["path"].to_list(), read)
    if options.group_column or options.group_pattern:
        groups = images.filter(pl.col("reason").ne_missing("no_row"))["user_group"]
        note(
            f"Groups: {groups.drop_nulls().n_unique():,}, such as "
            f"{some(groups.drop_nulls().unique(maintain_order=True).head(3))}. "
            f"Images in no group: {groups.null_count():,}."
        )
    return options


def require_same_split(above: Iterable[str], archive: Archive) -> None:
    """Refuse rows for `test/3.jpg` that fit only because the archive, `train/`, has a `3.jpg`."""
    own = read_split_name(container_stem(archive.location.name)).role
    others = [name for name in sorted(above) if read_split_name(name).role not in (own, None)]
    if own and others:
        raise RennetError(
            f"The manifest names images in {some(others)}, but the archive is {archive.location}.",
            "Give the folder that holds both as the archive, or the table that belongs to it.",
        )


def locate_manifest(file: str, archive: Archive, paths: Sequence[str]) -> str:
    """The table's path in the archive if it lies there, and otherwise its absolute path."""
    path = Path(os.path.expanduser(file))  # noqa: PTH111 - Path's raises for an unknown user
    # The last part stays as given: it may be a link that the user means to repoint.
    path = path.parent.resolve() / path.name
    starts = (str(archive.location), os.path.realpath(str(archive.location)))
    for whole, start in product((file, str(path)), starts):
        name = Path(whole[len(start) + 1 :]).as_posix()
        if whole.startswith((f"{start}/", start + os.sep)) and name in paths:
            return name
    if path.is_file():
        return str(path)
    ending = "/" + Path(file).as_posix()
    inside = [p for p in paths if f"/{p}".endswith(ending) and not is_system_file(p)]
    if len(inside) == 1 or ending[1:] in inside:
        return min(inside, key=len)
    tables = inside or likely_tables(paths)
    raise RennetError(
        f"The manifest {file} is {'several files' if inside else 'no file on disk or'} in the "
        "archive.",
        "Give --labels a table's path." + (f" The archive has {some(tables)}." if tables else ""),
    )


def require_left_out_labels(table: Table, labelled: Labelled, options: Manifest) -> None:
    """Refuse a label in `leave_out` that no row has."""
    present = labelled.files["label"].drop_nulls().unique().sort()
    left_out = labelled.files.filter(reason="left_out")["detail"]
    known = set(map(label_key, [*present, *left_out, *labelled.unmatched["label"].drop_nulls()]))
    if unknown := [name for name in options.leave_out if label_key(name) not in known]:
        raise RennetError(
            f"No row of {table.name} has the label {some(unknown)}.",
            f"Give --leave-out one label at a time, of {some(present, 30)}.",
        )


def _report_labels(
    table: Table, column: str, labelled: Labelled, images: pl.DataFrame, options: Manifest
) -> None:
    require_left_out_labels(table, labelled, options)
    labels = without_left_out(labelled.files, options.leave_out)["label"].drop_nulls()
    reasons = without_left_out(images, options.leave_out)["reason"].drop_nulls()
    if labels.n_unique() < 2:
        raise too_few_classes(table, labels.unique().to_list(), reasons)
    lines = [
        f"{table.name}: {len(labels):,} images in {labels.n_unique():,} classes, such as "
        f"{some(labels.unique().sort().head(3))}, by {column!r}."
    ]
    for reason, count in reasons.value_counts().sort("reason").iter_rows():
        lines.append(f"  {count:,} dropped ({reason}: {REASONS[reason]}).")
    if len(lost := labelled.unmatched.filter(reason="no_file")):
        where, image = lost["row", "image"].row(0)
        lines.append(f"  Rows that name no file: {len(lost):,}, such as {image or ''!r} ({where}).")
    note("\n".join(lines))
