"""The labels and other fields that a container stores beside each image."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from urllib.parse import unquote

import polars as pl

from rennet.archive.containers.folders import without_shards
from rennet.archive.containers.names import may_be_image
from rennet.archive.containers.sidecars import Record, find_sidecars, read_rows, read_sidecars
from rennet.archive.layout import Place, place_files
from rennet.archive.manifests.columns import is_label_name
from rennet.archive.manifests.reading import as_text
from rennet.archive.system_files import is_system_file
from rennet.base.errors import RennetError
from rennet.base.limits import MOST_RECORD_BYTES
from rennet.base.progress import note
from rennet.curation.tables import column_key

# What img2dataset adds to each record. None of it is a label, however it repeats.
DOWNLOAD_FIELDS = frozenset(
    {"url", "key", "status", "error_message", "exif", "md5", "sha256", "sha512"}
    | {"width", "height", "original_width", "original_height"}
)
# Records that are keyed by ids would otherwise give a column each.
MOST_FIELDS = 200
# A field repeats like labels if at least this share of the images have a value that so many share.
REPEATED_SHARE, REPEATS = 0.9, 3
EXPORT_MARK = ".rennet-export.json"


def read_records(listing: pl.DataFrame, read: Callable[[str], bytes]) -> pl.DataFrame | None:
    """One row per image that has a record, or None if the archive's labels are not in records.

    All columns are text. `path` is the image's path in `listing`, and the others are the record's
    own fields. `read` returns the bytes of a listed file.

    Outside shards, class folders come first, and what lies beside an image is only an annotation.
    """
    files = listing.filter(pl.col("problem").is_null())
    if not files["path"].str.contains(r"\.(jsonl?|cls|txt)$").any():
        return None
    paths = [path for path in files["path"] if not is_system_file(path)]
    images = list(filter(may_be_image, paths))
    small = set(files.filter(pl.col("size") <= MOST_RECORD_BYTES)["path"])
    sidecars = find_sidecars(images, small)
    records = dict(read_rows(paths, read))
    if not records and not sidecars:
        return _of_exported_folders(paths, images)

    sharded = bool(records) or _lie_in_shards(sidecars, paths, read)
    if not sharded and 2 * len(sidecars) <= len(images):
        return None
    places = _places(paths, refuse_ambiguity=False)
    in_folders = len({place.label for place in places.values()} - {None}) > 1
    if not sharded and (in_folders or not places):
        return None
    # Hugging Face keeps each configuration of a data set in a folder, and those are no classes.
    in_folders &= not (records and _have_field_like_labels(records, places))
    records |= {image: read_sidecars(beside, read) for image, beside in sidecars.items()}
    if in_folders and not _are_downloads(records, places) and not _have_labels(records):
        if not (places := _places(paths, refuse_ambiguity=True)):
            return None  # Labelling by folder says what is wrong with them.
        unlabelled = {image: records.get(image, {}) for image in images}
        records = {image: own | {"label": places[image].label} for image, own in unlabelled.items()}
    return _with_label(_as_table(records, places))


def _places(paths: Sequence[str], refuse_ambiguity: bool) -> dict[str, Place]:
    """What the folders say of each file. Nothing, if they can't be understood."""
    is_image = list(map(may_be_image, paths))
    try:
        places = place_files(paths, is_image, refuse_ambiguity=refuse_ambiguity)
    except RennetError:
        return {}
    return dict(zip(paths, places, strict=True))


def _lie_in_shards(
    sidecars: Mapping[str, list[str]], paths: Sequence[str], read: Callable[[str], bytes]
) -> bool:
    if without_shards({image.rpartition("/")[0] for image in sidecars}, paths):
        return True
    # img2dataset's folders, even if the files beside them were deleted.
    first = next(iter(sidecars))
    return _is_download(first, read_sidecars(sidecars[first], read))


