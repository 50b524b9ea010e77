"""The gallery in which the user accepts, rejects and edits merges.

It shows a merge's pictures, and never its gain, which is measured on the test set.
"""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from rennet.base.errors import RennetError
from rennet.base.spelling import label_key
from rennet.curation.decisions import Decision
from rennet.curation.files import read_optional
from rennet.curation.tables import read_table
from rennet.merges.merge_map import UserMerge, check_merges, pending_merges
from rennet.merges.tables import parse_merges, read_merge_map
from rennet.project.paths import AUDIT_TABLES, MERGE_MAP, MERGES, Project
from rennet.review.gallery import Action, Item, PictureRow, examples, item_id

EXAMPLES = 5
KIND_OF = {"a": "alias", "c": "coarsening"}
WHY = {
    "anchor": "The name ends in a known name.",
    "common_ending": "Many names end in this word.",
    "whole_name": "The names are equal once they are cleaned.",
    "user": "It is in your own map.",
}


class MergeGallery:
    title, table = "Merges", MERGES
    question = (
        "Should this label be merged? An alias is another name for one thing, and a coarsening "
        "joins different things of one type."
    )
    when_empty = "No merge is proposed. Write your own in curation/merges.csv."
    actions: Sequence[Action] = (
        Action("y", "Accept"),
        Action("a", "Accept as alias"),
        Action("c", "Accept as coarsening"),
        Action("n", "Reject"),
        Action("e", "Merge into…", asks="The name of the merged class"),
    )

    def __init__(self, project: Project, images: pl.DataFrame) -> None:
        self.project, self.examples = project, examples(images, "label", EXAMPLES)
        self.map = read_merge_map(project / MERGE_MAP)
        self.names = self.map["canonical"].unique().sort().to_list()
        pending = pending_merges(self.map).sort("proposed", "raw")
        self.pending = set(pending["raw", "proposed"].iter_rows())
        self.members: dict[str, list[str]] = defaultdict(list)
        self.proposals: dict[str, tuple[str, str, str, str]] = {}
        for raw, name, rule in pending["raw", "proposed", "rule"].iter_rows():
            self._propose(raw, name, f"{WHY[rule]} It is not merged until you accept.", "rule")
        # Sort so that a class's first member is the label that it is named after, if there is one.
        base_first = self.map.sort("proposed", pl.col("cleaned") != pl.col("proposed"), "raw")
        for row in base_first.iter_rows(named=True):
            raw, name = row["raw"], row["canonical"]
            is_base = not self.members[name] and label_key(name) in (row["cleaned"], label_key(raw))
            self.members[name].append(raw)
            if row["kind"] and not is_base:
                why = f"{WHY[row['rule']]} The class counts as {row['kind']}."
                self._propose(raw, name, why, row["origin"])
        for raw, name in base_first["raw", "proposed"].iter_rows():
            if raw not in self.members[name]:
                self.members[name].append(raw)
        path = project / AUDIT_TABLES / "merge_suggestions.csv"
        for suggestion in read_table(path.read_bytes(), path.name, [["raw"], ["canonical"]]):
            why = ""
            if suggestion["shared"]:
                why += f"They share {suggestion['shared']} training photographs. "
            if suggestion["origin"]:
                why += "The classifiers can't tell them apart."
            self._propose(suggestion["raw"], suggestion["canonical"], why, suggestion["origin"])

    def _propose(self, raw: str, name: str, why: str, origin: str) -> None:
        if raw in self.examples:
            origin = origin if origin == "confusions" else ""
            self.proposals.setdefault(item_id(raw, name), (raw, name, why, origin))

    def _user_merges(self) -> dict[str, UserMerge]:
        rows = parse_merges(read_optional(self.project, self.table), self.table)
        return {label_key(row.raw): row for row in rows}

    def items(self, shown: set[str], count: int) -> list[Item]:
        user_merges = self._user_merges()
        waiting = [item for item in self.proposals if item not in shown]
        waiting.sort(key=lambda item: label_key(self.proposals[item][0]) in user_merges)
        items = []
        for item in waiting[:count]:
            raw, name, why, _ = self.proposals[item]
            others = [
                label for label in self.members[name] if label != raw and label in self.examples
            ]
            strips = [PictureRow(label, self.examples[label]) for label in [raw, *others[:2]]]
            merge = user_merges.get(label_key(raw))
            decided = _in_words(raw, merge.canonical, merge.kind or "") if merge else ""
            items.append(Item(item, f"{raw} → {name}", why, strips, decided))
        return items

    def decide(self, item: str, key: str, text: str) -> tuple[list[Decision], str]:
        raw, proposed, _, origin = self.proposals[item]
        name = {"n": raw, "e": text.strip()}.get(key, proposed)
        if not name:
            raise RennetError("The name is blank.", "Type the name of the merged class.")
        kind, user_merges = KIND_OF.get(key, ""), self._user_merges()
        if key == "y" and (old := user_merges.get(label_key(raw))) and old.canonical == name:
            kind = old.kind or ""
        decision = {"raw": raw, "canonical": name, "kind": kind}
        if origin:
            decision["origin"] = "" if key == "n" else origin
        rows: list[Decision] = [decision]
        # The rule would put other spellings of this label into the same class. So a rejection gives
        # each of them a row that keeps it separate, and a later acceptance merges them again.
        cleaned = self.map.filter(raw=raw)["cleaned"].item()
        spellings = self.map.filter(pl.col("raw") != raw, cleaned=cleaned)["raw"]
        for spelling in [] if (raw, proposed) in self.pending else spellings:
            row = user_merges.get(label_key(spelling))
            if key == "n" and row is None:
                rows.append({"raw": spelling, "canonical": spelling})
            elif (
                key != "n" and row and row.canonical == spelling and spelling in self.members[name]
            ):
                rows.append({"raw": spelling, "canonical": name})
        rows += [  # A merged class has one kind.
            {"raw": merge.raw, "canonical": merge.canonical, "kind": kind}
            for raw_key, merge in user_merges.items()
            if kind and merge.kind and raw_key != label_key(raw)
            if label_key(merge.canonical) == label_key(name)
        ]
        return rows, _in_words(raw, name, kind)

    def check(self, data: bytes) -> None:
        check_merges(parse_merges(data, self.table), self.map["raw"].to_list())


def _in_words(raw: str, name: str, kind: str) -> str:
    if label_key(raw) == label_key(name):
        return "Keep apart"
    return f"Merge into {name}, as {kind}" if kind else f"Merge into {name}"
