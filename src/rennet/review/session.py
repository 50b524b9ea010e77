"""A review session: the last run, and the steps that can be undone."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rennet.base.errors import RennetError
from rennet.curation import decisions
from rennet.curation.decisions import Change, Edit
from rennet.filtering.filter_labels import FilterLabel
from rennet.project.paths import Project
from rennet.review.run import Run, stamps_of


class NewRunError(RennetError):
    """The request comes from a page that shows an earlier run."""


@dataclass(frozen=True)
class Step:
    """What one action saved. The page's `view` made it on its `item`, and it is `said` in words."""

    view: str
    item: str
    said: str
    edits: Sequence[Edit]


class Session:
    """The state behind the page. It shows the last run, and reloads when a new one ends.

    Requests arrive on several threads, and other servers may be open, so each write takes a lock. A
    request may name the `run` that its page shows, and is refused if that is not the last.
    """

    def __init__(self, project: Project, given_labels: Sequence[FilterLabel] = ()) -> None:
        """`given_labels` are filter labels that count besides those in `curation/`."""
        decisions.restore_decisions(project)
        self.project, self._run = project, Run(project, given_labels)
        self._loading = threading.Lock()
        self._steps: list[Step] = []

    def run(self, shown: str = "", refusal: str = "There is a new run.") -> Run:
        """The last run. `shown` is the id of the one that the page shows."""
        with self._loading:
            if (stamps := stamps_of(self.project)) != self._run.stamps:
                if missing := self._run.stamps.keys() - stamps.keys():  # DVC deletes outputs.
                    raise RennetError(
                        f"{min(missing)} is gone, so a run is under way or has failed.",
                        "Nothing can be decided until `dvc repro` has finished.",
                    )
                self._run = Run(self.project, self._run.given_labels)
            last = self._run
        if shown and shown != last.id:
            raise NewRunError(refusal, "The page now shows the last run.")
        return last

    @contextmanager
    def deciding(self, shown: str = "") -> Iterator[Run]:
        """Lock `curation/`, so that it can be read and then changed with `record`."""
        with decisions.changing_curation(self.project):
            yield self.run(shown, "Not saved: that was of an earlier run.")

    def record(self, view: str, said: str, changes: Sequence[Change], item: str = "") -> None:
        """Save the `changes` as one step, which `undo` reverts. Call it inside `deciding`."""
        self._steps.append(Step(view, item, said, decisions.record(self.project, changes)))

    def describe(self, run: str = "") -> dict[str, Any]:
        """The last run, whichever `run` the page shows."""
        last = self.run()
        return {"run": last.id, "name": self.project.root.name, "classes": last.classes}

    def undo(self, run: str = "") -> dict[str, str]:
        with decisions.changing_curation(self.project):
            self.run(run, "Not undone: there is a new run.")
            if not self._steps:
                raise RennetError("There is nothing to undo.", "")
            step = self._steps.pop()
            decisions.undo(self.project, step.edits)
        return {"view": step.view, "item": step.item, "said": step.said}
