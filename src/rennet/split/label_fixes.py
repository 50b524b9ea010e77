"""The user's word on labels and on copies, applied over what Rennet found."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.base.spelling import label_key
from rennet.curation.files import COLUMNS, image_named, yes_or_no
from rennet.curation.path_finder import PathFinder
from rennet.curation.tables import read_table
from rennet.project.fates import KEPT
from rennet.project.paths import (
    LABEL_FIXES,
)

FIXED_REASONS = ("confirmed", "relabelled", "wrong_label")


@dataclass(frozen=True)
class LabelFix:
    """Whether an image's label is `right`. If not, it moves to `new_label`, or else is dropped.

    The image is named by its `md5`, or else by its `path`. `label` tells identical files apart.
    """

    path: str
    md5: str
    label: str
    right: bool
    new_label: str
    where: str


def with_label_fixes(files: pl.DataFrame, fixes: Sequence[LabelFix]) -> pl.DataFrame:
    """Add to each file the user's word on its photograph under its label.

    `fixed` is whether there is any, and `true_label` is the label that the user confirmed or gave.
    """
    wanted = _by_photograph(files, fixes) if fixes else {}
    schema = dict.fromkeys(["group", "label", "true_label"], pl.String)
    words = pl.DataFrame([(*key, new) for key, new in wanted.items()], schema, orient="row")
    joined = files.join(
        words.with_columns(fixed=True), on=["group", "label"], how="left", maintain_order="left"
    )
    return joined.with_columns(pl.col("fixed").fill_null(False))


def correct_labels(ledger: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
    """Apply each fix to the kept copy of its photograph. Coming after the draw, none moves another.

    `files` is from `with_label_fixes`. An image can move only to a class that is kept, and that
    lacks its photograph.
    """
    fixed = files.filter("fixed")["group", "label", "true_label"]
    if not (wanted := {(group, label): new for group, label, new in fixed.iter_rows()}):
        return ledger
    kept = ledger.filter(KEPT)
    held = set(kept["group", "label"].iter_rows())
    held -= {key for key, new in wanted.items() if new != key[1]}
    classes = {label for _, label in held}
    rows: list[tuple[str | None, ...]] = []
    for path, group, label, fate in kept["path", "group", "label", "fate"].iter_rows():
        if (new := wanted.get((group, label), "")) == label:
            rows.append((path, label, fate, "confirmed", None))
        elif new in classes and (group, new) not in held:
            held.add((group, new))
            rows.append((path, new, fate, "relabelled", f"its folder says {label}"))
        elif new != "":
            why = "already has it" if new in classes else "is no class"
            rows.append((path, label, "dropped", "wrong_label", new and f"{new} {why}"))
    schema = dict.fromkeys(["path", "label", "fate", "reason", "detail"], pl.String)
    changes = pl.DataFrame(rows, schema=schema, orient="row")
    return ledger.update(changes, on="path", include_nulls=True)


def _by_photograph(
    table: pl.DataFrame, fixes: Sequence[LabelFix]
) -> dict[tuple[str, str], str | None]:
    """For each (group, label) that a fix names, the label that it should have, if any.

    Between rows about two copies of one photograph, the later decides.
    """
    images, finder = table.drop_nulls("group"), PathFinder(table)
    spelled = {label_key(label): label for label in images["label"].unique()}
    files = defaultdict(list)
    for path, md5, group, label in images["path", "md5", "group", "label"].iter_rows():
        files[md5].append((path, group, label))
    wanted, idle = {}, []
    by_file: dict[tuple[str, str], tuple[str | None, str]] = {}
    for fix in fixes:
        named, md5 = ("", fix.md5) if fix.md5 else finder.find(fix.path, fix.where)
        if fix.new_label and label_key(fix.new_label) not in spelled:
            raise RennetError(
                f"{fix.where}: the archive has no label {fix.new_label!r}.",
                "Spell new_label as a folder is spelled, or leave it blank to drop the image.",
            )
        # A label that the archive has lost was renamed. One that it still has was moved out of.
        renamed = label_key(fix.label) not in spelled and len({one[2] for one in files[md5]}) == 1
        meant = [
            (path, group, label)
            for path, group, label in files[md5]
            if named in ("", path)
            and (renamed or label_key(fix.label or label) == label_key(label))
        ]
        idle += [fix.where] * (not meant)
        for path, group, label in meant:
            wanted[group, label] = new = (
                label if fix.right else spelled.get(label_key(fix.new_label))
            )
            earlier, where = by_file.setdefault((path, fix.label), (new, fix.where))
            if earlier != new:
                raise RennetError(
                    f"{where} and {fix.where} disagree about one image.",
                    "Make them agree, or delete one.",
                )
    if idle:
        note(f"These rows name no image under that label now, and are passed over: {some(idle)}.")
    return wanted


def parse_label_fixes(data: bytes, name: str) -> list[LabelFix]:
    """A new label alone says that the old one is wrong."""
    fixes = []
    for row in read_table(data, name, COLUMNS[LABEL_FIXES]):
        right = bool(row["right"]) and yes_or_no(row, "right")
        if right and row["new_label"]:
            raise RennetError(
                f"{row.where} calls the label right, and gives a new one.", "Clear one of the two."
            )
        if row["right"] or row["new_label"]:
            named = image_named(row)
            fixes.append(LabelFix(*named, row["label"], right, row["new_label"], row.where))
    return fixes
