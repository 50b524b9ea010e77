"""Run the pipeline's steps on an opened archive, and gather what they find into one table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from rennet.audit.shortcuts import Shortcut, find_shortcuts
from rennet.base.arrays import Floats
from rennet.checking.reading import Opened
from rennet.cleansing.evidence import computed_evidence, judge_labels
from rennet.config import Params
from rennet.copies.groups import group_with_fixes
from rennet.copies.search import link_images
from rennet.encoders.encoder import embed_images
from rennet.encoders.feature_table import features_of
from rennet.filtering.off_topic import find_off_topic
from rennet.filtering.subset import choose_subset, drop_off_topic
from rennet.images.appearance import appearance_of
from rennet.images.quality import parse_quality
from rennet.merges.merge_map import UserMerge, merges_of_archive
from rennet.split.label_fixes import with_label_fixes
from rennet.split.ledger import ALIVE, drop_without_draw

# The public table. The first nine columns keep their place.
COLUMNS = (
    *("path", "label", "status", "group", "off_topic", "doubt", "suggested", "keep", "reason"),
    *("detail", "spared", "split", "leak", "leaks_from", "flags", "class", "scene", "user_group"),
    *("width", "height", "md5"),
)
HELD_OUT = pl.col("given").is_in(["val", "test"]).fill_null(False)
NO_TEXT = pl.lit(None, pl.String)
# A function from MD5s to a row of features for each.
Lookup = Callable[[pl.Series], Floats]


@dataclass(frozen=True)
class Findings:
    """The public `table`, with a row per file of `opened`, and the `shortcuts`, if searched for.

    `blind` is true if the classes were told apart no better than by chance.
    """

    opened: Opened
    table: pl.DataFrame
    shortcuts: list[Shortcut] | None
    blind: bool

    @property
    def images(self) -> pl.DataFrame:
        return self.table.filter(status="ok")


def find_faults(opened: Opened, user_merges: Sequence[UserMerge], params: Params) -> Findings:
    images = opened.files.filter(ALIVE).drop("reason", "detail")
    sources = {md5: opened.sources[md5] for md5 in images["md5"].unique().sort()}
    embedded = {"md5": pl.Series(list(sources), dtype=pl.String)}
    features = partial(
        features_of, pl.DataFrame(embedded | {"features": embed_images(sources, params.embed)})
    )
    images = _with_groups(images, opened, features, params)
    images = _filtered(images, features, params)
    images = _with_ledgers_reasons(images, user_merges, params)
    images = _with_leaks(_with_doubts(images, opened, features, params))

    others = opened.files.filter(~ALIVE)
    table = pl.concat([images, others], how="diagonal").with_columns(
        pl.col("off_topic", "doubt").cast(pl.Float64).round(6),
        keep=ALIVE,
        split="given",
        flags=pl.col("flags").list.join(" ").replace("", None),
    )
    shortcuts, blind = _shortcuts(images, opened, params), images["blind"].any()
    return Findings(opened, table.select(COLUMNS).sort("path"), shortcuts, blind)


def _with_groups(
    images: pl.DataFrame, opened: Opened, features: Lookup, params: Params
) -> pl.DataFrame:
    """Add `group`, `scene` and `overlaps`, as the `group` stage does."""
    # Scenes are searched for only if there are labels. A split needs them even without.
    divided = images.select(HELD_OUT.any()).item()
    searched = images.with_columns(pl.col("label").fill_null("")) if divided else images
    links = link_images(
        searched, opened.sources, lambda files: features(pl.Series(list(files))), params.group
    )
    groups = group_with_fixes(images, links, {})[1]
    return images.hstack(groups.select("group", "scene", "overlaps"))


def _filtered(images: pl.DataFrame, features: Lookup, params: Params) -> pl.DataFrame:
    """Add `off_topic`, `flags`, `reason` and `detail`, as the `filter` stage does."""

    def scored(some: pl.DataFrame) -> pl.DataFrame:
        return find_off_topic(some, features(some["md5"]), params.embed)

    labelled, everything = images.drop_nulls("label"), scored(images)
    if len(images) / 2 < len(labelled) < len(images):  # A project never sees the unlabelled ones.
        everything = everything.update(scored(labelled), on="path", include_nulls=True)
    images, unscored = everything, pl.Series([None] * len(images), dtype=pl.Float64)
    quality = parse_quality(params.quality)
    subset = choose_subset(images, unscored, {}, params.filter.threshold, quality)
    subset = drop_off_topic(subset, images, {}, params.off_topic)
    foreign = pl.col("off_topic") >= params.off_topic.threshold
    return images.hstack(subset.select("flags", "reason", "detail")).with_columns(
        spared=pl.when(foreign, ALIVE).then(pl.lit("off_topic"))
    )


def _with_ledgers_reasons(
    images: pl.DataFrame, user_merges: Sequence[UserMerge], params: Params
) -> pl.DataFrame:
    """Add each label's `class`, and drop copies, leaks, placeholders and conflicts."""
    labelled = images.drop_nulls("label").with_columns(keep=ALIVE)
    least = params.split.min_images
    merge_map = merges_of_archive(labelled, [], user_merges, params.canonicalize, least).table
    files = with_label_fixes(images.with_columns(pin=NO_TEXT), [])
    reasons = drop_without_draw(files, merge_map, params.split)
    images = images.update(reasons, on="path").with_columns(
        pl.col("label").replace(merge_map["raw"], merge_map["canonical"]).alias("class")
    )
    # A copy with no label adds nothing to a copy with one.
    original = pl.col("path").filter(ALIVE & pl.col("label").is_not_null()).min().over("group")
    redundant = pl.col("label").is_null() & ~HELD_OUT & original.is_not_null()
    redundant &= pl.col("reason").fill_null("duplicate") == "duplicate"
    return _dropped(images, redundant, "duplicate", original)


