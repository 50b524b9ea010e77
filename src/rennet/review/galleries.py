"""The page's calls on the four galleries. Each gallery is built when it is first asked for."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from rennet.curation.decisions import Change
from rennet.review.copies import CopyGallery
from rennet.review.filtering import FilterGallery
from rennet.review.gallery import Gallery
from rennet.review.labels import LabelGallery
from rennet.review.merges import MergeGallery
from rennet.review.run import Run
from rennet.review.session import Session

Json = dict[str, Any]

# Few enough that the filter is refitted often.
BATCH = 10
GALLERIES: dict[str, Callable[[Run], Gallery]] = {
    "filter": lambda run: FilterGallery(run.project, run.images, run.ledger, run.given_labels),
    "labels": LabelGallery,
    "copies": CopyGallery,
    "merges": MergeGallery,
}


class Galleries:
    def __init__(self, session: Session) -> None:
        self.session = session

    def items(self, gallery: str, shown: list[str], run: str = "") -> list[Json]:
        return list(map(asdict, self._gallery(gallery, run).items(set(shown), BATCH)))

    def cards(self, gallery: str, ids: list[str], run: str = "") -> list[Json]:
        return list(map(asdict, self._gallery(gallery, run).cards(ids)))

    def progress(self, gallery: str, run: str = "") -> Json:
        return asdict(self._gallery(gallery, run).progress())

    def merged_classes(self, run: str = "") -> list[str]:
        return self.session.run(run).once(MergeGallery).classes()

    def decide(
        self, gallery: str, item: str, key: str, text: str = "", sure: bool = False, run: str = ""
    ) -> Json:
        """Save an answer. If it has a warning and the user is not yet `sure`, only return that."""
        with self.session.deciding(run) as last:
            current = last.once(GALLERIES[gallery])
            if key not in set(current.keys):
                raise KeyError(key)
            verdict = current.decide(item, key, text)
            if verdict.warning and not sure:
                return {"warning": asdict(verdict.warning)}
            change = Change(current.table, verdict.rows, check=current.check)
            self.session.record(gallery, verdict.answer.said, [change], item)
        return {"decided": asdict(verdict.answer), "card": verdict.card or item}

    def _gallery(self, name: str, run: str) -> Gallery:
        return self.session.run(run).once(GALLERIES[name])
