"""The user's true labels: parse `curation/truth.csv`, and match its rows to the test images."""

import difflib
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.base.spelling import label_key
from rennet.curation.files import COLUMNS, image_named
from rennet.curation.path_finder import PathFinder
from rennet.curation.tables import Row, read_table
from rennet.project.fates import KEPT
from rennet.project.paths import TRUTH

# Each of these has its meaning only if the archive has no such label.
NO_CLASS = ("none of the classes", "(none)", "none")
UNANSWERED = ("?", "na", "nan", "#n/a")  # All but the first are how programs write a blank.


class TrueClass(NamedTuple):
    """An answer. It has no `raw` label if it names a merged class, and neither if it names none."""

    canonical: str | None
    raw: str | None


@dataclass(frozen=True)
class Answers:
    """`table` has each test image's `path`, whether it is `answered`, and its `TrueClass`.

    `ignored` counts the answers for images that are not in test.
    """

    table: pl.DataFrame
    ignored: int


def match_answers(
    data: bytes, ledger: pl.DataFrame, merge_map: pl.DataFrame, quiet: bool = False
) -> Answers:
    """Read the table's bytes. A row with no `true_label` is no answer.

    An answer is about a picture, so it covers all files with that MD5. One that names a merged
    class confirms the image's own raw label, if that is in the class, and so does an alias of that
    label. Unless `quiet`, a note names the rows that are ignored.
    """
    test = ledger.filter(fate="test")
    names = _ClassNames(ledger, merge_map)
    rows = [row for row in read_table(data, TRUTH, COLUMNS[TRUTH]) if names.is_answer(row)]
    md5s, tested = _md5s_of(rows, ledger), set(test["md5"])
    answers: dict[str | None, tuple[TrueClass, Row]] = {}
    for row, md5 in zip(rows, md5s, strict=True):
        if md5 in tested:
            answer = names.find(row)
            earlier, other = answers.setdefault(md5, (answer, row))
            if answer.canonical != earlier.canonical or len({answer.raw, earlier.raw} - {None}) > 1:
                raise RennetError(
                    f"{other.where} and line {row.line} disagree about one image: "
                    f"{other['true_label']!r} and {row['true_label']!r}.",
                    "Make them agree, or delete one.",
                )
            if answer.raw:
                answers[md5] = answer, row
    ignored = [row.line for row, md5 in zip(rows, md5s, strict=True) if md5 not in tested]
    if ignored and not quiet:
        note(f"{TRUTH}: ignoring answers for images that are not in test, at line {some(ignored)}.")

    matched, of_aliases = [], set(merge_map.filter(kind="alias")["canonical"])
    for path, md5, label in test["path", "md5", "label"].iter_rows():
        canonical, raw = answers[md5][0] if md5 in answers else (None, None)
        if canonical == names.canonical_of[label] and (not raw or canonical in of_aliases):
            raw = label
        matched.append((path, md5 in answers, canonical, raw))
    schema = {"path": pl.String, "answered": pl.Boolean, "canonical": pl.String, "raw": pl.String}
    return Answers(pl.DataFrame(matched, pl.Schema(schema), orient="row"), len(ignored))


def _md5s_of(rows: list[Row], ledger: pl.DataFrame) -> list[str | None]:
    """The MD5 that each row names, or None if the archive has no such file."""
    md5s: list[str | None] = []
    finder = None
    for row in rows:
        path, md5 = image_named(row)
        if re.fullmatch("[0-9a-f]{32}", md5):  # A spreadsheet may have taken it for a number.
            md5s.append(md5)
        else:
            finder = finder or PathFinder(ledger)
            md5s.append(finder.find(path, row.where)[1] if finder.matches(path) else None)
    return md5s


class _ClassNames:
    """Looks up a typed label. A raw label comes before a canonical class of the same name."""

    def __init__(self, ledger: pl.DataFrame, merge_map: pl.DataFrame) -> None:
        self.canonical_of: dict[str, str] = dict(merge_map["raw", "canonical"].iter_rows())
        kept = ledger.filter(KEPT)["label"].unique().sort()
        members = defaultdict(list)
        for label in kept:
            members[self.canonical_of[label]].append(label)

        def whole(name: str | None) -> TrueClass:
            labels = members.get(name or "", [])
            return TrueClass(name if labels else None, labels[0] if len(labels) == 1 else None)

        # Later entries win. A label that left the data set is no class, unless it was merged.
        labels = ledger["label"].drop_nulls().unique().sort()
        entries = [
            *((word, TrueClass(None, None)) for word in NO_CLASS),
            *((label, whole(self.canonical_of.get(label))) for label in labels),
            *((name, whole(name)) for name in members),
            *((label, TrueClass(self.canonical_of[label], label)) for label in kept),
        ]
        self._by_key = {label_key(name): answer for name, answer in entries}
        self._by_number = defaultdict(set)
        for key, answer in self._by_key.items():
            if key.isdecimal():
                self._by_number[key.lstrip("0")].add(answer)

    def is_answer(self, row: Row) -> bool:
        key = label_key(row["true_label"])
        return key in self._by_key or key not in ("", *UNANSWERED)

    def find(self, row: Row) -> TrueClass:
        key = label_key(row["true_label"])
        if key in self._by_key:
            return self._by_key[key]
        # A spreadsheet saves the label 007 as 7, and pandas as 7.0.
        number = re.fullmatch(r"(\d+)(?:[.,]0+)?", key)
        if number and len(same := self._by_number[number[1].lstrip("0")]) == 1:
            return next(iter(same))
        near = difflib.get_close_matches(key, self._by_key, 1)
        raise RennetError(
            f"{row.where}: the archive has no label {row['true_label']!r}."
            + (f" The nearest is {near[0]!r}." if near else ""),
            f"Give a raw or a canonical label, or write {NO_CLASS[0]!r}.",
        )
