"""A fresh clone of this repository, run through real DVC on the synthetic sample."""

import csv
import io
import json
import re
import shutil

import polars as pl
import pytest

from helpers import (
    REPOSITORY,
    commit,
    give_identity,
    ledger_of,
    metrics,
    read_files,
    run,
    set_params,
    stages_run,
    tinted_files,
    write_files,
)
from rennet.project.paths import SAMPLE_ARCHIVE
from rennet.sample import bundle

BACKBONE = "resnet18.a1_in1k"
# A stage script with no `__main__` guard, as older projects have, and with a Mac's loaders.
UNGUARDED = """
import multiprocessing
import sys

import psutil

from rennet.stages import run_stage

multiprocessing.set_start_method("spawn", force=True)
if sys.argv[1] == "train":
    from rennet.encoders.device import Device

    Device.loaders = 1
run_stage(*sys.argv[1:])
if sys.argv[1] == "train":
    print(f"Trained with {len(psutil.Process().children())} loaders.")
"""


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """The params are the repository's own, but for a shorter fine-tuning."""
    clone = tmp_path_factory.mktemp("clone")
    for name in ("src", "curation", "metrics", "plots"):
        shutil.copytree(REPOSITORY / name, clone / name, ignore=shutil.ignore_patterns(".history"))
    names = [
        "dvc.yaml",
        "dvc.lock",
        "params.yaml",
        ".gitattributes",
        ".gitignore",
        ".dvcignore",
        ".dvc/config",
        ".dvc/.gitignore",
    ]
    write_files(clone, {name: (REPOSITORY / name).read_bytes() for name in names})
    (clone / "src/stage.py").write_text(UNGUARDED)
    set_params(clone, train__epochs=1, train__image_size=64)
    run(clone, "git", "init", "--quiet")
    give_identity(clone)
    commit(clone)
    output = run(clone, "dvc", "repro")
    commit(clone)
    return clone, output


@pytest.fixture
def project(first_run):
    clone, _ = first_run
    archive = read_files(clone / SAMPLE_ARCHIVE)
    yield clone
    run(clone, "git", "reset", "--quiet", "--hard")
    run(clone, "dvc", "checkout", "--force")
    assert read_files(clone / SAMPLE_ARCHIVE) == archive


@pytest.fixture
def judged(project):
    """The ledger beside the sample's truth."""
    truth = pl.read_csv(project / SAMPLE_ARCHIVE / bundle.TRUTH)
    return ledger_of(project).join(truth, on="path")


def test_the_run_ends_with_a_table_that_says_synthetic(first_run):
    clone, output = first_run
    closing = output[output.index("Running stage 'headline'") :]
    scores = metrics(clone, "evaluation")[BACKBONE]
    accuracies = r"\s+".join(f"{scores[s]['top1']:.1%}" for s in ("raw", "rescored", "retrained"))
    assert re.search(rf"{BACKBONE}\s+{accuracies}", closing)
    assert re.search(rf"files in\s+{len(ledger_of(clone))}\s", closing)
    assert all(words in closing for words in ("dropped: filtered", "raw classes", "synthetic"))
    assert run(clone / "metrics", "rennet", "summary") in closing


def test_both_arms_train_with_loaders_where_processes_are_spawned(first_run):
    assert len(re.findall(r"Trained with [1-9] loaders", first_run[1])) == 2


def test_the_ledger_has_exactly_one_row_per_file(project):
    ledger = ledger_of(project)
    assert sorted(ledger["path"]) == sorted(read_files(project / SAMPLE_ARCHIVE))
    assert set(ledger["fate"]) == {"train", "val", "test", "dropped"}
    assert not ledger["reason"].has_nulls()


def test_broken_files_and_most_packaging_are_dropped(judged):
    broken = judged.filter(content="broken")
    assert set(broken["reason"]) == {"damaged_image", "empty_file", "not_an_image"}
    filtered = dict(judged.group_by("content").agg((pl.col("reason") == "filtered").mean()).rows())
    assert filtered["packaging"] > 0.85 and filtered["cheese"] < 0.1


def test_groups_are_the_planted_photographs_and_never_straddle_splits(judged):
    images = judged.filter(pl.col("content") != "broken")
    assert images.group_by("group").agg(pl.n_unique("photograph"))["photograph"].max() == 1
    assert images["group"].n_unique() <= images["photograph"].n_unique() + 2
    kept = images.filter(pl.col("fate") != "dropped")
    assert kept.group_by("group").agg(pl.n_unique("fate"))["fate"].max() == 1


def test_the_merge_map_is_the_planted_one(project, judged):
    merge_map = pl.read_csv(project / "data/merge_map.csv")
    planted = judged.select("label", "base").unique()
    merged = pl.when(pl.len().over("base") > 1).then("base").otherwise("label")
    assert set(merge_map["raw", "canonical"].rows()) == set(
        planted.select("label", base=merged).rows()
    )
    assert set(merge_map.filter(kind="alias")["canonical"]) == {"goat", "gruyere"}


