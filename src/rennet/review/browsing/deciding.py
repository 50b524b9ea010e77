"""Turn Drop, Keep and Move on some images into rows of the user's tables.

None of these rows teaches the filter, so each decides its own photograph and no other.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from rennet.base.errors import RennetError, some
from rennet.base.wording import counted
from rennet.copies.copy_fixes import copy_decisions, cuts_for, parse_copy_fixes
from rennet.curation.decisions import Change, Decision
from rennet.project.fates import KEPT
from rennet.project.paths import COPY_FIXES, FILTER_LABELS, LABEL_FIXES
from rennet.report.reasons import REASONS
from rennet.review.browsing.decided import LABEL_REASONS, Decided
from rennet.review.browsing.next_run import next_ledger, warn_of_lost_classes
from rennet.review.moves import class_named, copy_in

HAS_PICTURE = pl.col("group").is_not_null()
# What to do about an image that Keep can't put back, by its reason.
WAYS_BACK = {
    "duplicate": "If they are different photographs, enlarge it and choose Not a copy.",
    "small_class": "Move it to another class, merge its class, or lower `split.min_images`.",
    "over_cap": "Raise `split.cap`.",
    "wrong_label": "Move it to a class that is in the data set.",
}
WOULD_LEAK = "Putting it back would leak between the splits."
NO_PICTURE = "Mend the file or its label in the archive."


@dataclass(frozen=True)
class Plan:
    """The `changes` to save, and what they do, `said` in words.

    `remarks` are about the images for which the action did more, or nothing. With a `warning`,
    the user is asked first.
    """

    changes: Sequence[Change]
    said: str
    remarks: Sequence[str] = ()
    warning: str = ""


def filter_rows(decided: Decided, images: pl.DataFrame, keep: bool) -> list[Decision]:
    """Rows that decide only these images. An image that already has this answer gets none."""
    new = images.filter(HAS_PICTURE, pl.col("answer").ne_missing(keep))
    # Dropping an example again must not bring back a rule that has ended.
    in_force = {md5 for rule in decided.rules for md5 in rule.examples}
    no_rule = {label.md5 for label in decided.labels if label.rule} - in_force
    return [
        {"path": path, "keep": "yes" if keep else "no", "md5": md5, "teach": "no"}
        | ({"rule": "", "likeness": ""} if md5 in no_rule else {})
        for path, md5 in new.unique("md5", keep="first", maintain_order=True)["path", "md5"].rows()
    ]


def with_copies(decided: Decided, images: pl.DataFrame) -> pl.DataFrame:
    """`images` and their copies, one of which would otherwise take a dropped image's place."""
    return decided.shown.join(images, on="group", how="semi", maintain_order="left")


def drop(decided: Decided, images: pl.DataFrame) -> Plan:
    """Drop the images with their copies. A spare copy leaves anyway, and takes no other along."""
    pictures = images.filter(HAS_PICTURE)
    others_stay = with_copies(decided, pictures).filter("stays")["group"]
    is_spare = pl.col("group").is_in(others_stay.implode()) & ~pl.col("stays").any().over("group")
    spare, pictures = pictures.filter(is_spare), pictures.filter(~is_spare)
    copies = with_copies(decided, pictures).join(pictures, on="id", how="anti")
    rows = filter_rows(decided, pl.concat([pictures, copies]), keep=False)
    changes, remarks = [Change(FILTER_LABELS, rows)], []
    if len(copies):
        went = counted(len(copies), "copy", "copies")
        remarks.append(f"{went} of the same photographs went too.")
    if len(spare):
        remarks.append(
            f"Nothing changed for {counted(len(spare), 'image')} already dropped. To drop the "
            "whole photograph, drop the copy that stays."
        )
    warnings = [
        warn_of_lost_classes(decided, decided.after(changes)),
        _warn_of_other_classes(pictures, copies),
        _warn_of_taught(decided, rows),
    ]
    return Plan(changes, f"Drop {counted(len(pictures), 'image')}", remarks, _joined(warnings))


