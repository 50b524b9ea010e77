"""`rennet explain`: what became of one file, and why."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from rennet.base.errors import printable
from rennet.curation.path_finder import PathFinder
from rennet.merges.tables import read_merge_map
from rennet.project.paths import (
    CLEANSE,
    FILES,
    FILTERED,
    LABEL_FIXES,
    LEDGER,
    LINKS,
    MERGE_MAP,
    Project,
)
from rennet.report.decisions import Decisions
from rennet.report.reasons import REASONS

MOST_LINKS = 8
CLEANSING = {
    "passed": "it passes both criteria",
    "removed": "the cleansed arm leaves it out",
    "no_rule_helped": "it stays, since no rule helped on val",
    "little_doubt": "it stays, since its label is probably right",
    "floor": "it stays, to keep its class at cleanse.floor",
    "user": "it stays, on your word",
}
Row = dict[str, Any]


def explain_file(project: Project, named: str) -> str:
    """`named` is a path in the archive, or a file anywhere, which is known by its bytes."""
    ledger = project.read(LEDGER)
    found = ledger.filter(path=_path_in_archive(project, named))
    if found.is_empty() and Path(named).is_file():
        with Path(named).open("rb") as file:
            found = ledger.filter(md5=hashlib.file_digest(file, "md5").hexdigest())
    if found.is_empty():
        found = ledger.filter(path=PathFinder(ledger).find(named, "The last run")[0])
    decisions = Decisions(project, ledger)
    stories = [
        "\n  ".join(map(printable, _story(project, ledger, decisions, row)))
        for row in found.head(MOST_LINKS).to_dicts()
    ]
    if len(found) > MOST_LINKS:
        stories.append(f"{len(found) - MOST_LINKS:,} more files have these bytes.")
    return "\n\n".join(stories)


def _path_in_archive(project: Project, named: str) -> str:
    path, archive = Path(named).resolve(), project.archive.resolve()
    return path.relative_to(archive).as_posix() if path.is_relative_to(archive) else named


def _story(project: Project, ledger: pl.DataFrame, decisions: Decisions, row: Row) -> Iterator[str]:
    def own(name: str) -> Row:
        rows = project.read(name).filter(path=row["path"])
        return {} if rows.is_empty() else rows.row(0, named=True)

    fate = "was dropped" if row["fate"] == "dropped" else f"is in {row['fate']}"
    detail = f": {row['detail']}" if row["detail"] else ""
    yield f"{row['path']} {fate} ({row['reason']}), because {REASONS[row['reason']]}{detail}."
    if row["group"] is None:
        return
    if row["reason"] in ("label_conflict", "placeholder"):
        yield f"To keep it, give it a row in {LABEL_FIXES} with `right` as yes."
    yield from (f"Your decision in {one}" for one in decisions.about(row))
    merged = read_merge_map(project / MERGE_MAP).filter(raw=row["label"]).row(0, named=True)
    how = f", merged into {merged['canonical']} ({merged['kind']}, by {merged['origin']})"
    yield f"Label: {row['label']}{how if merged['kind'] else ''}."
    file, filtered, cleansed = own(FILES), own(FILTERED), own(CLEANSE)
    flags = f", flagged {', '.join(filtered['flags'])}" * bool(filtered["flags"])
    yield f"Picture: {file['width']} × {file['height']}{flags}."
    if filtered["score"] is not None:
        yield f"Filter: it scores {filtered['score']:.3f}."
    if not filtered["keep"] and row["fate"] != "dropped":
        yield "The filter would drop it, but your decision comes first."
    if cleansed.get("doubt") is not None:
        failed = f", and fails on {cleansed['failed']}" * bool(cleansed["failed"])
        yield (
            f"Cleansing: doubt {cleansed['doubt']:.1%}. It looks most like {cleansed['preferred']}"
            f"{failed}; {CLEANSING[cleansed['reason']]}."
        )
    yield from _relatives(project, ledger, row)


def _relatives(project: Project, ledger: pl.DataFrame, row: Row) -> Iterator[str]:
    files = ledger.filter(pl.col("path") != row["path"])
    ends = [pl.DataFrame({"md5": [row["md5"]], "kind": "copy", "evidence": "identical bytes"})]
    links = project.read(LINKS).filter(pl.col("kind") != "refused")
    ends += [
        links.filter(pl.col(own) == row["md5"]).select(
            pl.col(other).alias("md5"), "kind", "evidence"
        )
        for own, other in ("ab", "ba")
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
