"""The user's decisions on labels: parse their table in `curation/`, and apply it to the ledger."""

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
from rennet.project.paths import LABEL_FIXES

# The ledger's reasons for an image that has a label fix.
FIXED_REASONS = ("confirmed", "relabelled", "wrong_label")


@dataclass(frozen=True)
class LabelFix:
    """One row: whether an image's label is `right`.

    If it is not, the image moves to `new_label`, or is dropped if that is blank. The image is named
    by its `md5`, or else by its `path`. `label` tells apart identical files in several folders, and
    `where` names the row's file and line.
    """

    path: str
    md5: str
    label: str
    right: bool
    new_label: str
    where: str


def parse_label_fixes(data: bytes, name: str) -> list[LabelFix]:
    """Parse the table's bytes. A `new_label` with a blank `right` means that the label is wrong."""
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


def with_label_fixes(files: pl.DataFrame, fixes: Sequence[LabelFix]) -> pl.DataFrame:
    """Add the columns `fixed` and `true_label` to `files`.

    A fix covers every copy of its photograph that has the same label. `fixed` is whether a fix
    covers the file. `true_label` is the label that the user confirmed or gave, and is null if there
    is no fix, or if the fix drops the image.
    """
    true_labels = _true_labels(files, fixes) if fixes else {}
    schema = dict.fromkeys(["group", "label", "true_label"], pl.String)
    fix_table = pl.DataFrame(
        [(*key, new) for key, new in true_labels.items()], schema, orient="row"
    )
    joined = files.join(
        fix_table.with_columns(fixed=True), on=["group", "label"], how="left", maintain_order="left"
    )
    return joined.with_columns(pl.col("fixed").fill_null(False))


def correct_labels(ledger: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
    """Confirm, relabel or drop the kept copy of each photograph that has a fix.

    `files` is from `with_label_fixes`. This runs after the draw, so a fix never moves another image
    to a new split. An image is dropped instead of relabelled if its new class is not in the data
    set, or already has the photograph.
    """
    fixed = files.filter("fixed")["group", "label", "true_label"]
    if not (
        true_labels := {(group, label): new_label for group, label, new_label in fixed.iter_rows()}
    ):
        return ledger
    kept = ledger.filter(KEPT)
    # The (group, label) pairs that will be in the data set, so that no move makes a duplicate.
    occupied = set(kept["group", "label"].iter_rows())
    occupied -= {key for key, new_label in true_labels.items() if new_label != key[1]}
    classes = {label for _, label in occupied}
    rows: list[tuple[str | None, ...]] = []
    for path, group, label, fate in kept["path", "group", "label", "fate"].iter_rows():
        if (new_label := true_labels.get((group, label), "")) == label:
            rows.append((path, label, fate, "confirmed", None))
        elif new_label in classes and (group, new_label) not in occupied:
            occupied.add((group, new_label))
            rows.append((path, new_label, fate, "relabelled", f"its folder says {label}"))
        elif new_label != "":
            why = "already has it" if new_label in classes else "is no class"
            rows.append((path, label, "dropped", "wrong_label", new_label and f"{new_label} {why}"))
    schema = dict.fromkeys(["path", "label", "fate", "reason", "detail"], pl.String)
    changes = pl.DataFrame(rows, schema=schema, orient="row")
    return ledger.update(changes, on="path", include_nulls=True)


def _true_labels(
    files: pl.DataFrame, fixes: Sequence[LabelFix]
) -> dict[tuple[str, str], str | None]:
    """Map each (group, label) that a fix covers to its true label, or to None to drop it.

    If two rows are about different copies of one photograph, the later row decides.
    """
    images = files.drop_nulls("group")
    finder = PathFinder(files.clear() if all(fix.md5 for fix in fixes) else files)
    named = [("", fix.md5) if fix.md5 else finder.find(fix.path, fix.where) for fix in fixes]
    label_by_key = {label_key(label): label for label in images["label"].unique()}
    files_of = defaultdict(list)
    images = images.filter(pl.col("md5").is_in([md5 for _, md5 in named if md5]))
    for path, md5, group, label in images["path", "md5", "group", "label"].iter_rows():
        files_of[md5].append((path, group, label))
    true_labels, unmatched = {}, []
    by_file: dict[tuple[str, str], tuple[str | None, str]] = {}
    for fix, (named_path, md5) in zip(fixes, named, strict=True):
        if fix.new_label and label_key(fix.new_label) not in label_by_key:
            raise RennetError(
                f"{fix.where}: the archive has no label {fix.new_label!r}.",
                "Spell new_label as a folder is spelled, or leave it blank to drop the image.",
            )
        # If the archive no longer has the row's label, the folder was renamed, and the fix still
        # applies. If it has the label but the image is elsewhere, the image was moved, and the fix
        # is obsolete.
        renamed = (
            label_key(fix.label) not in label_by_key
            and len({file[2] for file in files_of[md5]}) == 1
        )
        covered = [
            (path, group, label)
            for path, group, label in files_of[md5]
            if named_path in ("", path)
            and (renamed or label_key(fix.label or label) == label_key(label))
        ]
        if not covered:
            unmatched.append(fix.where)
        for path, group, label in covered:
            true_labels[group, label] = new = (
                label if fix.right else label_by_key.get(label_key(fix.new_label))
            )
            earlier, where = by_file.setdefault((path, fix.label), (new, fix.where))
            if earlier != new:
                raise RennetError(
                    f"{where} and {fix.where} disagree about one image.",
                    "Make them agree, or delete one.",
                )
    if unmatched:
        note(f"Ignoring rows whose image is no longer under that label: {some(unmatched)}.")
    return true_labels
