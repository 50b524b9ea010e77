"""Each file's label, split and group, from a manifest or else from its folders."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import polars as pl

from rennet.archive.layout import NO_ROLES, Roles, place_files, usual_spellings
from rennet.archive.manifests.columns import Columns, Table, find_columns, option
from rennet.archive.manifests.matching import FileIndex, Match
from rennet.archive.manifests.values import groups_by_pattern, read_labels, read_splits
from rennet.archive.split_words import read_split_name
from rennet.archive.system_files import is_system_file
from rennet.base.errors import RennetError, some
from rennet.base.spelling import label_key
from rennet.config import Manifest

NO_OPTIONS = Manifest()
PLACES = pl.Schema(
    dict.fromkeys(["path", "label", "given", "user_group", "reason", "detail"], pl.String)
)
UNMATCHED = pl.Schema(dict.fromkeys(["row", "image", "label", "reason", "detail"], pl.String))


@dataclass(frozen=True)
class Labelled:
    """What a manifest, or the folders, say about an archive.

    `files` has `PLACES` for each path, in order. Its `reason` says why a file has no usable label.
    `other_columns` has `path` and the manifest's remaining columns, for each file that has a row.
    `unmatched` has `UNMATCHED` for each row that names no file, or several.
    """

    files: pl.DataFrame
    other_columns: pl.DataFrame
    unmatched: pl.DataFrame


def label_files(
    paths: Sequence[str],
    is_image: Sequence[bool],
    table: Table | None = None,
    options: Manifest = NO_OPTIONS,
    roles: Roles = NO_ROLES,
) -> Labelled:
    """Label each file by its row of `table`. What the table does not say, the folders do."""
    files = pl.DataFrame({"path": paths}, schema={"path": pl.String})
    columns = find_columns(table, options) if table else None
    if table and columns:
        rows = _read_rows(table, columns, options)
        rows_of, doubtful, unmatched = _match_rows(paths, is_image, table, rows)
        places = _place_by_rows(paths, rows, rows_of, doubtful)
        other_columns = _other_columns(table, columns, rows_of)
        if not rows_of and (columns.label or table.origin == "given"):
            raise _no_match(table, columns, unmatched, files.filter(pl.Series(is_image))["path"])
    else:
        _refuse_columns(options)
        places = files.with_columns(pl.lit(None, pl.String).alias(c) for c in list(PLACES)[1:])
        other_columns, unmatched = files.clear(), UNMATCHED.to_frame()

    by_folder = not (columns and columns.label)
    if by_folder or not (columns and columns.split):
        found = place_files(paths, is_image, roles, refuse_ambiguity=by_folder)
        given = pl.Series([place.given for place in found], dtype=pl.String)
        places = places.with_columns(given=pl.coalesce("given", given))
        if by_folder:
            labels = pl.Series([place.label for place in found], dtype=pl.String)
            places = _with_folder_labels(places, labels, bool(columns and columns.group))
    if options.group_pattern:
        places = places.with_columns(user_group=_groups(paths, is_image, options.group_pattern))
    return Labelled(_without_left_out(places, options.leave_out), other_columns, unmatched)


def _read_rows(table: Table, columns: Columns, options: Manifest) -> pl.DataFrame:
    """Each row's `image`, `label`, `split` and `group`, in their usual spellings."""
    blank = [None] * len(table.cells)
    values = {
        "where": table.where,
        "image": table.cells[columns.path],
        "label": _respelled(read_labels(table, columns.label, options)) if columns.label else blank,
        "split": read_splits(table, columns.split) if columns.split else blank,
        "group": _respelled(table.cells[columns.group].to_list()) if columns.group else blank,
    }
    return pl.DataFrame(values, schema=dict.fromkeys(values, pl.String))


def _respelled(names: Sequence[str | None]) -> list[str | None]:
    counts = pl.Series("name", names, dtype=pl.String).drop_nulls().value_counts()
    usual = usual_spellings(dict(counts.iter_rows()))
    return [None if name is None else usual[name] for name in names]


