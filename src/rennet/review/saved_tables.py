"""How a row of each table in `curation/` reads, and the other answers that it could have."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from rennet.curation.files import KEEP_WORDS
from rennet.curation.tables import Row
from rennet.project.fates import SPLITS
from rennet.project.paths import COPY_FIXES, FILTER_LABELS, LABEL_FIXES, MERGES, PINS, TRUTH
from rennet.review import copies, filtering, labels
from rennet.review.gallery import Answer
from rennet.review.merges import merge_in_words
from rennet.split.pins import SPLIT_NAMES

MOVE, MERGE, APART = "Move to…", "Merge into…", "Keep apart"


@dataclass(frozen=True)
class SavedTable:
    """`read` gives a row's answer, or None if it is undecided.

    `choices` has the cells that each other answer writes. Those that need more have none.
    """

    title: str
    read: Callable[[Row], Answer | None]
    choices: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


def _yes_or_no(cell: str, answers: Mapping[bool, Answer]) -> Answer | None:
    if (answer := KEEP_WORDS.get(cell.casefold())) is not None:
        return answers[answer]
    return Answer(f"{cell!r} is neither yes nor no", "warn") if cell else None


def _filter_label(row: Row) -> Answer | None:
    answer = _yes_or_no(row["keep"], filtering.ANSWERS)
    if row["rule"] and answer == filtering.ANSWERS[False]:
        return Answer("Drop, with images like it", "drop")
    return answer


def _label_fix(row: Row) -> Answer | None:
    if row["new_label"]:
        return Answer(f"Move to {row['new_label']}")
    return _yes_or_no(row["right"], {True: labels.RIGHT, False: labels.DROP})


def _pin(row: Row) -> Answer | None:
    word = (row["split"] or row["fate"]).casefold()
    return None if word in ("", "dropped") else Answer(f"Pin in {SPLIT_NAMES.get(word, word)}")


SAVED_TABLES = {
    FILTER_LABELS: SavedTable(
        "Filter", _filter_label, {"Keep": {"keep": "yes"}, "Drop": {"keep": "no"}}
    ),
    LABEL_FIXES: SavedTable(
        "Labels",
        _label_fix,
        {
            labels.RIGHT.said: {"right": "yes", "new_label": ""},
            labels.DROP.said: {"right": "no", "new_label": ""},
            MOVE: {},
        },
    ),
    COPY_FIXES: SavedTable(
        "Copies",
        lambda row: _yes_or_no(row["same"], copies.ANSWERS),
        {copies.ANSWERS[True].said: {"same": "yes"}, copies.ANSWERS[False].said: {"same": "no"}},
    ),
    MERGES: SavedTable(
        "Merges",
        lambda row: merge_in_words(row["raw"], row["canonical"], row["kind"]),
        {APART: {}, MERGE: {}},
    ),
    # An answer is changed where its image is shown.
    TRUTH: SavedTable(
        "Test set", lambda row: Answer(row["true_label"]) if row["true_label"] else None
    ),
    PINS: SavedTable("Pins", _pin, {f"Pin in {split}": {"split": split} for split in SPLITS}),
}
