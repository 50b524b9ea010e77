"""The classes as `curation/merges.csv` makes them now, and the merges that are proposed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from rennet.base.spelling import label_key
from rennet.curation.files import read_optional
from rennet.curation.tables import read_table
from rennet.merges.merge_map import Merges, UserMerge, merges_of_archive, pending_merges
from rennet.merges.tables import parse_catalog, parse_merges
from rennet.project.paths import CATALOG, FILES, FILTERED, MERGES
from rennet.review.gallery import item_id
from rennet.review.run import MERGE_SUGGESTIONS, Run
from rennet.sample.bundle import sample_catalog, with_sample_words

WHY = {
    "anchor": "The name ends in a known name.",
    "common_ending": "Many names end in this word.",
    "whole_name": "The names are equal once they are cleaned.",
    "user": "It is in your own map.",
}


@dataclass(frozen=True)
class Proposal:
    """To merge the label `raw` into the class `name`. One that is `applied` holds already."""

    raw: str
    name: str
    why: str
    origin: str = ""
    applied: bool = False


@dataclass(frozen=True)
class MergeState:
    """One version of the user's table: its `rows` by `label_key`, and what follows from them.

    `class_of` is what the next run will apply. `family` lists for each class the labels that are in
    it or are proposed for it, with the one that it is named after first. `proposals` are by id.
    """

    rows: dict[str, UserMerge]
    class_of: dict[str, str]
    cleaned: dict[str, str]
    family: dict[str, list[str]]
    proposals: dict[str, Proposal]

    def members(self, name: str) -> list[str]:
        return [raw for raw, its_class in self.class_of.items() if its_class == name]


class Proposer:
    """Runs the name rule as the `canonicalize` stage does, on any version of the user's table."""

    def __init__(self, run: Run) -> None:
        project = run.project
        self._params = with_sample_words(project, project.params.canonicalize)
        own = parse_catalog(read_optional(project, CATALOG), CATALOG, self._params)
        self._catalog, self._least = sample_catalog(project) + own, project.params.split.min_images
        filtered = project.read(FILTERED)["path", "label", "keep"]
        self._images = filtered.join(project.read(FILES)["path", "given"], on="path")
        data = (project / MERGE_SUGGESTIONS).read_bytes()
        self._suggestions = read_table(data, MERGE_SUGGESTIONS, [["raw"], ["canonical"]])

    def _merge(self, rows: Sequence[UserMerge]) -> Merges:
        return merges_of_archive(self._images, self._catalog, rows, self._params, self._least)

    def state(self, data: bytes) -> MergeState:
        """Raises if the next run would refuse the table."""
        rows = parse_merges(data, MERGES)
        merges = self._merge(rows)
        class_of = dict(merges.table["raw", "canonical"].iter_rows())
        # A rejection silences the rule. So that it can be taken back, ask the rule without them.
        used = [row for row in rows if row.raw not in merges.unused]
        sizes = Counter(label_key(row.canonical) for row in used)
        accepted = [r for r in used if not is_rejection(r) or sizes[label_key(r.canonical)] > 1]
        table = merges.table if accepted == used else self._merge(accepted).table

        cleaned, family = dict(table["raw", "cleaned"].iter_rows()), defaultdict(list)
        for raw, name, proposed in table["raw", "canonical", "proposed"].iter_rows():
            for one in {name, proposed}:
                family[one].append(raw)
        for name, labels in family.items():
            labels.sort(key=lambda raw: (label_key(raw) != label_key(name), cleaned[raw] != name))

        by_key = {label_key(row.raw): row for row in rows}
        proposed_for = dict(table["raw", "proposed"].iter_rows())
        proposals: dict[str, Proposal] = {}
        for one in (*_from_rule(table, family), *self._suggested(class_of)):
            row = by_key.get(label_key(one.raw))
            # A label that the user has merged has one card, which shows that merge.
            overruled = row and not is_rejection(row) and one.name != class_of[one.raw]
            # The rule and the audit may propose one merge, under two spellings of its name.
            by_rule = proposed_for[one.raw]
            repeats = item_id(one.raw, by_rule) in proposals and family[by_rule][0] == one.name
            if label_key(one.raw) != label_key(one.name) and not overruled and not repeats:
                proposals.setdefault(item_id(one.raw, one.name), one)
        return MergeState(by_key, class_of, cleaned, dict(family), proposals)

    def _suggested(self, class_of: dict[str, str]) -> Iterator[Proposal]:
        for row in self._suggestions:
            raw, name = row["raw"], class_of.get(row["canonical"], row["canonical"])
            if raw in class_of and class_of[raw] != name:
                why = f"They share {row['shared']} training photographs. " if row["shared"] else ""
                why += "The classifiers can't tell them apart." if row["origin"] else ""
                yield Proposal(raw, name, why.strip(), row["origin"])


def is_rejection(row: UserMerge) -> bool:
    return label_key(row.raw) == label_key(row.canonical)


def _from_rule(table: pl.DataFrame, family: dict[str, list[str]]) -> Iterator[Proposal]:
    """The merges that wait to be accepted, and then those that hold."""
    pending = pending_merges(table).sort("proposed", "raw")
    for raw, name, rule in pending["raw", "proposed", "rule"].iter_rows():
        yield Proposal(raw, name, f"{WHY[rule]} It is not merged until you accept.")
    for row in table.sort("canonical", "raw").iter_rows(named=True):
        raw, name = row["raw"], row["canonical"]
        is_base = raw == family[name][0] and row["cleaned"] == label_key(name)
        if row["rule"] == "user" or (row["kind"] and not is_base):
            kind = f" The class counts as {row['kind']}." if row["kind"] else ""
            origin = "confusions" if row["origin"] == "confusions" else ""
            yield Proposal(raw, name, WHY[row["rule"]] + kind, origin, applied=True)
