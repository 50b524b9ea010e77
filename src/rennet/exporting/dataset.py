"""Collecting what every export format holds: the kept images, their classes and their files."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from rennet.archive.manifests.columns import LABEL_NAMES, PATH_NAMES
from rennet.archive.snapshot import Snapshot, Stored
from rennet.base.errors import RennetError
from rennet.base.progress import note, track
from rennet.base.workers import thread_map
from rennet.exporting.carried import carried_columns
from rennet.exporting.portable import portable
from rennet.exporting.true_labels import Corrections, current_answers, with_true_labels
from rennet.merges.tables import read_merge_map
from rennet.project.fates import KEPT
from rennet.project.paths import CLEANSE, LEDGER, MERGE_MAP, SNAPSHOT, Project
from rennet.split.units import UNIT, with_units

# What can't be in a folder's name. Hugging Face also skips a folder that starts with `.` or `__`,
# and cuts a path at `::`. A percent sign is escaped only where it would mislead.
UNSAFE = r"[/\\\x00-\x1f]|^\.|^_(?=_)|:(?=:)|%(?=[0-9A-F]{2})"
if os.name == "nt":
    UNSAFE += r'|[<>:"|?*]|[. ]$'
LONGEST_NAME = 200


@dataclass(frozen=True)
class Dataset:
    """`classes` has `index`, `label` and `folder`, in the order in which the folders sort.

    `images` has a row per exported file: `split`, `key`, `index`, `label`, `path`, `md5`, `scene`.
    Its `unit` is what the split kept whole. For the card, it also has each file's `raw` label and
    whether the user `relabelled` it. `carried` has the user's own columns, by `key`.

    `cleansed` counts the training images that cleansing left out, or is None if it is not applied.
    `corrections` is None unless test has its true labels.
    """

    classes: pl.DataFrame
    images: pl.DataFrame
    sources: dict[str, Stored]
    carried: pl.DataFrame = field(default_factory=pl.Schema({"key": pl.String}).to_frame)
    cleansed: int | None = None
    corrections: Corrections | None = None

    def with_carried(self, table: pl.DataFrame) -> pl.DataFrame:
        """`table`, which has each image's `key`, with the user's own columns after its own."""
        return table.join(self.carried, on="key", how="left", maintain_order="left")

    def files(self, images: pl.DataFrame, jpeg_only: bool = False) -> Iterator[tuple[bytes, str]]:
        """The bytes and the extension of each of `images`."""
        stored = [self.sources[md5] for md5 in images["md5"]]
        made = thread_map(lambda file: portable(file, jpeg_only), stored)
        return track(made, len(stored), "Exporting")


def gather(
    project: Project,
    canonical: bool,
    cleansed: bool | None,
    as_manifest: bool,
    true_labels: bool = False,
) -> Dataset:
    """The last run's kept images, with raw or canonical labels.

    With `cleansed` None, cleansing applies if the run cleansed. With `true_labels`, test gets the
    labels in `curation/truth.csv`. A manifest needs no files, so with `as_manifest` the snapshot
    may be absent.
    """
    ledger = project.read(LEDGER)
    images = with_units(ledger).filter(KEPT)
    images = images.with_columns(raw="label", relabelled=pl.col("reason") == "relabelled")
    if (removed := _removed_by_cleansing(project, cleansed)) is not None:
        images = images.join(removed, on="path", how="anti")
    merges = read_merge_map(project / MERGE_MAP)
    merged = images["label"].replace(merges["raw"], merges["canonical"])
    if canonical:
        images = images.with_columns(merged)
    elif (classes_left := merged.n_unique()) < images["label"].n_unique():
        note(f"The labels are raw. For the {classes_left:,} merged ones, give --labels canonical.")
    corrections = None
    if true_labels:
        images, corrections = with_true_labels(images, current_answers(project, ledger), canonical)
    labels = images["label"].unique().sort()
    classes = pl.DataFrame({"label": labels, "folder": list(map(folder_name, labels))})
    classes = classes.sort("folder").with_row_index()
    # In the order of their MD5s the classes are mixed, as a streaming reader needs.
    images = images.join(classes, on="label").sort("md5", "path")
    repeat = pl.int_range(pl.len()).over("md5")
    key = pl.when(repeat > 0).then(pl.format("{}-{}", "md5", repeat)).otherwise("md5")
    columns = "index", "label", "folder", "path", "md5", "scene", "raw", "relabelled"
    # With a column such as `category` beside `label`, `rennet init` would ask which is the label.
    avoid = [*PATH_NAMES[0], *LABEL_NAMES[0]] if as_manifest else []
    carried = carried_columns(project, images.with_columns(key=key), avoid)
    images = images.select(*columns, split="fate", key=key, unit=UNIT)
    sources = {} if as_manifest else Snapshot(project / SNAPSHOT).by_md5(images["md5"])
    count = None if removed is None else len(removed)
    return Dataset(classes, images, sources, carried, count, corrections)


def _removed_by_cleansing(project: Project, cleansed: bool | None) -> pl.DataFrame | None:
    """The training images that cleansing removed, or None if it is not to be applied."""
    if cleansed is False:
        return None
    if project.read_metrics("cleanse")["ran"]:
        return project.read(CLEANSE).filter(keep=False)
    if cleansed:
        raise RennetError(
            "The last run did not cleanse.",
            "Add cleansed to probe.arms in params.yaml, and run `dvc repro`.",
        )
    return None


def folder_name(label: str) -> str:
    """A safe and distinct folder name for a label. Most labels are left unchanged.

    >>> folder_name("../x"), folder_name("100% brie"), folder_name("a%2Fb")
    ('%2E.%2Fx', '100% brie', 'a%252Fb')
    """
    name = re.sub(UNSAFE, lambda match: f"%{ord(match[0]):02X}", label)
    if len(name.encode()) <= LONGEST_NAME:
        return name
    start = name.encode()[:LONGEST_NAME].decode(errors="ignore")
    return f"{start}-{hashlib.sha256(label.encode()).hexdigest()[:8]}"