def _warn_of_other_classes(pictures: pl.DataFrame, copies: pl.DataFrame) -> str:
    """A warning if the user may mean only that a photograph is not of one of its classes, or ""."""
    in_conflict = copies.filter(reason="label_conflict")
    if (elsewhere := in_conflict.join(pictures, on=["group", "folder"], how="anti")).is_empty():
        return ""
    return (
        f"That drops the photograph from every class, and so {some(elsewhere['path'])} too. To "
        "keep it in one class, choose Keep on its copy there."
    )


def _warn_of_taught(decided: Decided, rows: Sequence[Decision]) -> str:
    """A warning if `rows` replace answers that the filter learns from, or ""."""
    taught = {label.md5 for label in decided.labels if label.teaches}
    if not (replaced := sum(row["md5"] in taught for row in rows)):
        return ""
    return (
        f"That replaces {counted(replaced, 'answer')} that you gave the filter. It will be fitted "
        "again, so a few other images may leave or return."
    )


def keep(decided: Decided, images: pl.DataFrame) -> Plan:
    """Keep the images, and put back those that were dropped. One that can't return gets no row."""

    def changes_for(kept: pl.DataFrame) -> list[Change]:
        confirmed = kept.filter(pl.col("path").is_in(to_confirm.implode()))
        rows = filter_rows(decided, kept, keep=True)
        return [Change(FILTER_LABELS, rows), _label_change(decided, confirmed, None)]

    wrong = pl.col("fixed") & (pl.col("true_label").is_null() | (pl.col("decision") == "copy"))
    doubted = pl.col("reason").is_in(LABEL_REASONS) & pl.col("decision").ne_missing("move")
    to_confirm = images.filter(doubted | wrong)["path"]
    refused, away = images.clear(), images.filter(~pl.col("stays"))
    if len(away):
        refused = _still_dropped(decided, changes_for(images), away)
        # An image that was dropped as junk may also be under several classes.
        if len(in_conflict := refused.filter(pl.col("reason").is_in(LABEL_REASONS))):
            to_confirm = pl.concat([to_confirm, in_conflict["path"]])
            refused = _still_dropped(decided, changes_for(images), away)
    kept = images.join(refused, on="path", how="anti", maintain_order="left")
    all_return = len(kept.filter(~pl.col("stays") | doubted)) == len(kept)
    said = f"{'Put back' if all_return else 'Keep'} {counted(len(kept), 'image')}"
    warnings = [_warn_of_taught(decided, filter_rows(decided, kept, keep=True))]
    if not all_return and (count := len(kept.filter(doubted, ~pl.col("fixed")))):
        left_out = f"{counted(count, 'image')} that Rennet left out for a doubtful label"
        warnings.append(f"That also puts back {left_out}, and confirms that label.")
    return Plan(changes_for(kept), said, _why_not(refused, "come back"), _joined(warnings))


def _joined(warnings: Iterable[str]) -> str:
    return " ".join(filter(None, warnings))


def move(decided: Decided, images: pl.DataFrame, label: str) -> Plan:
    label = class_named(decided.run, label)

    def changes_for(moved: pl.DataFrame) -> list[Change]:
        rows = filter_rows(decided, moved.filter(pl.col("answer").eq_missing(False)), keep=True)
        return [Change(FILTER_LABELS, rows), _label_change(decided, moved, label)]

    ledger = next_ledger(decided.after(changes_for(images)))
    arrives = pl.col("group").is_in(ledger.filter(KEPT, label=label)["group"].implode())
    moved = images.filter(arrives)
    refused = ledger.join(images, on="path", how="semi").join(moved, on="path", how="anti")
    said = f"Move {counted(len(moved), 'image')} to {label}"
    of_copies, remarks = _warn_of_copies(decided, moved, label), _why_not(refused, "move")
    remarks += [f"Where {label} has a copy already, only that one stays."] if of_copies else []
    warning = _joined([of_copies, _warn_of_test_only(decided, ledger)])
    return Plan(changes_for(moved), said, remarks, warning)