def _with_doubts(
    images: pl.DataFrame, opened: Opened, features: Lookup, params: Params
) -> pl.DataFrame:
    """Add `doubt` and `suggested`, and drop wrong labels from train, as the `cleanse` stage does.

    Each photograph is judged once in each of its classes, and its copies get the same scores.
    """
    # Copies that are dropped as duplicates stand behind the one that was dropped for a conflict.
    order = pl.col("reason").fill_null("").replace_strict({"": 0, "duplicate": 2}, default=1)
    shown = images.sort(order, "md5", "path").unique(
        ["group", "class"], keep="first", maintain_order=True
    )
    scores = shown.select("group", "class", shared="off_topic")
    judged = _judge(shown.drop_nulls("class").sort("label", "md5"), opened, features, params)
    scores = scores.join(judged, on=["group", "class"], how="left")
    images = images.join(scores, on=["group", "class"], nulls_equal=True, maintain_order="left")
    is_copy = pl.col("reason").str.contains("^(duplicate|copy_of_)")
    images = images.with_columns(off_topic=pl.when(is_copy).then("shared").otherwise("off_topic"))

    wrong = ALIVE & pl.col("wrong")
    spared = pl.coalesce("spared", pl.when(wrong & HELD_OUT).then(pl.lit("wrong_label")))
    why = pl.format("it looks like {}", "suggested")
    return _dropped(images.with_columns(spared=spared), wrong & ~HELD_OUT, "wrong_label", why)


def _judge(shown: pl.DataFrame, opened: Opened, features: Lookup, params: Params) -> pl.DataFrame:
    """The `doubt`, `suggested` and `wrong` of each `group` and `class`. No row, if none can be."""
    shown = shown.with_columns(target="class", trusted=False)
    blank = shown.select(
        "group",
        "class",
        doubt=pl.lit(None, pl.Float64),
        suggested=NO_TEXT,
        wrong=False,
        blind=False,
    )
    # Learn from train. Where too little of that is left, as in a test set alone, learn from all.
    for fitted in (ALIVE & ~HELD_OUT, ALIVE):
        sizes = shown.filter(fitted).group_by("class").agg(pl.n_unique("scene"))
        if len(sizes.filter(pl.col("scene") > 1)) > 1:
            break
    else:
        return blank.clear()
    evidence = computed_evidence(shown, features(shown["md5"]), opened.sources, params)
    rows = shown.select(fitted).to_series().to_numpy()
    judged = judge_labels(shown, evidence, rows, params.cleanse)
    # A class is suggested by its commonest label, which is what the user's folder is called.
    names = shown.group_by("class").agg(pl.col("label").mode().min())
    suggested = judged.suggested.replace(names["class"], names["label"])
    return blank.with_columns(
        doubt=judged.doubt,
        suggested=pl.when(pl.col("class") != judged.suggested).then(suggested),
        wrong=~judged.keep,
        blind=not judged.learnt,
    )


def _with_leaks(images: pl.DataFrame) -> pl.DataFrame:
    """Add to each val and test image its worst `leak`, and the image that it `leaks_from`.

    That image lies in train or, for a test image, in val. It may since have been dropped.
    """
    rank = pl.col("given").replace_strict({"val": 1, "test": 2}, default=0).fill_null(0)
    kinds, paths = [], []
    for kind, unit in (("copy", "group"), ("group", "user_group"), ("scene", "scene")):
        leaks = pl.col(unit).is_not_null() & (rank.min().over(unit) < rank)
        kinds.append(pl.when(leaks).then(pl.lit(kind)))
        paths.append(pl.when(leaks).then(pl.col("path").sort_by(rank, "path").first().over(unit)))
    return images.with_columns(leak=pl.coalesce(kinds), leaks_from=pl.coalesce(paths))


def _shortcuts(images: pl.DataFrame, opened: Opened, params: Params) -> list[Shortcut] | None:
    kept = images.filter(ALIVE).drop_nulls("class")
    if kept["class"].n_unique() < 2:
        return None
    looks = appearance_of({md5: opened.sources[md5] for md5 in kept["md5"]})
    # Classes are named as their folders are.
    named = kept.with_columns(pl.col("label").mode().min().over("class").alias("class"))
    return find_shortcuts(named.join(looks, on="md5"), params.audit.seed)


def _dropped(images: pl.DataFrame, where: pl.Expr, reason: str, detail: pl.Expr) -> pl.DataFrame:
    return images.with_columns(
        reason=pl.when(where).then(pl.lit(reason)).otherwise("reason"),
        detail=pl.when(where).then(detail).otherwise("detail"),
    )
