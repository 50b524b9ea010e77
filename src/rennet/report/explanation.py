"""`rennet explain`: what became of one file, and why."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from rennet.base.errors import RennetError, printable, some
from rennet.base.spelling import label_key
from rennet.copies.copy_fixes import parse_copy_fixes
from rennet.curation.files import read_optional
from rennet.curation.path_finder import PathFinder
from rennet.filtering.filter_labels import parse_filter_labels
from rennet.merges.tables import parse_merges, read_merge_map
from rennet.project.fates import KEPT
from rennet.project.locations import Url
from rennet.project.paths import (
    CLEANSE,
    COPY_FIXES,
    FILES,
    FILTER_LABELS,
    FILTERED,
    LABEL_FIXES,
    LEDGER,
    LINKS,
    MERGE_MAP,
    MERGES,
    PINS,
    Project,
)
from rennet.report.reasons import REASONS
from rennet.split.label_fixes import parse_label_fixes
from rennet.split.pins import parse_pins
from rennet.split.units import tying_files, with_units

MOST_LINKS = 8
CLEANSING = {
    "passed": "it passes both criteria",
    "removed": "the cleansed arm leaves it out",
    "no_rule_helped": "it stays, since val shows that cleansing clearly hurts",
    "little_doubt": "it stays, since its label is probably right",
    "floor": "it stays, to keep its class at cleanse.floor",
    "user": "it stays, because you decided its label",
}
Row = dict[str, Any]


def explain_file(project: Project, named: str) -> str:
    """Describe what became of one file in the last run.

    `named` is a path in the archive, or a file anywhere else, which is then looked up by its MD5.
    """
    ledger = project.read(LEDGER)
    matches = ledger.filter(path=_path_in_archive(project, named))
    if matches.is_empty() and Path(named).is_file():
        with Path(named).open("rb") as file:
            matches = ledger.filter(md5=hashlib.file_digest(file, "md5").hexdigest())
    if matches.is_empty():
        matches = ledger.filter(path=PathFinder(ledger).find(named, "The last run")[0])
    decisions = _Decisions(project, ledger)
    explanations = [
        "\n  ".join(map(printable, _explain_row(project, ledger, decisions, row)))
        for row in matches.head(MOST_LINKS).to_dicts()
    ]
    if len(matches) > MOST_LINKS:
        explanations.append(f"{len(matches) - MOST_LINKS:,} more files have these bytes.")
    return "\n\n".join(explanations)


def _path_in_archive(project: Project, named: str) -> str:
    if isinstance(archive := project.archive.resolve(), Url):
        return named.removeprefix(f"{archive}/")
    path = Path(named).resolve()
    return path.relative_to(archive).as_posix() if path.is_relative_to(archive) else named


class _Decisions:
    """Finds the rows of `curation/` that concern a file. They may be newer than the ledger."""

    def __init__(self, project: Project, ledger: pl.DataFrame) -> None:
        self._ledger, self._finder = ledger, PathFinder(ledger)
        self._filter = parse_filter_labels(read_optional(project, FILTER_LABELS), FILTER_LABELS)
        self._labels = parse_label_fixes(read_optional(project, LABEL_FIXES), LABEL_FIXES)
        self._copies = parse_copy_fixes(read_optional(project, COPY_FIXES), COPY_FIXES)
        self._pins = parse_pins(read_optional(project, PINS), PINS)
        self._merges = parse_merges(read_optional(project, MERGES), MERGES)

    def about(self, file: dict[str, Any]) -> Iterator[str]:
        """Yield each row as its table, its line and what it says. `file` is a row of the ledger."""
        md5 = file["md5"]
        for label in self._filter:
            if self._md5(label.path, label.md5) == md5:
                yield f"{label.where}: {'keep' if label.keep else 'drop'} it."
        # A label fix on any copy of the photograph can decide which label keeps it.
        copies = set(self._ledger.filter(group=file["group"])["md5"])
        for fix in self._labels:
            if self._md5(fix.path, fix.md5) in copies:
                moved = f"should be {fix.new_label}" if fix.new_label else "is wrong"
                named = fix.path or fix.md5
                yield f"{fix.where}: the label of {named} {'is right' if fix.right else moved}."
        for pair in self._copies:
            for this, other in ((pair.first, pair.second), (pair.second, pair.first)):
                if self._md5(*this) == md5:
                    same = "the same photograph as" if pair.same else "another photograph than"
                    yield f"{pair.where}: it is {same} {other[0] or other[1]}."
        for pin in self._pins:
            if self._md5(pin.path, pin.md5) == md5:
                yield f"{pin.where}: {pin.path or pin.md5} is pinned in {pin.split}."
        for merge in self._merges:
            if label_key(merge.raw) == label_key(file["label"]):
                yield f"{merge.where}: the class of {merge.raw} is {merge.canonical}."

    def _md5(self, path: str, md5: str) -> str | None:
        """The MD5 that a row names. None if it names no known file, which the next run reports."""
        with suppress(RennetError):
            return md5 or self._finder.find(path, "")[1]
        return None


def _explain_row(
    project: Project, ledger: pl.DataFrame, decisions: _Decisions, row: Row
) -> Iterator[str]:
    def row_in(name: str) -> Row:
        rows = project.read(name).filter(path=row["path"])
        return {} if rows.is_empty() else rows.row(0, named=True)

    fate = "was dropped" if row["fate"] == "dropped" else f"is in {row['fate']}"
    detail = f": {row['detail']}" if row["detail"] else ""
    why = REASONS[row["reason"]]
    if row["reason"] == "drawn" and row.get("user_group") is not None:
        why = "the group that you gave it was drawn for this split"
    yield f"{row['path']} {fate} ({row['reason']}), because {why}{detail}."
    if row["group"] is None:
        return
    if row["reason"] in ("label_conflict", "placeholder", "in_many_user_groups"):
        yield f"To keep it, give it a row in {LABEL_FIXES} with `right` as yes."
    if row["reason"] == "off_topic":
        yield f"To keep it, give it a row in {FILTER_LABELS} with `keep` as yes."
    yield from (f"Your decision in {decision}" for decision in decisions.about(row))
    merged = read_merge_map(project / MERGE_MAP).filter(raw=row["label"]).row(0, named=True)
    how = f", merged into {merged['canonical']} ({merged['kind']}, by {merged['origin']})"
    yield f"Label: {row['label']}{how if merged['kind'] else ''}."
    if row.get("user_group") is not None:
        yield from _describe_user_group(ledger, row["user_group"])
    file, filtered, cleansed = row_in(FILES), row_in(FILTERED), row_in(CLEANSE)
    flags = f", flagged {', '.join(filtered['flags'])}" if filtered["flags"] else ""
    yield f"Picture: {file['width']} × {file['height']}{flags}."
    if "off_topic" in filtered:
        yield f"Off topic: it scores {filtered['off_topic']:.3f}."
    if filtered["score"] is not None:
        yield f"Filter: it scores {filtered['score']:.3f}."
    if not filtered["keep"] and row["fate"] != "dropped":
        yield "The filter would drop it, but your decision comes first."
    if cleansed.get("doubt") is not None:
        failed = f", and fails on {cleansed['failed']}" if cleansed["failed"] else ""
        yield (
            f"Cleansing: doubt {cleansed['doubt']:.1%}. It looks most like {cleansed['preferred']}"
            f"{failed}; {CLEANSING[cleansed['reason']]}."
        )
    yield from _describe_links(project, ledger, row)


def _describe_user_group(ledger: pl.DataFrame, name: str) -> Iterator[str]:
    fates = ledger.filter(user_group=name).group_by("fate").len().sort("fate", descending=True)
    counts = ", ".join(f"{count:,} {fate}" for fate, count in fates.iter_rows())
    yield f"Your group: {name}. Its files: {counts}."
    ties = tying_files(with_units(ledger), KEPT)
    tied = ties.join(ties.filter(user_group=name), on="unit", how="semi")["user_group"]
    if others := sorted(set(tied) - {name}):
        yield f"Copies or scenes tie that group to {some(others)}."


def _describe_links(project: Project, ledger: pl.DataFrame, row: Row) -> Iterator[str]:
    files = ledger.filter(pl.col("path") != row["path"])
    ends = [pl.DataFrame({"md5": [row["md5"]], "kind": "copy", "evidence": "identical bytes"})]
    links = project.read(LINKS).filter(pl.col("kind") != "refused")
    ends += [
        links.filter(pl.col(this_end) == row["md5"]).select(
            pl.col(other_end).alias("md5"), "kind", "evidence"
        )
        for this_end, other_end in ("ab", "ba")
    ]
    linked = pl.concat(ends).join(files, on="md5").sort("kind", "path")
    if others := len(files.filter(scene=row["scene"])):
        copies = len(files.filter(group=row["group"]))
        yield f"Other files of its scene: {others:,}. Copies among them: {copies:,}."
    for kind, path, fate, evidence in (
        linked["kind", "path", "fate", "evidence"].head(MOST_LINKS).rows()
    ):
        yield f"Link ({kind}) to {path} ({fate}): {evidence}."
    if len(linked) > MOST_LINKS:
        yield f"{len(linked) - MOST_LINKS:,} more links are in {LINKS}."
