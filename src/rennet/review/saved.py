"""List the decisions that are saved in `curation/`, and change or delete any of them."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

from rennet.base.errors import RennetError
from rennet.base.spelling import label_key
from rennet.curation.decisions import TABLES, Change
from rennet.curation.files import KEEP_WORDS
from rennet.curation.tables import Row
from rennet.merges.name_words import tokenize
from rennet.project.paths import COPY_FIXES, FILTER_LABELS, LABEL_FIXES, MERGES, TRUTH
from rennet.review.copies import CopyGallery
from rennet.review.examples import any_examples
from rennet.review.gallery import Answer, Item, Verdict
from rennet.review.labels import RIGHT
from rennet.review.live_table import LiveTable
from rennet.review.merges import MergeGallery
from rennet.review.moves import class_named, move
from rennet.review.run import Run
from rennet.review.saved_tables import APART, MOVE, SAVED_TABLES
from rennet.review.session import Session
from rennet.review.truth import TruthQueue

Json = dict[str, Any]

PAGE = 50
DELETE = "Delete"
# The cells by which a row names what it is about.
NAMING = ("path", "md5", "label", "other_path", "other_md5", "raw")


@dataclass(frozen=True)
class SavedRow:
    table: str
    row: Row
    answer: Answer

    @cached_property
    def id(self) -> str:
        """It follows from the cells, so a row that was edited meanwhile is not changed blindly."""
        cells = sorted(cell for cell in self.row.cells.items() if cell[1])
        return hashlib.sha256(repr((self.table, cells)).encode()).hexdigest()[:16]

    @cached_property
    def words(self) -> str:
        """What a search looks in. A test image's path would give its label away."""
        cells = [] if self.table == TRUTH else self.row.cells.values()
        return " ".join(tokenize(" ".join([self.answer.said, *cells]).replace("/", " ")))


def _decided_rows(table: str, data: bytes) -> list[SavedRow]:
    """The last row first, which is the newest."""
    answers = ((row, SAVED_TABLES[table].read(row)) for row in TABLES[table].rows(data))
    return [SavedRow(table, row, answer) for row, answer in answers if answer][::-1]


def _live_tables(run: Run) -> dict[str, LiveTable[list[SavedRow]]]:
    return {
        name: LiveTable(run.project, name, partial(_decided_rows, name)) for name in SAVED_TABLES
    }


class SavedCalls:
    def __init__(self, session: Session) -> None:
        self.session = session

    def saved_rows(
        self, table: str = "", search: str = "", start: int = 0, count: int = PAGE, run: str = ""
    ) -> Json:
        """A page of the decisions in `table`, or in all, that have every word of `search`."""
        last, tables, found = self.session.run(run), [], []
        words = tokenize(search.replace("/", " "))
        for name, live in last.once(_live_tables).items():
            try:
                rows, error = live.now(), ""
            except RennetError as unreadable:
                rows, error = [], str(unreadable)
            title = SAVED_TABLES[name].title
            tables.append({"name": name, "title": title, "count": len(rows), "error": error})
            if table in ("", name):
                found += [row for row in rows if all(word in row.words for word in words)]
        page = [_describe(last, row) for row in found[start : start + count]]
        return {"tables": tables, "found": len(found), "rows": page}

    def saved_change(
        self, table: str, id: str, choice: str, text: str = "", sure: bool = False, run: str = ""
    ) -> Json:
        """Give a row another answer, or delete it. A warning is returned as by `decide`."""
        with self.session.deciding(run) as last:
            rows = last.once(_live_tables)[table].now()
            if (row := next((saved.row for saved in rows if saved.id == id), None)) is None:
                raise RennetError(f"That row of {table} has changed since.", "Look at it again.")
            if choice == DELETE:
                together = _of_same_rule(row, rows) or [row]
                if len(together) > 1 and not sure:
                    return {"warning": asdict(_rule_warning(row, len(together)))}
                said, change = (
                    "Delete the decision",
                    Change(table, deleted=[*map(_naming, together)]),
                )
            else:
                verdict = _verdict(last, table, row, choice, text)
                if verdict.warning and not sure:
                    return {"warning": asdict(verdict.warning)}
                said, new = verdict.answer.said, verdict.rows
                if _is_of_ended_rule(row, rows):  # A plain Drop must not bring the rule back.
                    new = [{**cells, "rule": "", "likeness": ""} for cells in new]
                change = Change(table, new, check=_check(last, table))
            self.session.record("decisions", said, [change])
        return {"said": said}


