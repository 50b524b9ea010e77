"""Check, embed and compare images, with no project."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from rennet.api.arguments import StrPath, as_paths
from rennet.base.progress import working

if TYPE_CHECKING:
    import polars as pl

    from rennet.base.arrays import Floats, Hashes, Ints
    from rennet.images.reading import Source


@working("Checking")
def check(
    path: StrPath,
    *,
    out: StrPath | None = None,
    report: StrPath | None = None,
    labels: StrPath | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
    class_names: StrPath | list[str] | None = None,
    leave_out: str | list[str] | None = None,
    folders: Mapping[str, str] | str | None = None,
    merges: StrPath | None = None,
    verbose: bool = False,
) -> "pl.DataFrame":
    """Find what is wrong with an archive, or with the images of a manifest. Both are only read.

    There is a row per file, with its `path`, `label`, `status` and `group`, the scores `off_topic`
    and `doubt` (0 to 1, higher is worse), a `suggested` label, `keep`, and the `reason` if not.
    docs/check.md has the other columns.

    `out` gets that table as a CSV, and `report` an HTML page. `verbose` prints the summary.
    `folders` is the param `fingerprint.folders`, and the other arguments are those of `init`.
    """
    from rennet.checking.destinations import Destinations
    from rennet.checking.running import check_params, run_check
    from rennet.project.locations import locate
    from rennet.scaffold.manifest_check import manifest_options

    manifest = manifest_options(
        labels,
        class_names or [],
        leave_out or [],
        path_column=path_column,
        label_column=label_column,
        split_column=split_column,
        group_column=group_column,
        group_pattern=group_pattern,
    )
    destinations = Destinations.of(out, report, inputs=[path, labels, class_names, merges])
    merges = None if merges is None else Path(merges)
    table, summary = run_check(locate(path), check_params(manifest, folders), merges, destinations)
    if verbose:
        print(summary)
    return table


@working("Embedding")
def embed(
    paths: Iterable[StrPath], *, model: str = "ViT-B-32-quickgelu", pretrained: str = "openai"
) -> "Floats":
    """L2-normalised CLIP features as float32, a row for each path, in order.

    They are the features that the `embed` stage computes, and share its cache. A file that is no
    readable image raises `RennetError`, and the work done before it is kept.
    """
    from rennet.base.workers import thread_map
    from rennet.config import Embed
    from rennet.encoders.encoder import embed_images
    from rennet.project.checked_files import LocalFile

    files = list(thread_map(LocalFile.at, as_paths(paths), at_once=32))
    distinct = {file.md5: file for file in files}
    features = embed_images(distinct, Embed(model=model, pretrained=pretrained))
    row_of = {md5: row for row, md5 in enumerate(distinct)}
    return features[[row_of[file.md5] for file in files]].astype("float32")


@working("Finding copies")
def find_duplicates(
    path: StrPath, *, method: str = "verified", keep_to: StrPath | None = None, link: bool = False
) -> "pl.DataFrame":
    """Group the copies of each photograph in an archive, which is only read.

    There is a row per file, with its `path`, its `status` (`ok`, `unreadable` or `not_image`), the
    `reason` if it is not ok, and its `group`. One image of each group has `keep`, and the others
    name what they are a `copy_of`, with the `evidence`. `method` is `verified` or `hash`.

    `keep_to` is a new or empty folder, which gets a copy of each kept file, or with `link` a
    symbolic link to it.
    """
    from rennet.archive.in_place import open_folder
    from rennet.base.errors import RennetError
    from rennet.copies.search import link_images, search_params
    from rennet.copies.tables import duplicates_table
    from rennet.exporting.kept import checked_target, write_kept
    from rennet.project.locations import locate

    params, source = search_params(method), locate(path)
    if link and keep_to is None:
        raise RennetError("There is no folder to put the links in.", "Name one with --keep-to.")
    target = None if keep_to is None else checked_target(source, os.fspath(keep_to))
    with open_folder(source) as folder:
        links = link_images(folder.images, folder.sources, None, params)
        table = duplicates_table(folder.files, links)
        if target and table["keep"].any():
            write_kept(source, folder, table.filter("keep")["path"], target, link)
    return table


@working("Finding leaks")
def find_leaks(
    train: StrPath,
    test: StrPath,
    *,
    method: str = "verified",
    labels: StrPath | None = None,
    path_column: str | None = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
) -> "pl.DataFrame":
    """Find the images of the folder or zip `test` that give themselves away in `train`.

    There is a row per leaking file, with its `test_path`, a `train_path`, the `kind` of leak
    (`exact`, `copy`, `group` or `scene`) and the `evidence`. Neither folder is changed.

    Groups, such as patients, come from `group_pattern`, or from the `group_column` of the table
    `labels`. With no table, that column is read from each side's own metadata.
    """
    from rennet.archive.in_place import open_split
    from rennet.audit.two_sides import group_options, read_group_table, with_user_groups
    from rennet.copies.search import search_leaks, search_params
    from rennet.copies.tables import with_shared_user_groups
    from rennet.project.locations import locate

    params, locations = search_params(method), (locate(train), locate(test))
    options = group_options(labels, path_column, group_column, group_pattern)
    table = read_group_table(options)
    with open_split(*locations) as (trained, tested):
        groups = with_user_groups([trained, tested], locations, table, options)
        sources = trained.sources | tested.sources
        leaks = search_leaks(tested.images, trained.images, sources, _clip, params)
    return with_shared_user_groups(leaks, groups[1], groups[0]) if groups else leaks


def _clip(files: "Mapping[str, Source]") -> "Floats":
    from rennet.config import Embed
    from rennet.encoders.encoder import embed_images

    return embed_images(files, Embed())


@working("Grouping hashes")
def group_hashes(dhash: "Hashes", ahash: "Hashes", radius: int = 2) -> "Ints":
    """Join rows whose dHash and aHash each differ by at most `radius` bits, transitively.

    Both are uint64 arrays of one length. The search is exact. Returns a group id per row,
    numbered from 0 in order of first appearance.
    """
    from rennet.copies import hash_search

    return hash_search.group_hashes(dhash, ahash, radius)
