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

# Few enough that the filter is refitted often.
BATCH = 10
GALLERIES: dict[str, Callable[[Run], Gallery]] = {
    "filter": lambda run: FilterGallery(run.project, run.images, run.finder, run.given_labels),
    "labels": lambda run: LabelGallery(run.project, run.images, run.finder),
    "copies": lambda run: CopyGallery(run.project, run.images),
    "merges": lambda run: MergeGallery(run.project, run.images),
}


class Galleries:
    def __init__(self, session: Session) -> None:
        self.session = session

    def items(self, gallery: str, shown: list[str], run: str = "") -> list[dict[str, Any]]:
        current = self.session.run(run).once(GALLERIES[gallery])
        return list(map(asdict, current.items(set(shown), BATCH)))

    def decide(
        self, gallery: str, item: str, key: str, text: str = "", run: str = ""
    ) -> dict[str, str]:
        with self.session.deciding(run) as last:
            current = last.once(GALLERIES[gallery])
            rows, said = current.decide(item, key, text)
            self.session.record(gallery, said, [Change(current.table, rows, check=current.check)])
        return {"decided": said}
