"""The sample's filter labels, catalog and word lists.

They lie inside the sample's own archive, so they are versioned with it, and can reach no other.
"""

from pathlib import Path

from rennet.archive.snapshot import Snapshot
from rennet.config import Canonicalize
from rennet.filtering.filter_labels import FilterLabel, parse_filter_labels
from rennet.merges.tables import parse_catalog
from rennet.project.formats import parse_json
from rennet.project.paths import SAMPLE_ARCHIVE

WORD_LISTS = "rennet-sample-words.json"
FILTER_LABELS = "rennet-sample-filter-labels.csv"
CATALOG = "rennet-sample-catalog.csv"
TRUTH = "rennet-sample-truth.csv"


class Bundle:
    """For a snapshot of any other archive, everything here is empty."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.present = snapshot.by_path(WORD_LISTS) is not None

    def filter_labels(self) -> list[FilterLabel]:
        return parse_filter_labels(self._read(FILTER_LABELS), FILTER_LABELS)

    def catalog(self) -> list[list[str]]:
        return parse_catalog(self._read(CATALOG), CATALOG, Canonicalize())

    def with_word_lists(self, params: Canonicalize) -> Canonicalize:
        if not self.present:
            return params
        fix = f"Delete it from the archive, or delete {SAMPLE_ARCHIVE}/ to have it drawn again."
        words = parse_json(self._read(WORD_LISTS), Path(WORD_LISTS), fix)
        return params.model_copy(
            update={
                "query_words": words["query_words"] + params.query_words,
                "stop_list": words["stop_list"] + params.stop_list,
                "equivalents": words["equivalents"] | params.equivalents,
            }
        )

    def _read(self, path: str) -> bytes:
        stored = self._snapshot.by_path(path)
        return stored.read_bytes() if stored else b""