def _match_rows(
    paths: Sequence[str], is_image: Sequence[bool], table: Table, rows: pl.DataFrame
) -> tuple[dict[str, list[int]], dict[str, str], pl.DataFrame]:
    """Each file's rows, the files that share a row with another, and the rows with no one file."""
    images = FileIndex([path for path, image in zip(paths, is_image, strict=True) if image])
    # A row may name a failed download. But an id does not mean the caption beside an image.
    everything = FileIndex([path for path in paths if not is_system_file(path)])
    table_split = read_split_name(PurePosixPath(table.name).stem).role
    matches = []
    for image, split, folder in zip(rows["image"], rows["split"], table.folders, strict=True):
        match = everything.find(image, folder) if image else Match([])
        if len(match.paths) > 1 and (among_images := images.find(image, folder)).paths:
            match = among_images
        matches.append(_in_split(match, split or table_split))
    certain = {match.paths[0] for match in matches if len(match.paths) == 1 and not match.loose}

    rows_of: dict[str, list[int]] = defaultdict(list)
    doubtful: dict[str, str] = {}
    unmatched = []
    described = rows.select("where", "image", "label").iter_rows()
    for number, (match, (where, image, label)) in enumerate(zip(matches, described, strict=True)):
        if len(match.paths) > 1:
            fits = some(match.paths[:3]) + (" and more" if len(match.paths) > 3 else "")
            unmatched.append((where, image, label, "several_files", fits))
            if match.paths[0] not in doubtful or match.paths[-1] not in doubtful:
                doubtful |= dict.fromkeys(match.paths, f"{where}: {image!r} fits {fits}")
        elif not match.paths or (match.loose and match.paths[0] in certain):
            unmatched.append((where, image, label, "no_file", None))
        else:
            rows_of[match.paths[0]].append(number)
    return dict(rows_of), doubtful, pl.DataFrame(unmatched, schema=UNMATCHED, orient="row")


def _in_split(match: Match, split: str | None) -> Match:
    """Of `train/1.jpg` and `test/1.jpg`, a row of the training set means the first."""
    if not split or not 1 < len(match.paths) <= 3:
        return match
    inside = [
        path
        for path in match.paths
        if any(read_split_name(folder).role == split for folder in path.split("/")[:-1])
    ]
    return Match(inside, match.loose) if len(inside) == 1 else match


def _place_by_rows(
    paths: Sequence[str],
    rows: pl.DataFrame,
    rows_of: dict[str, list[int]],
    doubtful: dict[str, str],
) -> pl.DataFrame:
    values = rows.select("label", "split", "group").rows()
    places = []
    for path in paths:
        numbers = rows_of.get(path, [])
        if not numbers:
            reason = "ambiguous_row" if path in doubtful else "no_row"
            places.append((path, None, None, None, reason, doubtful.get(path)))
            continue
        said = [sorted({values[n][column] for n in numbers} - {None}) for column in range(3)]
        label, split, group = (options[0] if len(options) == 1 else None for options in said)
        if clash := next((options for options in said if len(options) > 1), None):
            detail = f"{rows['where'][numbers[0]]} and later rows give it {some(clash)}"
            places.append((path, None, split, group, "rows_disagree", detail))
        elif label is None:
            places.append((path, None, split, group, "blank_label", rows["where"][numbers[0]]))
        else:
            places.append((path, label, split, group, None, None))
    return pl.DataFrame(places, schema=PLACES, orient="row")


def _with_folder_labels(places: pl.DataFrame, labels: pl.Series, grouped: bool) -> pl.DataFrame:
    """Label by folder. If the table gives groups, a file whose group is unknown could leak."""
    stands = pl.col("reason").is_in(["no_row", "ambiguous_row", "rows_disagree"] if grouped else [])
    return places.with_columns(label=labels).with_columns(
        reason=pl.when(pl.col("label").is_null())
        .then(pl.lit("no_label"))
        .when(stands)
        .then("reason"),
        detail=pl.when(stands).then("detail"),
    )


def _groups(paths: Sequence[str], is_image: Sequence[bool], pattern: str) -> pl.Series:
    groups = pl.Series(_respelled(groups_by_pattern(paths, pattern)), dtype=pl.String)
    if any(is_image) and groups.filter(pl.Series(is_image)).is_null().all():
        example = paths[list(is_image).index(True)]
        raise RennetError(
            f"The group pattern {pattern} matches no image's path, such as {example!r}.",
            f"Give {option('group_pattern')} a regular expression such as 'patient(\\d+)'.",
        )
    return groups


def _without_left_out(places: pl.DataFrame, leave_out: Sequence[str]) -> pl.DataFrame:
    keys = set(map(label_key, leave_out))
    labels = places["label"].drop_nulls().unique() if keys else []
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
        if getattr(options, key):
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
