"""Finding the images of a manifest that is given in place of an archive."""

import os
import posixpath
from pathlib import Path

from rennet.archive.containers.names import is_parquet
from rennet.archive.manifests.columns import FOLDER, find_columns, with_one_hot_label
from rennet.archive.manifests.matching import FileIndex
from rennet.archive.manifests.reading import SUFFIXES, read_manifest
from rennet.archive.opening import Wanted, open_archive
from rennet.base.errors import RennetError, some
from rennet.config import Manifest
from rennet.curation.tables import table_bytes
from rennet.project.locations import Location, Url


def is_manifest(location: Location) -> bool:
    """Whether `location` is a table of labels. Parquet is one only if it holds no images."""
    if isinstance(location, Url):
        return location.name.lower().endswith(SUFFIXES) and not is_parquet(location.name)
    if location.is_file() and is_parquet(location.name):
        from rennet.archive.containers.parquet import is_plain_table  # Arrow is slow to import.

        return is_plain_table(location)
    return location.is_file() and location.name.lower().endswith((*SUFFIXES, ".json", ".xls"))


def archive_of(file: Location, options: Manifest) -> tuple[Location, Wanted | None, Manifest]:
    """The folder that holds a manifest's images, which of its paths to look at, and the options.

    That is the table's own folder, unless its rows lead out of it. Only the folders that hold a
    named image are wanted, since a table may lie among unrelated downloads.
    """
    options = options.model_copy(update={"file": str(file)})
    if isinstance(file, Url):
        return Url(file.text.rpartition("/")[0]), None, options
    table, root = read_manifest(table_bytes(file), file.name, options), file.parent.resolve()
    table = with_one_hot_label(table, options)
    if table.cells.width == 1 and not options.label_column:  # It is a plain list of files.
        options = options.model_copy(update={"label_column": FOLDER})
    names = table.cells[find_columns(table, options).path].drop_nulls().to_list()
    places = (os.path.normpath(root / name.replace("\\", "/")) for name in names)
    if 2 * len(on_disk := list(filter(os.path.isfile, places))) > len(names):
        common = Path(os.path.commonpath(list(map(os.path.dirname, on_disk))))
        root = root if common.is_relative_to(root) else common
        paths = [Path(place).relative_to(root).as_posix() for place in on_disk]
    else:
        with open_archive(root) as archive:
            index = FileIndex([entry.path for entry in archive.entries()])
        paths = [path for name in names for path in index.find(name).paths[:3]]
    if not paths:
        raise RennetError(
            f"No row of {file.name} names a file in {root}. It starts with {some(names[:2])}.",
            "Give the folder or zip of the images as PATH, and the table with --labels.",
        )
    homes = {posixpath.dirname(path) for path in paths}
    ways = {f"{way.as_posix()}/" for home in homes for way in (Path(home), *Path(home).parents)}

    def wanted(path: str) -> bool:
        if path.endswith("/"):
            return path in ways
        return posixpath.dirname(path) in homes or f"{path}/" in ways

    return root, wanted, options