@pytest.mark.parametrize(("model", "seed"), [("probe", ""), (BACKBONE, "-42")])
def test_the_metrics_can_be_recounted_from_the_saved_probabilities(project, model, seed):
    canonical = dict(pl.read_csv(project / "data/merge_map.csv").select("raw", "canonical").rows())

    def top1(arm, name_of):
        cell = project / f"data/runs/{model}-{arm}{seed}"
        classes = json.loads((cell / "model.json").read_bytes())["classes"]
        test = pl.read_parquet(cell / "predictions.parquet").filter(fate="test")
        assert sorted(test["md5"]) == sorted(ledger_of(project).filter(fate="test")["md5"])
        right = 0
        for target, probs in test.select("target", "probs").rows():
            sums = dict.fromkeys(map(name_of, classes), 0)
            for name, p in zip(classes, probs, strict=True):
                sums[name_of(name)] += p
            right += max(sums, key=sums.get) == name_of(target)
        return right / len(test)

    raw, rescored, retrained = top1("raw", str), top1("raw", canonical.get), top1("canonical", str)
    scores = metrics(project, "evaluation")[model]
    assert [scores[s]["top1"] for s in ("raw", "rescored", "retrained")] == [
        raw,
        rescored,
        retrained,
    ]
    assert (scores["definitional"], scores["residual"]) == (rescored - raw, retrained - rescored)
    assert rescored > raw


def test_a_second_run_reruns_only_survey_and_changes_no_file(project):
    before = read_files(project / "data")
    next((project / SAMPLE_ARCHIVE).glob("*/*.jpg")).touch()
    assert stages_run(run(project, "dvc", "repro")) == ["survey", "decisions"]
    assert run(project, "git", "status", "--porcelain") == ""
    assert read_files(project / "data") == before


def readme_commands(containing):
    blocks = re.findall(r"```sh\n(.*?)```", (REPOSITORY / "README.md").read_text("utf-8"), re.S)
    [block] = [block for block in blocks if containing in block]
    return "\n".join(line for line in block.splitlines() if line.startswith("dvc "))


def test_the_readmes_experiments_show_the_gain_and_train_nothing(project):
    output = run(project, "bash", "-ec", readme_commands("dvc metrics diff raw rescored"))
    assert set(stages_run(output)) == {"survey", "decisions", "headline"}
    models = metrics(project, "evaluation")
    best = max(models, key=lambda model: (models[model]["raw"]["val_top1"], model == "probe"))
    assert metrics(project, "summary")["model"] == best
    scores = models[best]
    for space, gain in [("rescored", 0), ("retrained", scores["residual"])]:
        diff = json.loads(run(project, "dvc", "metrics", "diff", "raw", space, "--json"))
        assert list(diff) == ["metrics/summary.json"]
        top1 = diff["metrics/summary.json"]["top1"]
        assert top1["diff"] == pytest.approx(scores["definitional"] + gain)
    assert re.search(r"summary.json\s+top1\s", output)

    keys = list(metrics(project, "summary"))
    run(project, "dvc", "exp", "apply", "retrained")
    assert metrics(project, "summary")["top1"] == scores["retrained"]["top1"]
    assert list(metrics(project, "summary")) == keys


def test_the_readmes_queued_sweep_embeds_nothing_again(project, empty_cache):
    set_params(project, train__backbones=[], probe__c=[0.01], evaluate__folds=2)
    shown = run(project, "bash", "-ec", readme_commands("--queue"))
    assert re.search(r"Experiment.*val_top1.*test_digest.*filter.threshold", shown)
    rows = csv.DictReader(io.StringIO(run(project, "dvc", "exp", "show", "--csv")))
    sweep = {
        row["filter.threshold"]: row for row in rows if row["filter.threshold"] not in ("", "0.5")
    }
    assert sorted(sweep) == ["0.3", "0.7"]
    assert int(sweep["0.3"]["kept"]) > int(sweep["0.7"]["kept"])
    assert all(float(row["val_top1"]) > 0 for row in sweep.values())
    assert not list(empty_cache.glob("features-*"))


def test_editing_a_merge_retrains_only_the_canonical_arm(project):
    (project / "curation/merges.csv").write_text(
        "raw,canonical\nvalley gold cheese,gold\nharbour gold cheese,gold\n"
    )
    trained = [s for s in stages_run(run(project, "dvc", "repro")) if "@" in s]
    assert trained == ["probe@canonical", "probe@cleansed", f"train@{BACKBONE}-canonical-42"]


def test_cells_that_the_params_no_longer_name_are_left_out(project):
    set_params(project, train__backbones=[])
    assert stages_run(run(project, "dvc", "repro")) == [
        "survey",
        "decisions",
        "cleanse",
        "baselines",
        "cross_validate",
        "evaluate",
        "truth",
        "report",
        "headline",
    ]
    assert list(metrics(project, "evaluation")) == ["probe"]
    assert metrics(project, "summary")["model"] == "probe"


def test_nothing_of_the_sample_reaches_another_archive(project):
    """These names would merge otherwise under the sample's word lists or its catalog."""
    tints = tinted_files(12, ["red", "green", "blue", "old red", "old green"])
    names = ["goat", "goats", "old cheddar", "gold", "valley gold"]
    files = {f"{names[i // 12]}/{i}.jpg": data for i, data in enumerate(tints.values())}
    archive = write_files(project / "photos (mine)", files)
    set_params(project, train__backbones=[])
    output = run(project, "dvc", "exp", "run", "-n", "mine", "-S", "archive='photos (mine)'")
    assert "keeps every image" in output and "ynthetic" not in output
    assert set(ledger_of(project)["reason"]) == {"drawn"}
    merge_map = pl.read_csv(project / "data/merge_map.csv")
    assert merge_map["canonical"].equals(merge_map["raw"])
    proposed = merge_map.filter(pl.col("raw") != pl.col("proposed"))
    assert proposed["raw", "proposed"].rows() == [("valley gold", "gold")]

    run(project, "dvc", "exp", "apply", "mine")
    assert read_files(archive) == files
    assert "photos" not in run(project, "git", "status", "--porcelain")
