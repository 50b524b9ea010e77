"""Are the cross-validated intervals narrow, and honest?

`python benchmarks/cross_validation.py PROJECT` compares their widths with the test set's, in a
project that has been through `dvc repro`.

`python benchmarks/cross_validation.py PROJECT IMAGES DRAWS` draws that many small archives from a
large project's images, which must have no scenes. Each is split, tuned, cleansed and
cross-validated. The truth is what its models score on all the images that were not drawn.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from rennet.accuracy.cross_validation import predict_folds, summarise_folds
from rennet.accuracy.cross_validation_folds import Folds
from rennet.cleansing.evidence import judge_labels, stored_evidence
from rennet.merges.tables import read_merge_map
from rennet.numerics.paired import paired_difference
from rennet.numerics.statistics import share_interval
from rennet.project.fates import KEPT
from rennet.project.formats import read_json
from rennet.project.paths import DECOMPOSITION, LEDGER, LINKS, MERGE_MAP, Project
from rennet.split.arms import Task, removal_arms
from rennet.split.draw import draw_scenes
from rennet.training.probe import tune_probe
from rennet.training.probe_inputs import ProbeInputs

GAINS = {"cleansing": "canonical", "over random removal": "random_removal"}


def widths(project):
    folded, tested = project.read_metrics("cross_validation"), project.read_metrics("evaluation")
    explained = read_json(project / DECOMPOSITION)["probe"]

    def figures(scores, gains):
        raw = scores["probe"]["raw"]
        found = {"raw top-1": (raw["top1"], raw["top1_low"], raw["top1_high"])}
        named = {step["source"]: step["gain"] for step in gains["breakdown"]}
        named["over random removal"] = gains["over_random_removal"]
        return found | {name: (g["value"], g["low"], g["high"]) for name, g in named.items() if g}

    on_test = figures(tested, explained)
    for name, (value, low, high) in figures(folded, folded).items():
        if high > low:
            other, other_low, other_high = on_test[name]
            print(
                f"{name:24} test {other:+.1%} ({other_low:+.1%} to {other_high:+.1%})   folds "
                f"{value:+.1%} ({low:+.1%} to {high:+.1%})   "
                f"{(other_high - other_low) / (high - low):.1f} times narrower"
            )


def one_draw(project, pool, inputs, evidence, size, seed):
    """Yield each figure's name, its truth, and its estimate and interval by folds and on test."""
    params, features = project.params, inputs.features(pool["md5"])
    drawn = np.random.default_rng(seed).permutation(len(pool)) < size
    scenes = pool.filter(drawn)["scene", "label"].iter_rows()
    split_of = draw_scenes(scenes, {"val": params.split.val, "test": params.split.test}, seed)
    pool = pool.with_columns(fate=pl.col("scene").replace_strict(split_of, default="undrawn"))

    def cleanser(images):
        rows = images["md5"].replace_strict(pool["md5"], range(len(pool))).to_numpy()
        return lambda fitted: judge_labels(images, evidence.rows(rows), fitted, params.cleanse).keep

    train = pool.filter(fate="train")
    keep = cleanser(train)(np.ones(len(train), bool))
    right, tunings = {}, {}
    for name, arm in ({"canonical": pool} | removal_arms(pool, keep, seed)).items():
        task = Task.of(arm)
        model, tunings[name] = tune_probe(features, inputs.widths, task, params.probe)
        right[name] = model.probs(features).argmax(axis=1) == task.targets

    files, merge_map = pool.filter(drawn), read_merge_map(project / MERGE_MAP)
    arm = files["md5", "label", "fate", "target"]
    folds = Folds.of(arm, files, project.read(LINKS).clear(), params.evaluate)
    no_scrape = pl.DataFrame(schema=dict.fromkeys(["md5", "label", "gone_from"], pl.String))
    training = folds.training(tunings, no_scrape, cleanser(folds.images))
    found = summarise_folds(
        predict_folds(folds.images, training, inputs, merge_map, [*tunings.values()]),
        params.evaluate,
    )

    test, top1 = task.rows["test"], found["probe"]["retrained"]
    hits = right["canonical"]
    on_test = hits[test].mean(), *share_interval(hits[test], None)
    yield "top-1", hits[~drawn].mean(), top1["top1"], top1["top1_low"], top1["top1_high"], *on_test
    folded = found["breakdown"][-1]["gain"], found["over_random_removal"]
    for (name, other), gain in zip(GAINS.items(), folded, strict=True):
        before, after = right[other], right["cleansed"]
        tested = paired_difference(1.0 * after[test] - before[test], np.arange(len(test)))
        truth = after[~drawn].mean() - before[~drawn].mean()
        on_test = tested.value, tested.low, tested.high
        yield name, truth, gain["value"], gain["low"], gain["high"], *on_test


def coverage(project, size, draws):
    pool = project.read(LEDGER).filter(KEPT).sort("label", "md5").unique("scene", keep="first")
    pool = pool.sort("label", "md5").with_columns(
        target="label", trusted=False, overlaps=pl.lit(None, pl.List(pl.String))
    )
    inputs, evidence = ProbeInputs.of(project), stored_evidence(project, pool)
    rows = [
        r for seed in range(draws) for r in one_draw(project, pool, inputs, evidence, size, seed)
    ]
    ends = [f"{kind}{end}" for kind in ("folds", "test") for end in ("", "_low", "_high")]
    figures = pl.DataFrame(rows, ["figure", "truth", *ends], orient="row")
    truth = pl.col("truth")
    for kind in ("folds", "test"):
        value, low, high = (pl.col(f"{kind}{end}") for end in ("", "_low", "_high"))
        summary = figures.group_by("figure", maintain_order=True).agg(
            truth.mean(),
            bias=(value - truth).mean(),
            error=(value - truth).pow(2).mean().sqrt(),
            width=(high - low).mean(),
            covers_own=truth.is_between(low, high).mean(),
            covers_mean=truth.mean().is_between(low, high).mean(),
            wrong_sign=(((low > 0) & (truth <= 0)) | ((high < 0) & (truth >= 0))).mean(),
        )
        print(f"By {kind}, in {draws} draws of {size} images:")
        print(summary.write_csv(separator="\t", float_precision=3))


if __name__ == "__main__":
    folder, *numbers = sys.argv[1:]
    (coverage if numbers else widths)(Project(Path(folder).resolve()), *map(int, numbers))
