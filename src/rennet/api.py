"""The public functions. Each imports its own machinery, so that none waits for another's."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from rennet.base.arrays import Floats, Hashes, Ints
    from rennet.gain.decomposition import Decomposition
    from rennet.images.reading import Source

StrPath = str | os.PathLike[str]


def init(
    directory: StrPath,
    archive: StrPath,
    *,
    preset: str = "default",
    merges: StrPath | None = None,
    catalog: StrPath | None = None,
    labels: StrPath | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
    class_names: StrPath | list[str] | None = None,
    leave_out: str | list[str] | None = None,
) -> None:
    """Make a git and DVC project in `directory` for an archive, ready for `dvc repro`.

    `merges` is a CSV with the columns `raw` and `canonical`, and `catalog` a CSV of known names.
    Both are copied into the project's `curation/`.

    `labels` is a manifest: a table with a row for each image, on disk or in the archive. The
    arguments after it are the params of `manifest`. `class_names` may be a file of names.
    """
    from rennet.project.locations import locate
    from rennet.scaffold.create import create_project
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
    merges, catalog = (None if path is None else Path(path) for path in (merges, catalog))
    create_project(Path(directory), locate(archive), preset, merges, catalog, manifest)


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


def restore(directory: StrPath, *, project: StrPath = ".") -> int:
    """Write the project's snapshot back as files into a new `directory`, and return their count."""
    from rennet.archive.manifests.storing import restore_manifest
    from rennet.archive.restoring import unpack
    from rennet.archive.snapshot import Snapshot
    from rennet.project.paths import SNAPSHOT, Project

    found, target = Project.find(Path(project)), Path(directory)
    return unpack(Snapshot(found / SNAPSHOT), target) + restore_manifest(found, target)


def upgrade(project: StrPath = ".") -> list[str]:
    """Bring a project's pipeline up to this version's, and return the files that changed."""
    from rennet.project.paths import Project
    from rennet.scaffold.upgrade import upgrade_project

    return upgrade_project(Project.find(Path(project)))


def pin(project: StrPath = ".", *, extend: bool = False) -> int:
    """Write the last run's split to `curation/split.csv`, and return how many images it holds.

    With `extend`, the pins that stand are kept, and each class that has no test or val images draws
    some from its training images.
    """
    from rennet.project.paths import Project
    from rennet.split.pinning import pin_split

    return pin_split(Project.find(Path(project)), extend)


def export(
    directory: StrPath,
    format: str = "imagefolder",
    *,
    labels: str = "raw",
    cleansed: bool | None = None,
    true_labels: bool = False,
    project: StrPath = ".",
) -> dict[str, int]:
    """Write the data set as `imagefolder`, `parquet`, `webdataset` or `manifest`, and count splits.

    `labels` is `raw` or `canonical`. `directory` must be new, empty, or an untouched export.
    What cleansing removed is left out, if the last run cleansed, unless `cleansed` is False. With
    `true_labels`, test gets the labels in `curation/truth.csv`, which must answer all of it.
    """
    from rennet.exporting.writing import export_dataset
    from rennet.project.paths import Project

    found = Project.find(Path(project))
    return export_dataset(found, Path(directory), format, labels, cleansed, true_labels)


def predict(
    paths: StrPath | Iterable[StrPath],
    *,
    cell: str | None = None,
    labels: str | None = None,
    top: int = 5,
    project: StrPath = ".",
) -> "pl.DataFrame":
    """The `top` labels of each image, as rows of `path`, `rank`, `label` and `probability`.

    `paths` are files or folders. A file that can't be read has one row, with its `problem`. `cell`
    is a folder's name in `data/runs`, and by default the first model's cleansed arm, or else its
    raw one. `labels` is `raw` or `canonical`, and by default what the cell was trained on.
    """
    from rennet.project.paths import Project
    from rennet.training.predicting import predict_files

    return predict_files(Project.find(Path(project)), _paths(paths), cell, labels, top)


def explain(file: StrPath, *, project: StrPath = ".") -> str:
    """What became of a file, and why. `file` is its path in the archive, or on disk."""
    from rennet.project.paths import Project
    from rennet.report.explanation import explain_file

    return explain_file(Project.find(Path(project)), os.fspath(file))


def _paths(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(one) for one in paths]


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

    files = list(thread_map(LocalFile.at, _paths(paths), at_once=32))
    distinct = {file.md5: file for file in files}
    features = embed_images(distinct, Embed(model=model, pretrained=pretrained))
    row_of = {md5: row for row, md5 in enumerate(distinct)}
    return features[[row_of[file.md5] for file in files]].astype("float32")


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
    import polars as pl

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
        images = folder.images.with_columns(label=pl.lit(None, pl.String))  # So, no scenes.
        table = duplicates_table(folder.files, link_images(images, folder.sources, _clip, params))
        if target and table["keep"].any():
            write_kept(source, folder, table.filter("keep")["path"], target, link)
    return table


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


