"""Each file's label, split and group, from a manifest or else from its folders."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from rennet.archive.layout import NO_ROLES, Roles, place_files, usual_spellings
from rennet.archive.manifests.columns import FOLDER, Columns, Table, find_columns, option
from rennet.archive.manifests.matching import UNMATCHED, Pairing, pair_rows
from rennet.archive.manifests.values import groups_by_pattern, read_groups, read_labels, read_splits
from rennet.base.errors import RennetError, some
from rennet.base.spelling import label_key
from rennet.config import Manifest

NO_OPTIONS = Manifest()
PLACES = pl.Schema(
    dict.fromkeys(["path", "label", "given", "user_group", "reason", "detail"], pl.String)
)


@dataclass(frozen=True)
class Labelled:
    """What a manifest, or the folders, say about an archive.

    `files` has `PLACES` for each path, in order. Its `reason` says why a file has no usable label.
    `other_columns` has `path` and the manifest's remaining columns, for each file that has a row.
    `unmatched` has `UNMATCHED` for each row that names no file, or several.
    `above` has the names that the rows give to the archive's own folder.
    """

    files: pl.DataFrame
    other_columns: pl.DataFrame
    unmatched: pl.DataFrame
    above: frozenset[str] = frozenset()


def label_files(
    paths: Sequence[str],
    is_image: Sequence[bool],
    table: Table | None = None,
    options: Manifest = NO_OPTIONS,
    roles: Roles = NO_ROLES,
) -> Labelled:
    """Label each file by its row of `table`. What the table does not say, the folders do."""
    labelled = label_without_folders(paths, is_image, table, options)
    places = labelled.files
    columns = find_columns(table, options) if table else Columns("path", None, None, None)
    if table and table.labels_from:
        # The other options name columns of the user's table.
        own_options = Manifest(class_names=options.class_names)
        own = label_files(paths, is_image, table.labels_from, own_options, roles).files
        places = places.with_columns(given=pl.coalesce("given", own["given"]))
        places = _with_folder_labels(places, own["label"], grouped=bool(columns.group))
    elif not columns.label or not columns.split:
        found = place_files(paths, is_image, roles, refuse_ambiguity=not columns.label)
        given = pl.Series([place.given for place in found], dtype=pl.String)
        labels = pl.Series([place.label for place in found], dtype=pl.String)
        places = places.with_columns(given=pl.coalesce("given", given))
        if not columns.label:
            places = _with_folder_labels(places, labels, grouped=bool(columns.group))
        elif table and table.origin == "metadata":
            if not options.class_names:
                places = _with_numbers_named(places, labels)
            if not columns.group:
                places = _completed_by_folders(places, labels)
    return replace(labelled, files=without_left_out(places, options.leave_out))


def label_without_folders(
    paths: Sequence[str], is_image: Sequence[bool], table: Table | None, options: Manifest
) -> Labelled:
    """The part of `label_files` that the table and the group pattern decide."""
    files = pl.DataFrame({"path": paths}, schema={"path": pl.String})
    if table:
        columns = find_columns(table, options)
        rows = _read_rows(table, columns, options)
        pairing = pair_rows(paths, is_image, table, rows)
        if not pairing.rows_of and (columns.label or table.origin == "given"):
            images = files["path"].filter(pl.Series(is_image, dtype=pl.Boolean))
            raise _no_match(table, columns, pairing.unmatched, images)
        places, unmatched = _place_by_rows(paths, table, rows, pairing), pairing.unmatched
        other_columns, above = _other_columns(table, columns, pairing.rows_of), pairing.above
    else:
        _refuse_columns(options)
        places = files.with_columns(pl.lit(None, pl.String).alias(c) for c in list(PLACES)[1:])
        other_columns, unmatched, above = files.clear(), UNMATCHED.to_frame(), frozenset()
    if options.group_pattern:
        places = places.with_columns(user_group=_groups(paths, is_image, options.group_pattern))
    return Labelled(places, other_columns, unmatched, above)


def _read_rows(table: Table, columns: Columns, options: Manifest) -> pl.DataFrame:
    """Each row's `image`, `label`, `split` and `group`, in their usual spellings."""
    blank = [None] * len(table.cells)
    values = {
        "image": table.cells[columns.path],
        "label": _respelled(read_labels(table, columns.label, options)) if columns.label else blank,
        "split": read_splits(table, columns.split) if columns.split else blank,
        "group": _respelled(read_groups(table, columns.group)) if columns.group else blank,
    }
    return pl.DataFrame(values, schema=dict.fromkeys(values, pl.String))


def _respelled(names: Sequence[str | None]) -> list[str | None]:
    counts = pl.Series("name", names, dtype=pl.String).drop_nulls().value_counts()
    usual = usual_spellings(dict(counts.iter_rows()))
    return [None if name is None else usual[name] for name in names]


