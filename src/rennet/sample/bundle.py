"""Read the filter labels, catalog and word lists that come with the sample.

They are stored inside the sample's archive, so they are versioned with it, and never affect another
archive, for which they are empty. Only stages and commands call this module. They pass plain values
on to the topics.
"""

from pathlib import Path

from rennet.archive.snapshot import Snapshot
from rennet.config import Canonicalize
from rennet.filtering.filter_labels import FilterLabel, parse_filter_labels
from rennet.merges.tables import parse_catalog
from rennet.project.formats import parse_json
from rennet.project.paths import SAMPLE_ARCHIVE, SNAPSHOT, Project

WORD_LISTS = "rennet-sample-words.json"
FILTER_LABELS = "rennet-sample-filter-labels.csv"
CATALOG = "rennet-sample-catalog.csv"
TRUTH = "rennet-sample-truth.csv"


def is_sample(project: Project) -> bool:
    return bool(_read(project, WORD_LISTS))


def sample_filter_labels(project: Project) -> list[FilterLabel]:
    return parse_filter_labels(_read(project, FILTER_LABELS), FILTER_LABELS)


def sample_catalog(project: Project) -> list[list[str]]:
    return parse_catalog(_read(project, CATALOG), CATALOG, Canonicalize())


def with_sample_words(project: Project, params: Canonicalize) -> Canonicalize:
    """`params`, with the sample's word lists added to the user's."""
    if not (data := _read(project, WORD_LISTS)):
        return params
    fix = f"Delete it from the archive, or delete {SAMPLE_ARCHIVE}/ to have it drawn again."
    words = parse_json(data, Path(WORD_LISTS), fix)
    return params.model_copy(
        update={
            "query_words": words["query_words"] + params.query_words,
            "stop_list": words["stop_list"] + params.stop_list,
            "equivalents": words["equivalents"] | params.equivalents,
        }
    )


def _read(project: Project, path: str) -> bytes:
    stored = Snapshot(project / SNAPSHOT).by_path(path)
    return stored.read_bytes() if stored else b""
