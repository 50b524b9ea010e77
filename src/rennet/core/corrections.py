"""The user's word on labels and on copies, applied over what Rennet found."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.base.spelling import label_key
from rennet.curation.path_finder import PathFinder
from rennet.project.fates import KEPT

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


@dataclass(frozen=True)
class CopyFix:
    """Whether two images, each a (path, md5), are the `same` photograph."""

    first: tuple[str, str]
    second: tuple[str, str]
    same: bool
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


def copy_verdicts(
    fixes: Sequence[CopyFix], files: pl.DataFrame
) -> dict[tuple[str, str], tuple[bool, str]]:
    """By pair of MD5s in order: whether they are the same photograph, and the row that says so."""
    finder = PathFinder(
        files if any(not f.first[1] or not f.second[1] for f in fixes) else files[:0]
    )
    verdicts: dict[tuple[str, str], tuple[bool, str]] = {}
    for fix in fixes:
        ends = (
            md5 or finder.find(path, fix.where)[1] or "" for path, md5 in (fix.first, fix.second)
        )
        a, b = sorted(ends)
        same, where = verdicts.setdefault((a, b), (fix.same, fix.where))
        if same != fix.same:
            raise RennetError(
                f"{where} and {fix.where} disagree about two images.", "Delete one of the rows."
            )
    return verdicts


def cuts_for(
    copies: Sequence[tuple[str, str]], verdicts: dict[tuple[str, str], tuple[bool, str]]
) -> set[tuple[str, str]]:
    """The links to cut so that no group holds two images that the user has separated.

    The user's joins are made first, then `copies` in order, so it is the weakest that give way.
    """
    apart = defaultdict(list)
    for (a, b), (same, where) in verdicts.items():
        if not same and a == b:
            raise RennetError(f"{where} separates identical files.", "Delete the row.")
        if not same:
            apart[a].append((b, where))
            apart[b].append((a, where))
    joins = [pair for pair, (same, _) in verdicts.items() if same]
    group_of: dict[str, set[str]] = {}
    cuts = set()
    for number, (a, b) in enumerate([*joins, *copies] if apart else []):
        small, large = sorted((group_of.setdefault(end, {end}) for end in (a, b)), key=len)
        if small is large:
            continue
        if against := [w for one in small for other, w in apart.get(one, []) if other in large]:
            if number < len(joins):
                raise RennetError(
                    f"{min(against)} separates two images that other rows join, among them "
                    f"{verdicts[a, b][1]}.",
                    "Change one of those decisions.",
                )
            cuts.add((a, b))
            continue
        large |= small
        group_of.update(dict.fromkeys(small, large))
    return cuts


def correct_links(
    links: pl.DataFrame, images: pl.DataFrame, verdicts: dict[tuple[str, str], tuple[bool, str]]
) -> pl.DataFrame:
    """A cut link becomes one of a scene: both images stay, and a mistaken cut leaks nothing."""
    if not verdicts:
        return links
    copies = links.filter(kind="copy").sort(-pl.col("agreement"), "a", "b")
    cuts = cuts_for(copies["a", "b"].rows(), verdicts)
    path_of = dict(images.sort("path", descending=True)["md5", "path"].iter_rows())
    rows = [(a, b, "scene", "you separated them") for a, b in cuts]
    rows += [
        (a, b, "copy", "you joined them")
        for (a, b), (same, _) in verdicts.items()
        if same and a != b and a in path_of and b in path_of
    ]
    schema = dict.fromkeys(["a", "b", "kind", "evidence"], pl.String)
    own = pl.DataFrame(rows, schema=schema, orient="row").with_columns(
        **{f"path_{end}": pl.col(end).replace(path_of) for end in "ab"}
    )
    ends = pl.min_horizontal("a", "b").alias("low"), pl.max_horizontal("a", "b").alias("high")
    both = pl.concat([links, own], how="diagonal").with_columns(ends)
    return both.unique(["low", "high"], keep="last").drop("low", "high").sort("a", "b")
