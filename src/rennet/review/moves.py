"""The saved decisions on labels, and what moving an image to another class would do."""

import polars as pl

from rennet.base.errors import RennetError
from rennet.base.spelling import label_key
from rennet.project.fates import KEPT
from rennet.project.paths import LABEL_FIXES
from rennet.review.copies import saved_copies
from rennet.review.gallery import Answer, Item, PictureRow
from rennet.review.live_table import LiveTable
from rennet.review.run import Run
from rennet.split.label_fixes import LabelFix, parse_label_fixes


class Fixes:
    """The rows of `curation/labels.csv`, by image."""

    def __init__(self, run: Run, data: bytes) -> None:
        self._by_image = {
            (fix.md5 or run.finder.find(fix.path, fix.where)[1], label_key(fix.label)): fix
            for fix in parse_label_fixes(data, LABEL_FIXES)
        }
        self.md5s = {md5 for md5, _ in self._by_image}

    def of(self, md5: str, label: str) -> LabelFix | None:
        if md5 not in self.md5s:
            return None
        return self._by_image.get((md5, label_key(label))) or self._by_image.get((md5, ""))

    def label_after(self, md5: str, label: str) -> str:
        """The image's label in the next run, which is blank if it is dropped."""
        fix = self.of(md5, label)
        return label if fix is None or fix.right else fix.new_label


def saved_fixes(run: Run) -> LiveTable[Fixes]:
    return LiveTable(run.project, LABEL_FIXES, lambda data: Fixes(run, data))


def class_named(run: Run, typed: str) -> str:
    for name in run.classes:
        if label_key(name) == label_key(typed):
            return name
    raise RennetError(f"There is no class {typed!r}.", "Choose one from the list.")


def copy_in(run: Run, md5: str, label: str, target: str) -> tuple[str, str] | None:
    """The path and MD5 of a copy that `target` has, of the image with this `md5` and `label`.

    A class keeps a photograph once, so moving the image there drops it. The decisions on copies and
    labels that were saved since the run count too.
    """
    pairs, fixes = run.once(saved_copies).now(), run.once(saved_fixes).now()
    separated = {
        end for pair, (same, _) in pairs.items() if md5 in pair and not same for end in pair
    }
    joins = [pair for pair, (same, _) in pairs.items() if same]
    others = run.by_folder.filter(~pl.col("md5").is_in(list(separated - {md5})))
    reached, before = {md5}, set[str]()
    while reached != before:  # Follow the run's groups and the user's joins in turn.
        groups = others.filter(pl.col("md5").is_in(list(reached)))["group"].drop_nulls()
        photograph = others.filter(pl.col("group").is_in(groups.implode()))
        before, found = reached, reached.union(photograph["md5"])
        reached = found.union(*(pair for pair in joins if not found.isdisjoint(pair)))
    # A copy that left over this conflict of labels comes back once the move has settled it.
    staying = photograph.filter(KEPT | (pl.col("reason") == "label_conflict"))
    for path, other, its_label in staying["path", "md5", "label"].iter_rows():
        there = label_key(fixes.label_after(other, its_label)) == label_key(target)
        if there and (other, its_label) != (md5, label):
            return path, other
    return None


def move(run: Run, path: str, md5: str, label: str, target: str) -> tuple[Answer, Item | None]:
    """What moving an image to `target` comes to, and a warning if that is not a move."""
    if (copy := copy_in(run, md5, label, target)) is None:
        return Answer(f"Move to {target}"), None
    strips = [
        PictureRow(name, [one] if run.image(one) else []) for name, one in ((path, md5), copy)
    ]
    note = (
        f"{target} already has it, and a class keeps one copy. So this one would be dropped, and "
        "not moved. If they differ, separate them under Copies first."
    )
    answer = Answer(f"Drop: {target} already has this photograph", "drop")
    return answer, Item(md5, "These are one photograph", note, strips)
