"""The run that the page shows: its outputs, read on first use, and which images may be shown."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import polars as pl

from rennet.archive.snapshot import INDEX_NAME, Snapshot, Stored
from rennet.curation.path_finder import PathFinder
from rennet.filtering.filter_labels import FilterLabel
from rennet.project.csv_outputs import read_output
from rennet.project.fates import KEPT
from rennet.project.paths import (
    AUDIT_TABLES,
    CLEANSE,
    DECOMPOSITION,
    FEATURES,
    FILES,
    FILTERED,
    GROUPS,
    LEDGER,
    LINKS,
    MERGE_MAP,
    SNAPSHOT,
    TEST_PREDICTIONS,
    TRUTH_QUEUE,
    VAL_DOUBTS,
    Project,
)

T = TypeVar("T")
Stamps = dict[str, tuple[int, int]]

LEAKS = f"{AUDIT_TABLES}/leaks.csv"
MERGE_SUGGESTIONS = f"{AUDIT_TABLES}/merge_suggestions.csv"
# The outputs that decide which cards there are, and what they say.
SHOWN = (
    f"{SNAPSHOT}/{INDEX_NAME}",
    FILTERED,
    GROUPS,
    LINKS,
    MERGE_MAP,
    LEDGER,
    CLEANSE,
    VAL_DOUBTS,
    LEAKS,
    MERGE_SUGGESTIONS,
    TRUTH_QUEUE,
)
# These are read again when they change, but a page that is open stays valid.
ALSO_READ = (FEATURES, TEST_PREDICTIONS, DECOMPOSITION)


class Run:
    """One run's outputs. Its `id` is a digest of them, so it is the same for every server.

    `given_labels` are filter labels that count besides those in `curation/`. `images` are the
    rows of the `ledger` that may be shown, and `classes` the raw labels that are in the data set.
    """

    def __init__(self, project: Project, given_labels: Sequence[FilterLabel] = ()) -> None:
        self.project, self.given_labels = Project(project.root), given_labels  # With fresh params.
        self.stamps = stamps_of(project)
        digest = hashlib.sha256()
        for name in SHOWN:
            if name in self.stamps:
                digest.update((project / name).read_bytes())
        self.id = digest.hexdigest()
        self._made: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()
        self.ledger = project.read(LEDGER)
        self.images = reviewable(project, self.ledger)
        self.classes: list[str] = self.ledger.filter(KEPT)["label"].unique().sort().to_list()

    def once(self, make: Callable[["Run"], T]) -> T:
        """Return `make(self)`, which is computed on first use, and by one thread only."""
        with self._lock:
            lock = self._locks[make]
        with lock:
            if make not in self._made:
                self._made[make] = make(self)
            return cast(T, self._made[make])

    @property
    def finder(self) -> PathFinder:
        return self.once(_path_finder)

    @property
    def by_folder(self) -> pl.DataFrame:
        """The `ledger` with the archive's own labels, by which a label's fix names its image."""
        return self.once(_by_folder)

    def image(self, md5: str) -> Stored | None:
        """The stored file, if it is among `images`."""
        for shard, offset, size, _ in self.once(_shown_files).filter(md5=md5).head(1).rows():
            return Stored(self.project / SNAPSHOT / shard, offset, size, md5)
        return None

    def test_image(self, md5: str) -> Stored | None:
        """The stored file, if it is in test. Only the check of the test set may show it."""
        return self.once(_test_files).get(md5)


def _path_finder(run: Run) -> PathFinder:
    return PathFinder(run.ledger)


def _by_folder(run: Run) -> pl.DataFrame:
    return run.ledger.update(run.project.read(FILES)["path", "label"], on="path")


def _shown_files(run: Run) -> pl.DataFrame:
    """Where each image lies. A `Stored` for each would delay a large project's first pictures."""
    index = Snapshot(run.project / SNAPSHOT).index.select("shard", "offset", "size", "md5")
    return index.join(run.images, on="md5", how="semi")


def _test_files(run: Run) -> dict[str, Stored]:
    return Snapshot(run.project / SNAPSHOT).by_md5(run.ledger.filter(fate="test")["md5"])


def stamps_of(project: Project) -> Stamps:
    """Each output's size and time of change, which are cheap enough to compare at each request."""
    names = (name for name in (*SHOWN, *ALSO_READ) if (project / name).exists())
    stats = {name: (project / name).stat() for name in names}
    return {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}


def reviewable(project: Project, ledger: pl.DataFrame) -> pl.DataFrame:
    """The ledger's images that may be shown, without any that could reveal a test image.

    A whole scene is left out if it has a test image, overlaps one, or leaks one by the audit.
    """
    images = ledger.drop_nulls("scene")
    tested = images.filter((pl.col("fate") == "test").any().over("scene"))
    parts = (
        project.read(GROUPS).join(tested, on="path", how="semi")["overlaps"].explode().drop_nulls()
    )
    leaks = read_output(project / LEAKS, ["train_path", "fate"])
    reveals_test = (
        (pl.col("fate") == "test")
        | pl.col("group").is_in(parts.implode())
        | pl.col("path").is_in(leaks.filter(fate="test")["train_path"].implode())
    )
    return images.filter(~reveals_test.any().over("scene"))