def group_hashes(dhash: "Hashes", ahash: "Hashes", radius: int = 2) -> "Ints":
    """Join rows whose dHash and aHash each differ by at most `radius` bits, transitively.

    Both are uint64 arrays of one length. The search is exact. Returns a group id per row,
    numbered from 0 in order of first appearance.
    """
    from rennet.copies import hash_search

    return hash_search.group_hashes(dhash, ahash, radius)


def decompose(
    probs: Any,
    labels: Any,
    merge_map: Any,
    *,
    classes: Any = None,
    retrained: Any = None,
    retrained_classes: Any = None,
    groups: Any = None,
    draws: int = 10_000,
    resamples: int = 5_000,
    seed: int = 42,
) -> "Decomposition":
    """Split the gain from merging a model's classes into an easier task and what retraining adds.

    Every input is an array, or the path of a .npy, CSV or Parquet file. `probs` is (images, raw
    classes), as probabilities or logits, and `retrained` is (images, canonical classes); for
    several seeds give a list of each. `labels` are raw, as indices or as names from `classes`.
    `merge_map` is a CSV or a dict from raw to canonical, and a class that it leaves out keeps its
    name. Images with one value of `groups` are resampled together.

    >>> probs = [[0.4, 0.3, 0.3], [0.1, 0.8, 0.1]]
    >>> found = decompose(probs, ["c", "b"], {"b": "x", "c": "x"}, classes=["a", "b", "c"])
    >>> found.raw, found.argmax_mapped, found.rescored
    (0.5, 0.5, 1.0)
    """
    from rennet.base.errors import RennetError
    from rennet.config import Evaluate
    from rennet.gain.any_model import decompose_inputs

    if min(draws, resamples) < 1 or not 0 <= seed < 2**32:
        raise RennetError(
            f"draws is {draws}, resamples is {resamples} and seed is {seed}.",
            "Give at least one draw and one resample, and a seed from 0 to 2^32 - 1.",
        )
    params = Evaluate(draws=int(draws), resamples=int(resamples), seed=int(seed))
    return decompose_inputs(
        probs, labels, merge_map, classes, retrained, retrained_classes, groups, params
    )


def canonicalize(
    names: StrPath | Iterable[str],
    catalog: StrPath | None = None,
    *,
    merges: StrPath | None = None,
    preset: str = "default",
    stop_list: Iterable[str] = (),
    accept: str | None = None,
) -> "pl.DataFrame":
    """Give each label its `canonical` name, and the one `proposed` by the paper's name rule.

    `names` is a list, a text file of names, or an archive. `merges` is a CSV of your own, which
    comes before the rule. `preset` supplies word lists, and `stop_list` adds to its stop-list.
    `accept` is `safe` or `all`, as in `params.yaml`, and by default the preset's. The columns are
    those of a project's `data/merge_map.csv`.

    >>> canonicalize(["Cheddar", "mature cheddar"]).select("canonical", "proposed").rows()
    [('Cheddar', 'cheddar'), ('mature cheddar', 'cheddar')]
    """
    from rennet.base.errors import RennetError
    from rennet.merges.from_names import canonicalize_names
    from rennet.presets import preset_params

    params = preset_params(preset, archive=".")
    stopped = [*params.canonicalize.stop_list, *stop_list]
    accept = (accept or params.canonicalize.accept).lower()
    if accept not in ("safe", "all"):
        raise RennetError(f"accept is {accept!r}.", "Choose safe or all.")
    words = params.canonicalize.model_copy(update={"stop_list": stopped, "accept": accept})
    known, own = (None if path is None else Path(path) for path in (catalog, merges))
    return canonicalize_names(names, known, own, words, params.split.min_images)


def cache_usage() -> "pl.DataFrame":
    """What the cache holds: a row per `kind` of result, with `recipes`, `bytes` and `last_used`."""
    from rennet.project import cache_pruning

    return cache_pruning.cache_usage()


def prune_cache(*, older_than: float) -> int:
    """Delete the cached results that were not used for `older_than` days, or all of them for 0.

    Returns the bytes freed. It is safe beside a running job, and deletes only Rennet's own files.
    """
    from rennet.project import cache_pruning

    return cache_pruning.prune_cache(older_than)


def mcnemar(lost: int, won: int) -> float:
    """The exact two-sided p-value of a paired comparison of two models.

    `lost` counts the images that only the first gets right, and `won` those that only the second.
    """
    from rennet.numerics import statistics

    return statistics.mcnemar(lost, won)
