"""Which table labels an archive: the user's, Hugging Face's metadata, or a container's records."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from rennet.archive.containers.records import read_records
from rennet.archive.layout import place_files
from rennet.archive.manifests.columns import Table, find_columns, with_one_hot_label
from rennet.archive.manifests.matching import FileIndex, is_named_as_image
from rennet.archive.manifests.reading import SUFFIXES, read_manifest
from rennet.archive.system_files import is_system_file
from rennet.base.errors import RennetError
from rennet.base.progress import note
from rennet.config import Manifest
from rennet.curation.tables import column_key

METADATA = ("metadata.csv", "metadata.jsonl")


@dataclass(frozen=True)
class ManifestFile:
    """The user's table. `name` is its path in the archive if it lies `inside`, or its file name."""

    name: str
    data: bytes
    inside: bool = False


def find_table(
    listing: pl.DataFrame,
    read: Callable[[str], bytes],
    given: ManifestFile | None,
    options: Manifest,
) -> Table | None:
    """The archive's manifest, or None if it has only folders. `read` returns a listed file."""
    if not given:
        return _own_table(listing, read, options)
    table = read_manifest(given.data, given.name, options, given.name.rpartition("/")[0])
    table = with_one_hot_label(table, options)
    if options.label_column or find_columns(table, options).label:
        return table
    own = _own_table(listing, read, Manifest(automatic=options.automatic))
    return replace(table, labels_from=own)


def _own_table(
    listing: pl.DataFrame, read: Callable[[str], bytes], options: Manifest
) -> Table | None:
    """The archive's metadata or records, which need no option."""
    if not options.automatic:
        return None
    readable = listing.filter(pl.col("problem").is_null())["path"].to_list()
    if table := read_metadata(readable, read, options):
        if not _is_stray(table, readable, options):
            return table
        note(f"{table.name} names under half of the images, so the class folders are used instead.")
        return None
    if (records := read_records(listing, read)) is None:
        return None
    where = [f"the record of {path}" for path in records["path"]]
    cells = records.with_columns(pl.exclude("path").str.strip_chars().replace("", None))
    return Table("The archive's metadata", cells, where, [""] * len(where), "records")


def _is_stray(table: Table, paths: Sequence[str], options: Manifest) -> bool:
    """Whether metadata that no option asks for leaves out most of the images in class folders."""
    if options.path_column or options.label_column or options.split_column or options.group_column:
        return False
    images = list(filter(is_named_as_image, paths))
    try:
        places = place_files(images, [True] * len(images))
    except RennetError:
        return False
    if len({place.label for place in places} - {None}) < 2:
        return False
    in_folders = {image for image, place in zip(images, places, strict=True) if place.label}
    index, names = FileIndex(images), table.cells[find_columns(table, options).path]
    rows = zip(names.fill_null(""), table.folders, strict=True)
    named = {path for name, folder in rows for path in index.find(name, folder).paths[:1]}
    return 2 * len(named & in_folders) < len(in_folders)


def read_metadata(
    paths: Sequence[str], read: Callable[[str], bytes], options: Manifest
) -> Table | None:
    """All of Hugging Face's metadata files as one table. Each names files from its own folder."""
    tables = []
    for path in paths:
        if path.rpartition("/")[2] not in METADATA or is_system_file(path):
            continue
        data = read(path)
        words = {column_key(word) for word in re.findall(r"[\w -]+", _first_line(data))}
        if column_key(options.path_column or "file_name") not in words:
            continue
        try:
            tables.append(read_manifest(data, path, options, path.rpartition("/")[0]))
        except RennetError as error:
            needed = options.label_column or options.split_column or options.group_column
            if needed or words & {"label", "split"}:
                raise
            note(f"{path} has no labels and can't be read, so it is ignored: {error.cause}")
    if not tables:
        return None
    spelled = {column_key(name): name for table in tables[::-1] for name in table.cells.columns}
    cells = [table.cells.rename(lambda name: spelled[column_key(name)]) for table in tables]
    return replace(
        tables[0],
        cells=pl.concat(cells, how="diagonal"),
        where=[where for table in tables for where in table.where],
        folders=[folder for table in tables for folder in table.folders],
        origin="metadata",
    )


def likely_tables(paths: Sequence[str]) -> list[str]:
    """The few files that could be a manifest, the likeliest first."""
    tables = [p for p in paths if p.lower().endswith(SUFFIXES) and not is_system_file(p)]

    def rank(path: str) -> tuple[bool, int, bool, str]:
        # Kaggle's sample_submission.csv has the right columns, and made-up labels.
        unlikely, likely = (
            re.search("(?i)submission|test", path),
            re.search("(?i)label|train", path),
        )
        return bool(unlikely), path.count("/"), not likely, path

    return sorted(tables, key=rank)[:5]


def _first_line(data: bytes) -> str:
    return data[:100_000].lstrip().partition(b"\n")[0].replace(b"\0", b"").decode(errors="replace")
