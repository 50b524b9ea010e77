"""How much junk do 30 actions remove? `python benchmarks/workbench_junk.py NAME=PROJECT...`

PROJECT is a finished project with no decisions, and is copied. NAME is its table in
benchmarks/labels/. A scripted user, who knows that truth, works in the Junk tab through the calls
that the page makes. The stages `filter` and `split` then run, and the ledger is scored: test images
too, which the user never sees.

An action is one click or one key press, so selecting an image is one, and saving is another.
Opening the tab counts. Scrolling and looking are free, but the user sees only the clusters, and
the first LOOK images of a list. Each time, they take the step with the
most gain for its actions, where a junk image gains 1 and a good one loses 1. An `unsure` image
counts for nothing, or to a strict user as good.
"""

import os
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from rennet.project.paths import LEDGER, Project
from rennet.review import browsing
from rennet.review.session import Session
from rennet.stages import run_stage

LABELS = Path(__file__).with_name("labels")
ACTIONS, LOOK = 30, 200
USERS = {"plain": {"junk": 1, "good": -1}, "strict": {"junk": 1, "good": -1, "unsure": -1}}


@dataclass
class Step:
    """Dropping `ids` takes this many `actions`."""

    ids: list
    actions: int
    gain: int


class User:
    def __init__(self, root, truth, worths):
        self.page = {call.__name__: call for call in browsing.calls(Session(Project(root)))}
        self.truth, self.seen, self.left = truth, {}, ACTIONS - 1  # `x` opens the tab.
        self.worths = worths

    def worth(self, ids):
        for card in self.page["browse_cards"]([id for id in ids if id not in self.seen]):
            self.seen[card["id"]] = self.truth.get(card["path"])
        return np.array([self.worths.get(self.seen[id], 0) for id in ids])

    def steps(self):
        """Every way to drop some of what the tab shows now."""
        proposed = self.page["junk_clusters"]()
        ids = np.array(proposed["ranked"][:LOOK])
        worth = self.worth(ids.tolist())
        junk = ids[worth > 0]
        for count in range(1, len(junk) + 1):  # Click each junk image, and Drop.
            yield Step(junk[:count], count + 1, count)
        for start in range(len(ids)):  # A range from the first image takes one shift-click.
            for end in range(start + 1, len(ids) + 1):
                yield from ways_to_drop(ids[start:end], worth[start:end], 1 + (start > 0))
        for cluster in proposed["clusters"]:  # It opens with all selected. Leaving it is a click.
            yield from ways_to_drop(np.array(cluster["ids"]), self.worth(cluster["ids"]), 2)

    def work(self):
        while steps := [step for step in self.steps() if step.actions <= self.left]:
            best = max(steps, key=lambda step: (step.gain / step.actions, step.gain))
            if best.gain <= 0:
                break
            self.left -= best.actions
            self.drop(best.ids.tolist())

    def drop(self, ids):
        """Drop them, with their look-alikes if the two more actions that this takes may pay.

        The user can't know that before they see the preview, so they try it on any large selection.
        """
        if len(ids) < 8 or self.left < 2:
            return self.page["browse_decide"]("junk", "drop", ids, anyway=True)
        self.left -= 2  # `l` takes the place of `d`. Then a click on the last to leave, and Enter.
        found = self.page["rule_preview"](ids)
        gains = np.cumsum(self.worth(found["ids"][:LOOK]))
        least = found["likeness"][gains.argmax()] if len(gains) and gains.max() > 0 else 1
        return self.page["rule_save"]("junk", ids, least, [], anyway=True)


def ways_to_drop(ids, worth, selecting):
    """Drop all of a selection that took `selecting` actions, or first click its good images."""
    yield Step(ids, selecting + 1, worth.sum())
    yield Step(ids[worth >= 0], selecting + 1 + (worth < 0).sum(), worth.clip(0).sum())


def dropped(project, truth):
    """How many of each kind were dropped as unwanted. Copies and conflicts don't count."""
    ledger = project.read(LEDGER).filter(pl.col("reason").is_in(["off_topic", "filtered"]))
    return Counter(truth.get(path) for path in ledger["path"])


def measure(name, kind_of_user, finished, root):
    os.chdir(shutil.copytree(finished, root))
    project, truth = Project(root), dict(pl.read_csv(LABELS / f"{name}.csv").iter_rows())
    whole = Counter(truth.get(path) for path in project.read(LEDGER).drop_nulls("group")["path"])
    before, user = dropped(project, truth), User(root, truth, USERS[kind_of_user])
    user.work()
    for stage in ("filter", "split"):
        run_stage(stage)
    after = dropped(project, truth)
    cells = [
        f"{before[kind]} → {after[kind]} of {whole[kind]} ({after[kind] / whole[kind]:.1%})"
        for kind in ("junk", "good", "unsure")
    ]
    print(
        "|",
        " | ".join([name, kind_of_user, str(ACTIONS - user.left), str(len(user.seen)), *cells]),
        "|",
    )


if __name__ == "__main__":
    projects = [(n, Path(p).resolve()) for n, p in (word.split("=") for word in sys.argv[1:])]
    print("| scrape | user | actions | images seen | junk | good | `unsure` |")
    with tempfile.TemporaryDirectory() as folder:
        for number, ((name, finished), user) in enumerate(product(projects, USERS)):
            measure(name, user, finished, Path(folder, str(number)))
