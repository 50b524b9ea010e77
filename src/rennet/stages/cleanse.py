"""Mark the training images whose label is doubtful. With no arm that needs it, mark none."""

from dataclasses import asdict
from typing import Any

import polars as pl

from rennet.archive.snapshot import Snapshot
from rennet.cleansing.look_alikes import LOOK_ALIKE_PAIRS
from rennet.encoders.feature_table import features_of
from rennet.project.paths import (
    CLEANSE,
    FEATURES,
    LEDGER,
    LINKS,
    LOOK_ALIKES,
    SNAPSHOT,
    Project,
    arm_file,
)
from rennet.split.arms import removal_arms
from rennet.split.label_fixes import FIXED_REASONS


def run(project: Project) -> None:
    arm, params = project.read(arm_file("canonical")), project.params.cleanse
    files = project.read(LEDGER).select(
        "md5", "label", "fate", "path", "scene", trusted=pl.col("reason").is_in(FIXED_REASONS)
    )
    # The test set is gone before anything is computed.
    images = _with_files(arm.filter(pl.col("fate") != "test"), files)
    assessed = images.filter(fate="train").select(
        "path", "md5", "label", doubt=pl.lit(None, pl.Float64), keep=True
    )
    alike, found = LOOK_ALIKE_PAIRS.to_frame(), dict[str, Any]()
    if project.params.cleanses:
        from rennet.cleansing.classifiers import cleanse  # torch takes seconds to import.
        from rennet.cleansing.selection import cleanse_table

        images = images.with_columns(scene=_scenes_without_test(project, images["md5"]))
        features = features_of(project.read(FEATURES), images["md5"])
        sources = Snapshot(project / SNAPSHOT).by_md5(images["md5"])
        done = cleanse(images, features, sources, project.params)
        assessed = cleanse_table(done.training, done.assessed, done.choice, params)
        alike, rule = done.assessed.look_alikes, done.choice.rule
        found = {
            "expected_wrong": float(done.assessed.doubt.mean()),
            "rule": rule and asdict(rule) | {"least_doubt": done.choice.least_doubt},
            "val_gain": done.choice.gain,
            "look_alike_pairs": len(alike),
        }

    project.write(CLEANSE, assessed)
    project.write(LOOK_ALIKES, alike)
    for name, table in removal_arms(arm, assessed["keep"].to_numpy(), params.seed).items():
        project.write(arm_file(name), table)
    counts = {"images": len(assessed), "removed": int((~assessed["keep"]).sum())}
    project.write_metrics("cleanse", {"ran": project.params.cleanses} | counts | found)


def _scenes_without_test(project: Project, md5s: pl.Series) -> pl.Series:
    """The ledger's scenes can be named after a test image, or be held together by one."""
    from rennet.copies.groups import name_groups

    seen = project.read(LEDGER).filter(~(pl.col("fate") == "test").any().over("group"))
    known = pl.concat([seen.drop_nulls("group")["md5"], md5s]).unique()
    links = project.read(LINKS).filter(pl.all_horizontal(pl.col("a", "b").is_in(known.implode())))
    return md5s.replace_strict(*name_groups(known.to_frame(), links)["md5", "scene"])


def _with_files(arm: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
    """Pinned twins can share an MD5, a label and a fate, so those are matched off in order."""
    keys = ["md5", "label", "fate"]
    twin = pl.int_range(pl.len()).over(keys).alias("twin")
    joined = arm.with_columns(twin).join(
        files.with_columns(twin), on=[*keys, "twin"], maintain_order="left"
    )
    return joined.drop("twin")