def _of_same_rule(row: Row, rows: list[SavedRow]) -> list[Row]:
    """The examples of the rule that `row` is an example of, if it is one."""
    name = label_key(row["rule"])
    ruled = (saved.row for saved in rows if saved.table == FILTER_LABELS)
    return [other for other in ruled if name and label_key(other["rule"]) == name]


def _is_of_ended_rule(row: Row, rows: list[SavedRow]) -> bool:
    examples = _of_same_rule(row, rows)
    return bool(examples) and all(KEEP_WORDS.get(one["keep"].casefold()) for one in examples)


def _rule_warning(row: Row, examples: int) -> Item:
    note = (
        "Without this example the rule would drop other images than you were shown. So the whole "
        f"rule is deleted, with its {examples} examples. To put back only this image, choose Keep."
    )
    return Item(row["rule"], "This is an example in a rule", note, [])


def _naming(row: Row) -> dict[str, str]:
    return {column: row[column] for column in NAMING if row[column]}


def _check(run: Run, table: str) -> Callable[[bytes], object] | None:
    if table == MERGES:
        return run.once(MergeGallery).check
    return run.once(CopyGallery).check if table == COPY_FIXES else None


def _verdict(run: Run, table: str, row: Row, choice: str, text: str) -> Verdict:
    cells = SAVED_TABLES[table].choices[choice]
    if table == MERGES:
        merges = run.once(MergeGallery)
        return (
            merges.keep_apart(row["raw"])
            if choice == APART
            else merges.merge_label(row["raw"], text)
        )
    if choice != MOVE:
        return Verdict([_naming(row) | dict(cells)], Answer(choice))
    target, (path, md5) = class_named(run, text), _image(run, row)
    label = _label(run, row, path)
    if label_key(target) == label_key(label):
        return Verdict([_naming(row) | {"right": "yes", "new_label": ""}], RIGHT)
    rows = [_naming(row) | {"right": "no", "new_label": target}]
    return Verdict(rows, *move(run, path, md5, label, target))


def _image(run: Run, row: Row, prefix: str = "") -> tuple[str, str]:
    """The path and MD5 that a row names. A stale or mistyped path gives no MD5."""
    path, md5 = row[f"{prefix}path"], row[f"{prefix}md5"].casefold()
    if path and not md5 and len({one for _, one in run.finder.matches(path)}) == 1:
        path, found = run.finder.matches(path)[0]
        return path, found or ""
    return path or md5, md5


def _label(run: Run, row: Row, path: str) -> str:
    return row["label"] or next(iter(run.by_folder.filter(path=path)["label"]), None) or ""


def _describe(run: Run, saved: SavedRow) -> Json:
    """A row as the page lists it. A picture is left out unless its image may be shown."""
    table, row, answer, place = saved.table, saved.row, saved.answer, None
    if table == MERGES:
        names, md5s = [row["raw"]], run.once(any_examples).get(row["raw"], [""])[:1]
    else:
        images = [
            _image(run, row, prefix) for prefix in ("", "other_")[: 1 + (table == COPY_FIXES)]
        ]
        names, md5s = [path for path, _ in images], [md5 for _, md5 in images]
    if table == LABEL_FIXES and row["new_label"]:
        with suppress(RennetError):  # A row with a fault must not hide the list that can mend it.
            answer, _ = move(run, names[0], md5s[0], _label(run, row, names[0]), row["new_label"])
    if table == TRUTH and run.test_image(md5s[0]):
        place = _place_in_queue(run, md5s[0])
        names = ["A test image" if place is None else f"Test image {place + 1:,}"]
    return {
        "table": table,
        "id": saved.id,
        "where": row.where,
        "names": names,
        "md5s": [md5 if run.image(md5) else None for md5 in md5s],
        "answer": asdict(answer),
        "choices": [one for one in SAVED_TABLES[table].choices if not _is(one, saved.answer)],
        "place": place,
    }


def _is(choice: str, answer: Answer) -> bool:
    return answer.said.partition(",")[0] == choice


def _place_in_queue(run: Run, md5: str) -> int | None:
    try:
        return run.once(TruthQueue).place_of.get(md5)
    except RennetError:  # The queue is of an earlier split, or is not there yet.
        return None
