"""The gallery in which the user accepts, rejects and makes merges.

It shows a merge's pictures, and never its gain, which is measured on the test set.
"""

import json
from collections.abc import Sequence

from rennet.base.errors import RennetError
from rennet.base.spelling import label_key, tidy
from rennet.project.paths import MERGES
from rennet.review.examples import any_examples
from rennet.review.gallery import Answer, Item, PictureRow, Progress, Verdict, item_id
from rennet.review.live_table import LiveTable
from rennet.review.proposals import MergeState, Proposal, Proposer, is_rejection
from rennet.review.run import Run

EXAMPLES = 5
KIND_OF = {"a": "alias", "c": "coarsening"}


class MergeGallery:
    # `m` needs no card: its item names only the class to merge.
    table, keys = MERGES, "yacnem"

    def __init__(self, run: Run) -> None:
        self.run, self.state = run, LiveTable(run.project, self.table, Proposer(run).state)

    def classes(self) -> list[str]:
        return sorted(set(self.state.now().class_of.values()))

    def items(self, shown: set[str], count: int) -> list[Item]:
        """The undecided cards, and then the decided ones, so that they can be changed."""
        state = self.state.now()
        waiting = [item for item in state.proposals if item not in shown]
        waiting.sort(key=lambda item: label_key(state.proposals[item].raw) in state.rows)
        return self.cards(waiting[:count])

    def cards(self, ids: Sequence[str]) -> list[Item]:
        state, examples, items = self.state.now(), self.run.once(any_examples), []
        for item in ids:
            if one := _proposal(state, item):
                others = [label for label in state.family.get(one.name, []) if label != one.raw]
                strips = [
                    PictureRow(label, examples.get(label, [])[:EXAMPLES])
                    for label in [one.raw, *others[:2]]
                ]
                row = state.rows.get(label_key(one.raw))
                decided = merge_in_words(one.raw, row.canonical, row.kind or "") if row else None
                items.append(Item(item, f"{one.raw} → {one.name}", one.why, strips, decided))
        return items

    def progress(self) -> Progress:
        state = self.state.now()
        decided = sum(label_key(one.raw) in state.rows for one in state.proposals.values())
        return Progress(decided, len(state.proposals) - decided)

    def decide(self, item: str, key: str, text: str) -> Verdict:
        state = self.state.now()
        if key == "m":
            if not (members := state.members(*json.loads(item))):
                raise KeyError(item)
            return self.merge_into(members, text)
        if (one := _proposal(state, item)) is None:
            raise KeyError(item)
        if key == "e":
            return self.merge_into(_with_followers(state, one.raw), text)
        return self.keep_apart(one.raw) if key == "n" else _accept(state, one, KIND_OF.get(key, ""))

    def merge_label(self, raw: str, typed: str) -> Verdict:
        return self.merge_into(_with_followers(self.state.now(), raw), typed)

    def merge_into(self, labels: Sequence[str], typed: str) -> Verdict:
        """The user's own merge of `labels` into a class, which may be new."""
        state = self.state.now()
        if not tidy(typed):
            raise RennetError("The name is blank.", "Type the name of the merged class.")
        # The name of a merged label stands for its class, unless that label is moving too.
        names = {label_key(raw): name for raw, name in state.class_of.items() if raw not in labels}
        names |= {label_key(name): name for name in state.class_of.values()}
        name = names.get(label_key(typed), tidy(typed))
        if not (moved := [raw for raw in labels if label_key(raw) != label_key(name)]):
            raise RennetError(f"{name} can't be merged into itself.", "Choose another class.")
        rows = [_row(state, raw, name) for raw in labels]
        return Verdict(rows, merge_in_words(moved[0], name, ""), card=item_id(moved[0], name))

    def keep_apart(self, raw: str) -> Verdict:
        state = self.state.now()
        name = state.class_of.get(raw, raw)
        spellings = [other for other in _spellings(state, raw) if state.class_of[other] == name]
        # If the class is named after another spelling of this label, the rule would keep them
        # together. So each gets a row of its own, and a later acceptance merges them again.
        if state.family.get(name, [raw])[0] not in spellings:
            spellings = []
        spellings = [other for other in spellings if label_key(other) not in state.rows]
        rows = [_row(state, label, label) for label in (raw, *spellings)]
        return Verdict(rows, merge_in_words(raw, raw, ""))

    def check(self, data: bytes) -> None:
        self.state.parse(data)


def merge_in_words(raw: str, name: str, kind: str) -> Answer:
    if label_key(raw) == label_key(name):
        return Answer("Keep apart", "drop")
    return Answer(f"Merge into {name}, as {kind}" if kind else f"Merge into {name}", "keep")


def _proposal(state: MergeState, item: str) -> Proposal | None:
    """The card's proposal. A merge that the user made and then rejected keeps its open card."""
    if item in state.proposals or len(about := json.loads(item)) != 2:
        return state.proposals.get(item)
    raw, name = about
    row = state.rows.get(label_key(raw))
    return Proposal(raw, name, "It was in your own map.") if row and is_rejection(row) else None


def _accept(state: MergeState, one: Proposal, kind: str) -> Verdict:
    old = state.rows.get(label_key(one.raw))
    if not kind and old and old.canonical == one.name:
        kind = old.kind or ""
    rows = [_row(state, raw, one.name, kind, one.origin) for raw in _with_followers(state, one.raw)]
    for spelling in _spellings(state, one.raw) if one.applied else []:
        row = state.rows.get(label_key(spelling))
        if row and is_rejection(row) and spelling in state.family[one.name]:
            rows.append(_row(state, spelling, one.name))
    written = {label_key(row["raw"]) for row in rows}
    rows += [  # A merged class has one kind.
        {"raw": merge.raw, "canonical": merge.canonical, "kind": kind}
        for key, merge in state.rows.items()
        if kind and merge.kind and key not in written
        if label_key(merge.canonical) == label_key(one.name)
    ]
    return Verdict(rows, merge_in_words(one.raw, one.name, kind))


def _row(
    state: MergeState, raw: str, name: str, kind: str = "", origin: str = ""
) -> dict[str, str]:
    """A row that keeps neither the kind nor the origin of the label's earlier one."""
    old = state.rows.get(label_key(raw))
    row = {"raw": raw, "canonical": name, "kind": kind}
    return row | {"origin": origin} if origin or (old and old.origin != "user") else row


def _with_followers(state: MergeState, raw: str) -> list[str]:
    """The label, and those that the user has merged into it: a merge can't lead to another."""
    followers = (
        row.raw
        for key, row in state.rows.items()
        if label_key(row.canonical) == label_key(raw) != key
    )
    return [raw, *followers]


def _spellings(state: MergeState, raw: str) -> list[str]:
    own = state.cleaned.get(raw)
    return [other for other, cleaned in state.cleaned.items() if cleaned == own and other != raw]
