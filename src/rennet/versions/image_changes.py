"""List what became of each image between two ledgers.

An image is known by its bytes. So a file that was edited in place is one image removed and another
added, and a file that went to another folder is the same image.
"""

import polars as pl

from rennet.archive.inventory import UNREADABLE
from rennet.project.fates import KEPT

CHANGES = ("added", "removed", "relabelled", "renamed", "moved", "dropped", "restored")
# Among identical files, the pairs that agree in most are made first.
MATCHED_BY = (("path",), ("label", "name"), ("label",), ("name",), ())
SIDES = "old", "new"


def match_images(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Pair the files of two ledgers, one to one.

    A row has the `md5`, and each side's `path`, `label`, `fate` and `reason`, as `old_path` and so
    on. One side is null for a file that only the other has. Files that are no images are left out.
    """
    left, right = (_images(ledger) for ledger in (old, new))
    pairs = []
    for columns in MATCHED_BY:
        keys = ["md5", *columns]
        ends = [
            files.select(*keys, pl.int_range(pl.len()).over(keys).alias("twin"), *_side(side))
            for side, files in zip(SIDES, (left, right), strict=True)
        ]
        found = ends[0].join(ends[1], on=[*keys, "twin"], nulls_equal=True)
        found = found.filter(pl.col("md5").is_not_null() | ("path" in keys)).drop(*columns, "twin")
        left = left.filter(~pl.col("path").is_in(found["old_path"].implode()))
        right = right.filter(~pl.col("path").is_in(found["new_path"].implode()))
        pairs.append(found)
    alone = [left.select("md5", *_side("old")), right.select("md5", *_side("new"))]
    return pl.concat([*pairs, *alone], how="diagonal")


def _images(ledger: pl.DataFrame) -> pl.DataFrame:
    """The kept files come first, so that they are paired with each other."""
    files = ledger.filter(UNREADABLE).sort(~KEPT, "path")
    return files.with_columns(name=pl.col("path").str.split("/").list.last())


def _side(side: str) -> list[pl.Expr]:
    return [pl.col("path", "label", "fate", "reason").name.prefix(f"{side}_")]


def list_changes(pairs: pl.DataFrame) -> pl.DataFrame:
    """One row for each changed image of `match_images`.

    Where several changes apply, `change` is the one that matters most, and `also` lists the others.
    """
    was, now = (pl.col(f"{side}_fate") != "dropped" for side in SIDES)
    states = [
        pl.when(kept).then(f"{side}_fate").otherwise(pl.format("dropped: {}", f"{side}_reason"))
        for side, kept in zip(SIDES, (was, now), strict=True)
    ]
    labels, paths, fates = ([pl.col(f"{s}_{c}") for s in SIDES] for c in ("label", "path", "fate"))
    in_both = paths[0].is_not_null() & paths[1].is_not_null()
    kinds = {
        "added": (paths[0].is_null(), states),
        "removed": (paths[1].is_null(), states),
        "dropped": (was & ~now, states),
        "restored": (~was & now, states),
        # A fix that is not applied, because the image is dropped, is no new label.
        "relabelled": (in_both & labels[0].ne_missing(labels[1]) & ~_fix_lapsed(), labels),
        "moved": (was & now & (fates[0] != fates[1]), fates),
        "renamed": (paths[0] != paths[1], paths),
    }
    applying = pl.concat_list(pl.when(test).then(pl.lit(kind)) for kind, (test, _) in kinds.items())
    changed = pairs.with_columns(kinds=applying.list.drop_nulls())
    changed = changed.with_columns(change=pl.col("kinds").list.first()).drop_nulls("change")

    def value(side: int) -> pl.Expr:
        return pl.coalesce(pl.when(change=k).then(values[side]) for k, (_, values) in kinds.items())

    return changed.select(
        pl.coalesce("new_path", "old_path").alias("path"),
        "change",
        before=value(0),
        after=value(1),
        label=pl.coalesce("new_label", "old_label"),
        md5="md5",
        also=pl.col("kinds").list.slice(1).list.join(" ").replace("", None),
        old_path="old_path",
        old_label="old_label",
    ).sort("path", pl.col("change") != "removed")


def _fix_lapsed() -> pl.Expr:
    """The label differs only because one side has a user's fix, and the other drops the file."""
    old, new = (
        (pl.col(f"{fixed}_reason") == "relabelled") & (pl.col(f"{other}_fate") == "dropped")
        for fixed, other in (SIDES, SIDES[::-1])
    )
    return old | new


def count_by_class(pairs: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """For each label with a change: its kept images `before` and `after`, and each change's count.

    `relabelled` counts under an image's new label, and `relabelled_away` under its old one. The
    label with the most changes comes first.
    """
    away = changes.filter(change="relabelled")
    events = pl.concat(
        [
            changes["label", "change"],
            away.select(label="old_label", change=pl.lit("relabelled_away")),
            *(
                pairs.filter(pl.col(f"{side}_fate") != "dropped").select(
                    label=f"{side}_label", change=pl.lit(name)
                )
                for side, name in zip(SIDES, ("before", "after"), strict=True)
            ),
        ]
    )
    kinds = [*CHANGES, "relabelled_away"]
    counts = events.group_by("label").agg(
        (pl.col("change") == name).sum().cast(pl.Int64).alias(name)
        for name in ("before", "after", *kinds)
    )
    total = pl.sum_horizontal(kinds)
    return counts.filter(total > 0).sort(-total, "label", nulls_last=True)


def renamed_labels(pairs: pl.DataFrame) -> pl.DataFrame:
    """The `old` and `new` labels that stand for the same images under different names.

    Those are a label that is gone, with the label that took most of its images, and a label that
    is new, with the label that most of its images had. So a folder that was renamed, emptied into
    another or divided is followed, and one that was deleted or newly scraped is not.
    """
    flows = pairs.group_by(old="old_label", new="new_label").len()

    def only_in(side: str, other: str) -> pl.Expr:
        most = 2 * pl.col("len") > pl.sum("len").over(side)
        return most & ~pl.col(side).is_in(flows[other].drop_nulls().implode())

    followed = flows.filter(only_in("old", "new") | only_in("new", "old"))
    return followed.drop("len").drop_nulls().sort("old", "new")
