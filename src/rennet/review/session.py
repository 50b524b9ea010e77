"""One sitting: the galleries, and the decisions that can be undone."""

import threading
from dataclasses import asdict
from typing import Any

from rennet.base.errors import RennetError
from rennet.config import read_yaml
from rennet.core.named_files import PathFinder
from rennet.review.copies import CopyGallery
from rennet.review.filtering import FilterGallery
from rennet.review.gallery import Gallery, reviewable
from rennet.review.labels import LabelGallery
from rennet.review.merges import MergeGallery
from rennet.store import journal
from rennet.store.project import LABEL_FIXES, LEDGER, SNAPSHOT, Project
from rennet.store.snapshot import Snapshot

# Few enough that the filter is refitted often.
BATCH = 10


class Session:
    """It shows the last run. Requests arrive on several threads, and write one at a time."""

    def __init__(self, project: Project) -> None:
        if LABEL_FIXES not in read_yaml(project / "dvc.yaml")["stages"]["split"]["deps"]:
            raise RennetError(
                f"No stage in dvc.yaml depends on {LABEL_FIXES}, so DVC would miss decisions.",
                "Run `rennet upgrade` and `dvc repro`, then `rennet review` again.",
            )
        journal.restore_decisions(project)
        images, snapshot = reviewable(project), Snapshot(project / SNAPSHOT)
        self.project, self.images = project, snapshot.by_md5(images["md5"])
        finder = PathFinder(project.read(LEDGER))
        self.galleries: dict[str, Gallery] = {
            "filter": FilterGallery(project, images, snapshot, finder),
            "labels": LabelGallery(project, images, finder),
            "copies": CopyGallery(project, images),
            "merges": MergeGallery(project, images),
        }
        self._edits: list[tuple[str, str, journal.Edit]] = []
        self._writing = threading.Lock()

    def describe(self) -> list[dict[str, Any]]:
        about = "title", "question", "when_empty", "table", "names"
        return [
            {"name": name, "actions": list(map(asdict, one.actions))}
            | {key: getattr(one, key) for key in about}
            for name, one in self.galleries.items()
        ]

    def items(self, gallery: str, shown: list[str]) -> list[dict[str, Any]]:
        return list(map(asdict, self.galleries[gallery].items(set(shown), BATCH)))

    def decide(self, gallery: str, item: str, key: str, text: str = "") -> dict[str, str]:
        own = self.galleries[gallery]
        if key not in [action.key for action in own.actions]:
            raise KeyError(key)
        with self._writing:
            rows, said = own.decide(item, key, text)
            self._edits.append(
                (gallery, item, journal.record(self.project, own.table, rows, own.check))
            )
        return {"decided": said}

    def undo(self) -> dict[str, str]:
        with self._writing:
            if not self._edits:
                raise RennetError("There is nothing to undo.", "")
            gallery, item, edit = self._edits.pop()
            journal.undo(self.project, edit)
        return {"gallery": gallery, "item": item}
