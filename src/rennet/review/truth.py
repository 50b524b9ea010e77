"""Check the test set: ask for true labels, blind, and show how narrow they make the interval.

Nothing that reaches the page with an image hints at an answer: no prediction, no score, no given
label, and no path, which holds the label. An estimate that moved with each answer would tell
whether the model agreed with it. So the page gets only the interval's width, after whole rounds of
answers, and the estimate itself when the user asks for it.
"""

import re
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import polars as pl

from rennet.accuracy.truth_answers import NO_CLASS, UNANSWERED, Answers, match_answers
from rennet.base.errors import RennetError
from rennet.curation.decisions import TABLES, Change
from rennet.merges.tables import read_merge_map
from rennet.project.csv_outputs import read_output
from rennet.project.paths import MERGE_MAP, TRUTH, TRUTH_QUEUE
from rennet.review.examples import any_examples
from rennet.review.gallery import Progress
from rennet.review.live_table import LiveTable
from rennet.review.run import Run
from rennet.review.session import Session

if TYPE_CHECKING:
    from rennet.review.estimator import Estimator

Json = dict[str, Any]

ROUND = 5
# Besides the last round, the width is shown as it was after this many answers.
MILESTONES = (5, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200, 300, 500, 1000, 2000, 5000)
CANT_TELL = UNANSWERED[0]
EXAMPLES = 4


class TruthQueue:
    """The test images in the order of `data/truth_queue.csv`, and the answers so far."""

    def __init__(self, run: Run) -> None:
        self.run, self.merge_map = run, read_merge_map(run.project / MERGE_MAP)
        queue = read_output(run.project / TRUTH_QUEUE, ["path", "md5", "label"])
        if set(queue["path"]) != set(run.ledger.filter(fate="test")["path"]):
            raise RennetError(f"{TRUTH_QUEUE} is of an earlier split.", "Run `dvc repro`.")
        self.paths = queue["path"]
        self.images = queue.unique("md5", keep="first", maintain_order=True)
        self.place_of = {md5: place for place, md5 in enumerate(self.images["md5"])}
        merged = self.merge_map.filter(pl.col("raw").is_in(run.classes))
        merged = merged.filter(pl.len().over("canonical") > 1)
        self.names = sorted({*run.classes, *merged["canonical"]})
        self.said = LiveTable(run.project, TRUTH, self._said)
        self.answers = LiveTable(run.project, TRUTH, self._answers)

    def _said(self, data: bytes) -> dict[int, str]:
        """What the table says of each place in the queue, even if it is only `CANT_TELL`."""
        said = {}
        for row in TABLES[TRUTH].rows(data):
            if row["true_label"] and (place := self.place(row["md5"], row["path"])) is not None:
                said[place] = row["true_label"]
        return said

    def _answers(self, data: bytes) -> Answers:
        return match_answers(data, self.run.ledger, self.merge_map, quiet=True)

    def place(self, md5: str, path: str) -> int | None:
        """The place in the queue of the image that a row names, if it is in test."""
        if re.fullmatch("[0-9a-f]{32}", md5.casefold()):  # Or a spreadsheet took it for a number.
            return self.place_of.get(md5.casefold())
        matches = self.run.finder.matches(path)
        return self.place_of.get(matches[0][1] or "") if matches else None

    def progress(self) -> Progress:
        decided = len(self.said.now())
        return Progress(decided, len(self.images) - decided)


def _estimator(run: Run) -> "Estimator":
    # This imports SciPy's optimiser, which would delay the server's start.
    from rennet.review.estimator import Estimator

    queue = run.once(TruthQueue)
    return Estimator(run, queue.merge_map, queue.paths, queue.answers)


class TruthCalls:
    def __init__(self, session: Session) -> None:
        self.session = session

    def truth_queue(self, run: str = "") -> Json:
        """The images in order, what was `said` of each place, and the possible answers."""
        last = self.session.run(run)
        queue, examples = last.once(TruthQueue), last.once(any_examples)
        return {
            "md5s": queue.images["md5"].to_list(),
            "said": queue.said.now(),
            "names": queue.names,
            "examples": {name: md5s[:EXAMPLES] for name, md5s in examples.items()},
            "no_class": NO_CLASS[0],
            "cant_tell": CANT_TELL,
            "round": ROUND,
        }

    def truth_answer(self, md5: str, answer: str, run: str = "") -> None:
        with self.session.deciding(run) as last:
            queue = last.once(TruthQueue)
            place = queue.place_of[md5]
            if answer not in (*queue.names, NO_CLASS[0], CANT_TELL):
                raise RennetError(f"There is no class {answer!r}.", "Choose one from the list.")
            row = queue.images.row(place, named=True) | {"true_label": answer}
            change = Change(TRUTH, [row], check=queue.answers.parse)
            self.session.record("truth", f"your answer for test image {place + 1:,}", [change], md5)

    def truth_margins(self, run: str = "") -> list[Json]:
        """Half the interval's width, after each milestone and after the last whole round."""
        shown = self.session.run(run)
        estimator = shown.once(_estimator)
        rows = estimator.answered()
        finished = not shown.once(TruthQueue).progress().remaining
        last = len(rows) if finished else len(rows) // ROUND * ROUND
        margins = []
        for count in sorted({last, *(count for count in MILESTONES if count < last)} - {0}):
            accuracy = estimator.accuracy(rows[:count])
            margins.append({"answers": count, "margin": (accuracy["high"] - accuracy["low"]) / 2})
        return margins

    def truth_estimate(self, run: str = "") -> Json:
        estimator = self.session.run(run).once(_estimator)
        if not (rows := estimator.answered()):
            raise RennetError("There is no answer yet.", "Give some true labels first.")
        about = {
            "model": estimator.model,
            "answers": len(rows),
            "images": len(estimator.paths),
        }
        return about | estimator.accuracy(rows)

    def truth_progress(self, run: str = "") -> Json:
        return asdict(self.session.run(run).once(TruthQueue).progress())