def _warn_of_test_only(decided: Decided, ledger: pl.DataFrame) -> str:
    """A warning if the next `ledger` tests a class that has lost all its training images, or ""."""
    before, after = (set(one.filter(fate="train")["label"]) for one in (decided.run.ledger, ledger))
    if not (emptied := (before - after) & set(ledger.filter(fate="test")["label"])):
        return ""
    return (
        f"That leaves {some(sorted(emptied))} with test images, which are hidden here, and none to "
        "train on. To move a whole class, merge it under Merges."
    )


def _warn_of_copies(decided: Decided, moved: pl.DataFrame, label: str) -> str:
    """A warning if the class `label` already has some of these photographs, or ""."""
    joined = [md5 for pair, (same, _) in decided.pairs.items() if same for md5 in pair]
    may_have_copy = (pl.col("folder").n_unique().over("group") > 1) | pl.col("md5").is_in(joined)
    candidates = with_copies(decided, moved).filter(may_have_copy).join(moved, on="id", how="semi")
    twins = [
        (path, copy[0])
        for path, md5, folder in candidates["path", "md5", "folder"].rows()
        if folder != label and (copy := copy_in(decided.run, md5, folder, label))
    ]
    if not twins:
        return ""
    path, copy_path = twins[0]
    more = f" The same holds for {counted(len(twins) - 1, 'more image')}." if twins[1:] else ""
    return (
        f"{path} and {copy_path} are one photograph. {label} already has it, and a class keeps one "
        f"copy. So {path} would be dropped, and not moved.{more}"
    )


def separate(decided: Decided, images: pl.DataFrame) -> Plan:
    """Say that each duplicate is another photograph than the copy that stays, so both are kept."""
    pairs = images.filter(reason="duplicate").join(
        decided.files.select(detail="path", other_md5="md5"), on="detail", maintain_order="left"
    )
    if (pairs["md5"] == pairs["other_md5"]).any():
        raise RennetError("The two files are identical, byte for byte.", "One of them is enough.")
    rows = pairs.select("path", "md5", "other_md5", other_path="detail", same=pl.lit("no"))

    def check(data: bytes) -> None:
        cuts_for([], copy_decisions(parse_copy_fixes(data, COPY_FIXES), decided.run.ledger))

    changes = [Change(COPY_FIXES, rows.to_dicts(), check=check)]
    return Plan(changes, f"Keep {counted(len(pairs), 'image')} apart from its copy")


def _label_change(decided: Decided, images: pl.DataFrame, label: str | None) -> Change:
    """Give the images this `label`, or with None confirm each one's own.

    A fix covers all copies in one folder, so any rows about the other copies are deleted.
    """
    images = images.filter(HAS_PICTURE).unique(
        ["group", "folder"], keep="first", maintain_order=True
    )
    covered = decided.shown.filter("fixed").join(images, on=["group", "folder"], how="semi")
    rows = [
        {"path": path, "md5": md5, "label": folder}
        | {"right": "yes" if (right := label in (None, folder)) else "no"}
        | {"new_label": "" if right else label or ""}
        for path, md5, folder in images["path", "md5", "folder"].rows()
    ]
    return Change(LABEL_FIXES, rows, covered.select("path", "md5", label="folder").to_dicts())


def _still_dropped(decided: Decided, changes: list[Change], images: pl.DataFrame) -> pl.DataFrame:
    return next_ledger(decided.after(changes)).filter(~KEPT).join(images, on="path", how="semi")


def _why_not(refused: pl.DataFrame, doing: str) -> list[str]:
    """For each reason among these rows of the next ledger, a remark that says what to do."""
    remarks = []
    for _, rows in refused.sort("reason", "path").group_by("reason", maintain_order=True):
        path, reason, detail, group = rows["path", "reason", "detail", "group"].row(0)
        why = detail if reason == "wrong_label" else REASONS[reason]
        why += f" ({detail})" if detail and reason != "wrong_label" else ""
        more = f" Nor can {counted(len(rows) - 1, 'more image')}." if len(rows) > 1 else ""
        way = WAYS_BACK.get(reason, WOULD_LEAK) if group else NO_PICTURE
        remarks.append(f"{path} can't {doing}, since {why}.{more} {way}")
    return remarks
