"""Give the images of `rennet leaks` their user groups, from a table or from their paths."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import polars as pl

from rennet.archive.in_place import Folder, reader_by_path
from rennet.archive.layout import usual_spellings
from rennet.archive.manifests.columns import FOLDER, Table, find_columns
from rennet.archive.manifests.finding import find_table
from rennet.archive.manifests.labelling import label_files
from rennet.archive.manifests.reading import read_manifest
from rennet.archive.manifests.values import groups_by_pattern
from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.config import Manifest, parse_params
from rennet.curation.tables import table_bytes
from rennet.project.locations import Location


def group_options(
    labels: str | os.PathLike[str] | None,
    path_column: str | None,
    group_column: str | None,
    group_pattern: str | None,
) -> Manifest:
    """Check that the command's options fit together, and return them as a manifest's params."""
    if (labels or path_column) and not group_column:
        raise RennetError(
            "The table is read only for its groups, and no column of groups is named.",
            "Name one with --group-column.",
        )
    values = {
        "file": None if labels is None else os.fspath(labels),
        "path_column": path_column,
        "group_column": group_column,
        "group_pattern": group_pattern,
    }
    try:
        return parse_params({"archive": ".", "manifest": values}).manifest
    except RennetError as error:
        raise RennetError(error.cause, "Change that option of `rennet leaks`.") from None


def read_group_table(options: Manifest) -> Table | None:
    if not options.file:
        return None
    if not (file := Path(options.file).expanduser()).is_file():
        raise RennetError(f"{options.file} is not a file.", "Give the table's path with --labels.")
    return read_manifest(table_bytes(file), file.name, options, "")


def with_user_groups(
    sides: Sequence[Folder], locations: Sequence[Location], table: Table | None, options: Manifest
) -> list[pl.DataFrame]:
    """The `path` and `user_group` of each side's images, or nothing if no groups are named.

    `table` describes both sides. Without one, a group column is read from each side's own metadata.
    """
    if not (options.group_column or options.group_pattern):
        return []
    paths = [side.images["path"].to_list() for side in sides]
    if options.group_pattern:
        groups = [groups_by_pattern(side, options.group_pattern) for side in paths]
    elif table:
        named = zip(_folder_names(locations), paths, strict=True)
        both = _from_table([f"{name}/{p}" for name, side in named for p in side], table, options)
        groups = [both[: len(paths[0])], both[len(paths[0]) :]]
    else:
        groups = [
            _from_table(own, _own_table(side, location, options), options)
            for own, side, location in zip(paths, sides, locations, strict=True)
        ]
    names = pl.Series([name for side in groups for name in side], dtype=pl.String).drop_nulls()
    usual = usual_spellings(dict(names.value_counts().iter_rows()))
    tables = []
    for location, own, found in zip(locations, paths, groups, strict=True):
        images = pl.DataFrame({"path": own, "user_group": pl.Series(found, dtype=pl.String)})
        lacking = images.filter(pl.col("user_group").is_null())["path"]
        if len(lacking) == len(images):
            raise RennetError(
                f"No image in {location} has a group. Its images include {some(lacking.head(2))}.",
                "Check that the table or the pattern fits those paths.",
            )
        if len(lacking):
            note(f"In no group, and so checked only for copies, in {location}: {some(lacking)}.")
        tables.append(images.with_columns(pl.col("user_group").replace(usual)))
    return tables


def _folder_names(locations: Sequence[Location]) -> list[str]:
    """What a row may call each side: its name with no extension, and enough parents to differ."""
    parts = []
    for location in locations:
        path = location.absolute() if isinstance(location, Path) else PurePosixPath(str(location))
        is_folder = isinstance(path, Path) and path.is_dir()
        parts.append([*path.parts[1:-1], path.name if is_folder else path.name.partition(".")[0]])
    depths = range(1, max(map(len, parts)) + 1)
    depth = next((n for n in depths if parts[0][-n:] != parts[1][-n:]), 1)
    return ["/".join(side[-depth:]) for side in parts]


def _own_table(side: Folder, location: Location, options: Manifest) -> Table:
    read = reader_by_path(side.files, side.sources)
    if table := find_table(side.files, read, None, options):
        return table
    raise RennetError(
        f"--group-column needs a table, and {location} has no metadata of its own.",
        "Give the table with --labels, or use --group-pattern.",
    )


def _from_table(paths: list[str], table: Table, options: Manifest) -> list[str | None]:
    # The table need have no labels, so its groups stand in for them.
    find_columns(table, options.model_copy(update={"label_column": FOLDER}))  # For its messages.
    options = options.model_copy(update={"label_column": options.group_column})
    files = label_files(paths, [True] * len(paths), table, options).files
    if len(unclear := files.filter(pl.col("reason").is_in(["ambiguous_row", "rows_disagree"]))):
        raise RennetError(
            f"The group of {unclear['path'][0]!r} is not clear: {unclear['detail'][0]}.",
            "Give each image one row, with its folder in its path, as in train/001.jpg.",
        )
    return files["user_group"].to_list()
