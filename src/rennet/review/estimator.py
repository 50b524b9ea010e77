"""The headline model's true accuracy, from the answers so far."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from rennet.accuracy.true_accuracy import Corrector, judged_test
from rennet.accuracy.truth_answers import Answers
from rennet.base.errors import RennetError
from rennet.project.paths import TEST_PREDICTIONS
from rennet.review.live_table import LiveTable
from rennet.review.run import Run

AnswerRow = tuple[Any, ...]


class Estimator:
    """It computes what the `truth` stage will. `paths` are the test images, as queued."""

    def __init__(
        self, run: Run, merge_map: pl.DataFrame, paths: pl.Series, answers: LiveTable[Answers]
    ) -> None:
        project, self.paths, self._answers = run.project, paths.to_frame(), answers
        self.model = next(iter(project.read_metrics("evaluation")))
        self._test = judged_test(project, run.ledger, merge_map)
        self._scores = self._test.scores(project.read(TEST_PREDICTIONS))
        self._setting = self.model, project.params.label_space
        if self._setting not in self._scores:
            raise RennetError("The last run has another label_space.", "Run `dvc repro`.")
        self._accuracy = lru_cache(64)(self._from_rows)

    def answered(self) -> list[AnswerRow]:
        """The rows of `Answers.table` that are answered, in the queue's order."""
        table = self._answers.now().table.filter("answered")
        return self.paths.join(table, on="path", maintain_order="left").rows()

    def accuracy(self, rows: Sequence[AnswerRow]) -> dict[str, float]:
        """The estimate and its intervals, if these were the only answers."""
        return self._accuracy(tuple(rows))

    def _from_rows(self, rows: tuple[AnswerRow, ...]) -> dict[str, float]:
        given = pl.DataFrame(rows, self._answers.now().table.schema, orient="row")
        table = self.paths.join(given, on="path", how="left")
        answers = Answers(table.with_columns(pl.col("answered").fill_null(False)), 0)
        corrector = Corrector(self._test, answers, self._scores)
        return corrector.accuracy(self._scores[self._setting]) or {}