def _is_download(image: str, record: Record) -> bool:
    """Whether the image lies where img2dataset put it: its key starts with its folder's number."""
    numbered = re.search(r"(?:^|/)(\d+)/\1\d+\.\w+$", image)
    return bool(numbered) and record.keys() >= {"url", "key", "status"}


def _are_downloads(records: Mapping[str, Record], places: Mapping[str, Place]) -> bool:
    """Whether the folders that would be classes are img2dataset's numbered shards."""
    image, record = next(iter(records.items()))
    label = places.get(image, Place(None, None)).label or ""
    return _is_download(image, record) and label.endswith(image.split("/")[-2])


def _have_labels(records: Mapping[str, Record]) -> bool:
    return any(map(is_label_name, {name for record in records.values() for name in record}))


def _have_field_like_labels(records: Mapping[str, Record], places: Mapping[str, Place]) -> bool:
    """Whether a field repeats as labels do, and is more than another name for the folders."""
    table = _as_table(records, places)
    folders = pl.Series([places[path].label if path in places else None for path in table["path"]])
    return any(
        _repeats(field) and pl.DataFrame([field, folders]).n_unique() > folders.n_unique()
        for field in table
        if field.name not in {*DOWNLOAD_FIELDS, "path", "split", "caption"}
    )


def _as_table(records: Mapping[str, Record], places: Mapping[str, Place]) -> pl.DataFrame:
    """The records as text. The names of the files give `split`, if they name any."""
    counts = Counter(name for record in records.values() for name in record)
    kept = {name for name, _ in counts.most_common(MOST_FIELDS)}
    if len(counts) > MOST_FIELDS:
        records = {path: {k: v for k, v in r.items() if k in kept} for path, r in records.items()}
    paths = sorted(records)
    own = {"path": pl.Series(paths, dtype=pl.String)}
    given = [places[path].given if path in places else None for path in paths]
    if any(given):
        own["split"] = pl.Series(given, dtype=pl.String)
    for column in as_text(records[path] for path in paths):
        name = column.name
        while name in own or column_key(name) in ("path", "split" if any(given) else "path"):
            name = f"original_{name}"
        own[name] = column
    return pl.DataFrame(own)


def _with_label(table: pl.DataFrame) -> pl.DataFrame:
    """Prefer a class's name to its number, and take captions that are in fact labels."""
    if {"label", "label_name"} <= set(table.columns):
        if table["label"].str.contains(r"^-?\d+$").all():
            return table.with_columns(label="label_name").drop("label_name")
    elif "caption" in table.columns and not any(map(is_label_name, table.columns)):
        fields = [name for name in table.columns if name not in {*DOWNLOAD_FIELDS, "split"}]
        if [name for name in fields if _repeats(table[name])] == ["caption"]:
            note("The records have no label, so their captions are used: they repeat as labels do.")
            return table.with_columns(label="caption")
    return table


def _repeats(values: pl.Series) -> bool:
    counts = values.drop_nulls().unique_counts()
    common = counts.filter(counts >= REPEATS)
    return len(common) > 1 and common.sum() >= REPEATED_SHARE * len(values)


def _of_exported_folders(paths: Sequence[str], images: Sequence[str]) -> pl.DataFrame | None:
    """The labels of Rennet's own `imagefolder` export, if it had to escape a folder's name."""
    roots = tuple(path.removesuffix(EXPORT_MARK) for path in paths if path.endswith(EXPORT_MARK))
    if len(roots) != 1:
        return None
    images = [image for image in images if image.startswith(roots)]
    parts = {image: image.removeprefix(roots[0]).split("/") for image in images}
    rows = [
        (image, unquote(own[1]), own[0], own[1]) for image, own in parts.items() if len(own) == 3
    ]
    if all(label == folder for _, label, _, folder in rows):
        return None
    return pl.DataFrame([row[:3] for row in rows], schema=["path", "label", "split"], orient="row")