def _place_by_rows(
    paths: Sequence[str], table: Table, rows: pl.DataFrame, pairing: Pairing
) -> pl.DataFrame:
    """A blank cell contradicts nothing, so a file's rows disagree only in what they fill in."""
    rows_of, doubtful = pairing.rows_of, pairing.doubtful
    values = rows.select("label", "split", "group").rows()
    places: list[tuple[str | None, ...]] = []
    for path in paths:
        numbers = rows_of.get(path, [])
        if not numbers:
            reason = "ambiguous_row" if path in doubtful else "no_row"
            places.append((path, None, None, None, reason, doubtful.get(path)))
            continue
        said = [sorted({values[n][column] for n in numbers} - {None}) for column in range(3)]
        label, split, group = (options[0] if len(options) == 1 else None for options in said)
        if clash := next((options for options in said if len(options) > 1), None):
            detail = f"{table.where[numbers[0]]} and later rows give it {some(clash)}"
            places.append((path, None, split, group, "rows_disagree", detail))
        elif label is None:
            places.append((path, None, split, group, "blank_label", table.where[numbers[0]]))
        else:
            places.append((path, label, split, group, None, None))
    return pl.DataFrame(places, schema=PLACES, orient="row")


def _with_folder_labels(places: pl.DataFrame, labels: pl.Series, grouped: bool) -> pl.DataFrame:
    """Label by folder. If the table gives groups, a file whose group is unknown could leak."""
    unknown = ["no_row", "ambiguous_row"] if grouped else []
    stands = pl.col("reason").is_in(["rows_disagree", *unknown])
    return places.with_columns(label=labels).with_columns(
        reason=pl.when(pl.col("label").is_null())
        .then(pl.lit("no_label"))
        .when(stands)
        .then("reason"),
        detail=pl.when(stands).then("detail"),
    )


def _completed_by_folders(places: pl.DataFrame, folders: pl.Series) -> pl.DataFrame:
    """If the metadata only repeats the class folders, an image that it omits has its folder's."""
    if not places.select(
        (pl.col("label").is_null() | pl.col("label").eq_missing(folders)).all()
    ).item():
        return places
    omitted = pl.col("reason").eq_missing("no_row") & folders.is_not_null()
    return places.with_columns(
        label=pl.when(omitted).then(folders).otherwise("label"),
        reason=pl.when(~omitted).then("reason"),
    )


def _with_numbers_named(places: pl.DataFrame, folders: pl.Series) -> pl.DataFrame:
    """Where each class folder holds exactly one numbered label, the folder is that label's name."""
    pairs = places.select("label", folder=folders).drop_nulls("label").unique()
    one_to_one = len(pairs) == pairs["label"].n_unique() == pairs["folder"].drop_nulls().n_unique()
    if not one_to_one or not pairs["label"].str.contains(r"^\d+$").all():
        return places
    return places.with_columns(pl.col("label").replace(pairs["label"], pairs["folder"]))


def _groups(paths: Sequence[str], is_image: Sequence[bool], pattern: str) -> pl.Series:
    groups = pl.Series(_respelled(groups_by_pattern(paths, pattern)), dtype=pl.String)
    if any(is_image) and groups.filter(pl.Series(is_image)).is_null().all():
        example = paths[list(is_image).index(True)]
        raise RennetError(
            f"The group pattern {pattern} matches no image's path, such as {example!r}.",
            f"Give {option('group_pattern')} a regular expression such as 'patient(\\d+)'.",
        )
    return groups


def without_left_out(places: pl.DataFrame, leave_out: Sequence[str]) -> pl.DataFrame:
    keys = set(map(label_key, leave_out))
    labels = places["label"].drop_nulls().unique()
    named = pl.col("label").is_in([label for label in labels if label_key(label) in keys])
    return places.with_columns(
        label=pl.when(~named).then("label"),
        reason=pl.when(named).then(pl.lit("left_out")).otherwise("reason"),
        detail=pl.when(named).then("label").otherwise("detail"),
    )


def _other_columns(table: Table, columns: Columns, rows_of: dict[str, list[int]]) -> pl.DataFrame:
    """From each file's first row."""
    used = {columns.path, columns.label, columns.split, columns.group}
    paths = sorted(rows_of)
    first = pl.Series([rows_of[path][0] for path in paths], dtype=pl.Int64)
    others = {
        "manifest_path" if column.name == "path" else column.name: column.gather(first)
        for column in table.cells
        if column.name not in used
    }
    return pl.DataFrame({"path": pl.Series(paths, dtype=pl.String), **others})


def _refuse_columns(options: Manifest) -> None:
    for key in ("path_column", "label_column", "split_column", "group_column", "class_names"):
        if getattr(options, key) and (key, options.label_column) != ("label_column", FOLDER):
            raise RennetError(
                f"{option(key)} is set, but there is no manifest.",
                "Give the table with --labels (manifest.file in params.yaml).",
            )


def _no_match(
    table: Table, columns: Columns, unmatched: pl.DataFrame, images: pl.Series
) -> RennetError:
    if not (several := unmatched.filter(reason="several_files")).is_empty():
        where, image, _, _, fits = several.row(0)
        return RennetError(
            f"No row of {table.name} names exactly one file. {where}: {image!r} fits {fits}.",
            "Write each image's folder and extension in the table, or give one of those folders "
            "as the archive.",
        )
    return RennetError(
        f"No row of {table.name} names a file in the archive. Its column {columns.path!r} holds "
        f"{some(unmatched['image'].head(2))}, and the archive has {some(images.head(2))}.",
        f"Check that the two belong together, or name another column with {option('path_column')}.",
    )
