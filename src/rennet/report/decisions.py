"""Every row of `curation/` that bears on one file, for `rennet explain`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from rennet.base.errors import RennetError
from rennet.base.spelling import label_key
from rennet.copies.copy_fixes import parse_copy_fixes
from rennet.curation.files import read_optional
from rennet.curation.path_finder import PathFinder
from rennet.filtering.filter_labels import parse_filter_labels
from rennet.merges.tables import parse_merges
from rennet.project.paths import COPY_FIXES, FILTER_LABELS, LABEL_FIXES, MERGES, PINS, Project
from rennet.split.label_fixes import parse_label_fixes
from rennet.split.pins import parse_pins


class Decisions:
    """The tables as they stand now, which may be newer than the ledger."""

    def __init__(self, project: Project, ledger: pl.DataFrame) -> None:
        self._ledger, self._finder = ledger, PathFinder(ledger)
        self._filter = parse_filter_labels(read_optional(project, FILTER_LABELS), FILTER_LABELS)
        self._labels = parse_label_fixes(read_optional(project, LABEL_FIXES), LABEL_FIXES)
        self._copies = parse_copy_fixes(read_optional(project, COPY_FIXES), COPY_FIXES)
        self._pins = parse_pins(read_optional(project, PINS), PINS)
        self._merges = parse_merges(read_optional(project, MERGES), MERGES)

    def about(self, file: dict[str, Any]) -> Iterator[str]:
        """Each as its table, its line and what it says. `file` is a row of the ledger."""
        md5 = file["md5"]
        for label in self._filter:
            if self._md5(label.path, label.md5) == md5:
                yield f"{label.where}: {'keep' if label.keep else 'drop'} it."
        # A word on any copy of the photograph can decide which label keeps it.
        copies = set(self._ledger.filter(group=file["group"])["md5"])
        for fix in self._labels:
            if self._md5(fix.path, fix.md5) in copies:
                moved = f"should be {fix.new_label}" if fix.new_label else "is wrong"
                named = fix.path or fix.md5
                yield f"{fix.where}: the label of {named} {'is right' if fix.right else moved}."
        for pair in self._copies:
            for own, other in ((pair.first, pair.second), (pair.second, pair.first)):
                if self._md5(*own) == md5:
                    same = "the same photograph as" if pair.same else "another photograph than"
                    yield f"{pair.where}: it is {same} {other[0] or other[1]}."
        for pin in self._pins:
            if self._md5(pin.path, pin.md5) == md5:
                yield f"{pin.where}: {pin.path or pin.md5} is pinned in {pin.split}."
        for merge in self._merges:
            if label_key(merge.raw) == label_key(file["label"]):
                yield f"{merge.where}: the class of {merge.raw} is {merge.canonical}."

    def _md5(self, path: str, md5: str) -> str | None:
        """None for a row that names no file of the last run: that is the next run's to report."""
        with suppress(RennetError):
            return md5 or self._finder.find(path, "")[1]
        return None
