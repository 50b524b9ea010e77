"""The folds of cross-validation, and what each arm may train on in each."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Ints
from rennet.cleansing.tables import train_and_val_images, with_scenes_without_test
from rennet.config import Evaluate
from rennet.gain.evaluation import ONE_ENCODER
from rennet.numerics.stable_random import stable_random
from rennet.project.fates import KEPT
from rennet.project.paths import GROUPS, LEDGER, LINKS, Project, arm_file
from rennet.split.arms import capped_arm, removal_arms
from rennet.split.scrape import baseline_images, leaking_into
from rennet.split.units import UNIT, with_units

# Given which images a fold trains on, it returns for every image whether cleansing would keep it.
Cleanser = Callable[[Bools], Bools]
# A class with this many scenes or groups for each fold is spread evenly enough by chance.
PLENTY = 20
# An interval counts scenes or groups. Folds with fewer than this are not enough, however large.
MANY_UNITS = 1000


@dataclass(frozen=True)
class Folds:
    """The train and val `images` with their `fold`, and the `files` that could leak into one.

    The first folds are `scored`, as many as it takes to hold `evaluate.cv_images` and `MANY_UNITS`.
    """

    images: pl.DataFrame
    files: pl.DataFrame
    seed: int

    @staticmethod
    def of(
        canonical: pl.DataFrame, files: pl.DataFrame, links: pl.DataFrame, params: Evaluate
    ) -> "Folds":
        """Fold the canonical arm by scene and user group. `files` is the ledger with `overlaps`.

        There are fewer than `params.folds` folds if there are fewer scenes or groups.
        """
        tested = pl.col("fate") == "test"
        outside = files.drop_nulls("group").filter(~tested, KEPT | ~tested.any().over("group"))
        outside = with_units(with_scenes_without_test(outside, files, links))
        images = train_and_val_images(canonical, outside)
        # The prefix keeps the folds from following the split, which may have the same seed.
        units = images.select(pl.format("cv {}", UNIT), "label")
        count = min(params.folds, units.to_series().n_unique())
        folds = pl.Series(_draw(units, count, params.seed)).rank("dense").cast(pl.Int64) - 1
        images = images.with_columns(fold=folds)
        so_far = images.group_by("fold").agg(pl.len(), units=UNIT.n_unique()).sort("fold")
        too_few = (pl.col("len").cum_sum() < params.cv_images) | (
            pl.col("units").cum_sum() < MANY_UNITS
        )
        scored = pl.col("fold") <= len(so_far.filter(too_few))
        return Folds(images.with_columns(scored=scored), outside, params.seed)

    @staticmethod
    def of_project(project: Project) -> "Folds":
        files = project.read(LEDGER).join(project.read(GROUPS)["path", "overlaps"], on="path")
        canonical, links = project.read(arm_file("canonical")), project.read(LINKS)
        return Folds.of(canonical, files, links, project.params.evaluate)

    def __len__(self) -> int:
        return self.images["fold"].n_unique()

    def why_impossible(self) -> str | None:
        kind = "one of your groups" if self.images["unit"].is_not_null().any() else "one scene"
        if len(self) < 2:
            return f"All {len(self.images):,} train and val images are in {kind}."
        for fold, barred in enumerate(self._barred()):
            if self.images.filter(~barred)["label"].n_unique() < 2:
                return (
                    f"Without fold {fold + 1} of {len(self)}, fewer than two classes are left to "
                    f"train on, since nearly all of each class is in {kind}."
                )
        return None

    def training(
        self, arms: Collection[str], scrape: pl.DataFrame, cleanser: Cleanser | None
    ) -> Iterator[dict[str, pl.DataFrame]]:
        """Yield, for each scored fold, the `md5` and `target` of each arm's training images.

        With no `cleanser`, the cleansing arms keep every image.
        """
        scrape = scrape.filter(pl.col("label").is_in(self.images["label"].unique().implode()))
        baselines = baseline_images(scrape.sort("label", "md5"))
        for barred in self._barred():
            fitted = self.images.select(~barred).to_series().to_numpy()
            canonical = self.images.filter(fitted).with_columns(fate=pl.lit("train"))
            keep = (cleanser(fitted) if cleanser else fitted)[fitted]
            tables = {
                "raw": canonical.with_columns(target="label"),
                **dict.fromkeys(["canonical", "balanced"], canonical),
                **({"capped": capped_arm(canonical, self.seed)} if "capped" in arms else {}),
                **removal_arms(canonical, keep, self.seed),
            }
            tables = {arm: table.filter(fate="train") for arm, table in tables.items()}
            for name in reversed(baselines):
                tables[name] = baselines[name].filter(~barred).with_columns(target="label")
            tables[ONE_ENCODER] = tables["scraped"]
            yield {arm: table["md5", "target"] for arm, table in tables.items() if arm in arms}

    def _barred(self) -> Iterator[pl.Expr]:
        """For each scored fold, select its images and those that would leak into it."""
        for fold in self.images.filter("scored")["fold"].unique().sort():
            held = pl.col("path").is_in(self.images.filter(fold=fold)["path"].implode())
            yield pl.col("md5").is_in(leaking_into(self.files, held).implode())


def _draw(images: pl.DataFrame, count: int, seed: int) -> Ints:
    """Give each image a fold. `images` has two columns: each image's unit, and its label.

    Small classes are stratified. In large ones a unit's fold follows from its name alone, so a
    decision moves no other image, and the models that it doesn't touch are found in the cache.
    """
    unit, label = images.columns
    # Kish's effective number of units, which is lower where a few large ones hold most images.
    is_small = pl.len().over(label) / pl.col("size").mean().over(label) < PLENTY * count
    sized = images.with_columns(size=pl.len().over(unit, label)).with_columns(small=is_small)
    rows = sized.select(pl.col("small").any().over(unit)).to_series().to_numpy()
    folds = np.array([int(stable_random(seed, name) * count) for name in images[unit]], np.int64)
    if rows.any():
        from rennet.split.balancing import fold_units  # It imports Numba, which is slow.

        folds[rows] = fold_units(images.filter(rows), count, seed)
    return folds
