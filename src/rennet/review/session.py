"""A review session: the galleries of the last run, and the decisions that can be undone."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rennet.archive.snapshot import INDEX_NAME, Snapshot, Stored
from rennet.base.errors import RennetError
from rennet.curation import decisions
from rennet.curation.path_finder import PathFinder
from rennet.filtering.filter_labels import FilterLabel
from rennet.project.paths import (
    AUDIT_TABLES,
    CLEANSE,
    FILTERED,
    GROUPS,
    LEDGER,
    LINKS,
    MERGE_MAP,
    SNAPSHOT,
    VAL_DOUBTS,
    Project,
)
from rennet.review.copies import CopyGallery
from rennet.review.filtering import FilterGallery
from rennet.review.gallery import Gallery, reviewable
from rennet.review.labels import LabelGallery
from rennet.review.merges import MergeGallery

# Few enough that the filter is refitted often.
BATCH = 10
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
    f"{AUDIT_TABLES}/leaks.csv",
    f"{AUDIT_TABLES}/merge_suggestions.csv",
)


class NewRunError(RennetError):
    """The request comes from a page that shows an earlier run."""


@dataclass(frozen=True)
class ShownRun:
    """A run's galleries, and the images that they may show. Its `id` is a digest of its outputs."""

    id: str
    images: dict[str, Stored]
    galleries: dict[str, Gallery]


class Session:
    """The state behind the page. It shows the last run, and reloads when a new one ends.

    Requests arrive on several threads, and other servers may be open, so each write takes a lock. A
    request may name the `run` that its page shows, and is refused if that is not the last.
    """

    def __init__(self, project: Project, given_labels: Sequence[FilterLabel] = ()) -> None:
        """`given_labels` are filter labels that count besides those in `curation/`."""
        decisions.restore_decisions(project)
        self.project, self._stamps = project, _stamps(project)
        self._given_labels = given_labels
        self._run = _load(project, _run_id(project), given_labels)
        self._edits: list[tuple[str, str, decisions.Edit]] = []

    def image(self, md5: str) -> Stored | None:
        return self._run.images.get(md5)

    def describe(self) -> list[dict[str, Any]]:
        with decisions.changing_curation(self.project):
            run = self._last_run()
        about = "title", "question", "when_empty", "table", "names"
        return [
            {"name": name, "run": run.id, "actions": list(map(asdict, gallery.actions))}
            | {key: getattr(gallery, key) for key in about}
            for name, gallery in run.galleries.items()
        ]

    def items(self, gallery: str, shown: list[str], run: str = "") -> list[dict[str, Any]]:
        with decisions.changing_curation(self.project):
            current = self._gallery(gallery, run, "There is a new run.")
        return list(map(asdict, current.items(set(shown), BATCH)))

    def decide(
        self, gallery: str, item: str, key: str, text: str = "", run: str = ""
    ) -> dict[str, str]:
        with decisions.changing_curation(self.project):
            current = self._gallery(gallery, run, "Not saved: that card was of an earlier run.")
            if key not in [action.key for action in current.actions]:
                raise KeyError(key)
            rows, said = current.decide(item, key, text)
            self._edits.append(
                (gallery, item, decisions.record(self.project, current.table, rows, current.check))
            )
        return {"decided": said}

    def undo(self) -> dict[str, str]:
        with decisions.changing_curation(self.project):
            if not self._edits:
                raise RennetError("There is nothing to undo.", "")
            gallery, item, edit = self._edits.pop()
            decisions.undo(self.project, edit)
        return {"gallery": gallery, "item": item}

    def _gallery(self, name: str, run: str, refusal: str) -> Gallery:
        last = self._last_run()
        if run and run != last.id:
            raise NewRunError(refusal, "These are the cards of the last run.")
        return last.galleries[name]

    def _last_run(self) -> ShownRun:
        if (stamps := _stamps(self.project)) != self._stamps:
            if missing := self._stamps.keys() - stamps.keys():  # DVC deletes a stage's outputs.
                raise RennetError(
                    f"{min(missing)} is gone, so a run is under way or has failed.",
                    "Nothing can be decided until `dvc repro` has finished.",
                )
            if (id := _run_id(self.project)) != self._run.id:
                self._run = _load(self.project, id, self._given_labels)
            self._stamps = stamps
        return self._run


def _stamps(project: Project) -> dict[str, tuple[int, int]]:
    """Each output's size and time of change, which are cheap enough to compare at each request."""
    stats = {name: (project / name).stat() for name in SHOWN if (project / name).exists()}
    return {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}


def _run_id(project: Project) -> str:
    digest = hashlib.sha256()
    for name in _stamps(project):
        digest.update((project / name).read_bytes())
    return digest.hexdigest()


def _load(project: Project, id: str, given_labels: Sequence[FilterLabel]) -> ShownRun:
    images, snapshot = reviewable(project), Snapshot(project / SNAPSHOT)
    finder = PathFinder(project.read(LEDGER))
    galleries: dict[str, Gallery] = {
        "filter": FilterGallery(project, images, finder, given_labels),
        "labels": LabelGallery(project, images, finder),
        "copies": CopyGallery(project, images),
        "merges": MergeGallery(project, images),
    }
    return ShownRun(id, snapshot.by_md5(images["md5"]), galleries)
