"""Compare two versions' models, image by image, on the test images that neither has seen."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rennet.base.arrays import Ints
from rennet.numerics.paired import paired_difference
from rennet.numerics.statistics import LEVEL, sign_flips
from rennet.split.scrape import leaking_into
from rennet.split.units import UNIT
from rennet.versions.common_classes import ABSENT, CommonClasses, absent, predict_common
from rennet.versions.stored_model import StoredModel

BETTER, WORSE, UNCLEAR = "better", "worse", "no clear difference"
SEED = 42


@dataclass(frozen=True)
class OwnTest:
    """A version's `cell` on that version's own test set.

    `headline` is the `top1` of its summary.json, which gives the `label_space` and `classes` too.
    """

    cell: str
    images: int
    top1: float
    headline: float | None
    label_space: str | None
    classes: int | None

    @staticmethod
    def of(model: StoredModel) -> "OwnTest":
        headline = (model.headline.get(key) for key in ("top1", "label_space", "classes"))
        return OwnTest(model.cell, len(model.tested), model.top1, *headline)


@dataclass(frozen=True)
class Paired:
    """The new model's `gain` in top-1, with its 95% interval, on the shared test `images`.

    That table has each one's `path`, `md5` and `label`, and the `old` and `new` predictions. Only
    the new model gets `won` of them right, and only the old one `lost`.
    """

    verdict: str
    old_top1: float
    new_top1: float
    gain: float
    low: float
    high: float
    won: int
    lost: int
    same_outputs: bool
    images: pl.DataFrame = field(repr=False)


@dataclass(frozen=True)
class Models:
    """Two models on their own test sets, and `paired` on the shared images if there are any.

    Of the images `in_both` test sets, `leaking` are left out because they are tied to a training
    image, and `of_new_classes` because the old model lacks their class. `relabelled` have a new
    label. Both models are scored in the `classes` that they have in common: `only_old` and
    `only_new` are the others, and `joins_classes` is whether any had to be merged.
    """

    old: OwnTest
    new: OwnTest
    paired: Paired | None
    in_both: int
    leaking: int
    of_new_classes: int
    relabelled: int
    classes: int
    only_old: list[str]
    only_new: list[str]
    joins_classes: bool


def compare_models(old: StoredModel, new: StoredModel, renamed: pl.DataFrame) -> Models:
    """Score both models by the new version's labels. `renamed` is from `renamed_labels`."""
    common = CommonClasses.of(old.arm, new.arm, renamed)
    ends = (
        model.tested.with_row_index().select(
            "md5",
            "label",
            row="index",
            common=pl.col("target").replace_strict(of, return_dtype=pl.Int64),
        )
        for model, of in ((new, common.of_new), (old, common.of_old))
    )
    # Identical files can be in a test set under several labels, and get the same prediction.
    now, before = ends
    before = before.group_by("md5").agg(old_row=pl.min("row"), old_common="common")
    in_both = now.join(before, on="md5", maintain_order="left")
    unseen = in_both.filter(~pl.col("md5").is_in(_seen_by_either(old, new).implode()))
    shared = unseen.filter(pl.col("common") != ABSENT)
    can_pair = len(shared) > 0 and len(common.names) > 1
    return Models(
        OwnTest.of(old),
        OwnTest.of(new),
        _pair(old, new, common, shared) if can_pair else None,
        in_both=len(in_both),
        leaking=len(in_both) - len(unseen),
        of_new_classes=len(unseen) - len(shared),
        relabelled=len(shared.filter(~pl.col("old_common").list.contains(pl.col("common")))),
        classes=len(common.names),
        only_old=absent(common.of_old),
        only_new=absent(common.of_new),
        joins_classes=common.joins_classes,
    )


def _seen_by_either(old: StoredModel, new: StoredModel) -> pl.Series:
    """The MD5s of both models' training images, and of all that either version ties to one.

    The ties are copies, scenes, collages and user groups. What cleansing left out counts too,
    since its classifiers were fitted on it.
    """
    arms = pl.concat([old.arm, new.arm]).filter(pl.col("fate").is_in(["train", "unused"]))
    trained = pl.col("md5").is_in(arms["md5"].implode()).fill_null(False)
    return pl.concat([leaking_into(model.files, trained) for model in (old, new)]).drop_nulls()


def _pair(
    old: StoredModel, new: StoredModel, common: CommonClasses, shared: pl.DataFrame
) -> Paired:
    old_probs, new_probs = old.probs[shared["old_row"]], new.probs[shared["row"]]
    before = predict_common(old_probs, old.classes, common.of_old)
    after = predict_common(new_probs, new.classes, common.of_new)
    truth, units = shared["common"].to_numpy(), _independent_units(old, new, shared["md5"])
    changes = (after == truth).astype(np.float64) - (before == truth)
    gain = paired_difference(changes, units)
    # On a few scenes the interval rests on little, and the sign-flip test on nothing.
    clear = max(gain.p, sign_flips(changes, units, SEED)) < LEVEL
    paths = new.files.filter(fate="test").group_by("md5", "label").agg(pl.min("path"))
    names = pl.Series(common.names)
    images = shared.join(paths, on=["md5", "label"], how="left", maintain_order="left").select(
        "path", "md5", label=names.gather(truth), old=names.gather(before), new=names.gather(after)
    )
    return Paired(
        UNCLEAR if not clear else BETTER if gain.value > 0 else WORSE,
        float(np.mean(before == truth)),
        float(np.mean(after == truth)),
        gain.value,
        gain.low,
        gain.high,
        won=int((changes > 0).sum()),
        lost=int((changes < 0).sum()),
        same_outputs=np.array_equal(old_probs, new_probs) and np.array_equal(before, after),
        images=images.sort("path"),
    )


def _independent_units(old: StoredModel, new: StoredModel, md5s: pl.Series) -> Ints:
    """Number the images so that two share a number if either version has them in one unit."""
    from rennet.numerics.components import component_roots  # It imports Numba, which is slow.

    images, links = md5s.to_frame().with_row_index(), []
    for model in (old, new):
        tested = images.join(model.files.filter(fate="test"), on="md5")
        links.append(tested.select("index", first=pl.min("index").over(UNIT)))
    return component_roots(len(images), pl.concat(links).to_numpy())
