"""The baselines, the controls and the default cell, on the finished project and copies of it."""

import json
import shutil

import polars as pl
import pytest

import rennet
from helpers import ledger_of, metrics, read_files, set_params
from rennet.project.paths import Project
from rennet.stages import run_stage
from rennet.training.choosing import default_cell

RESNET = "resnet18.a1_in1k"


@pytest.fixture
def root(finished, tmp_path, monkeypatch):
    ignore = shutil.ignore_patterns(".dvc", ".git")
    copy = shutil.copytree(finished, tmp_path / "copy", symlinks=True, ignore=ignore)
    monkeypatch.chdir(copy)
    return copy


def read(root, name):
    return json.loads((root / "data" / name).read_bytes())


def test_the_breakdown_starts_at_the_scrape_and_follows_from_the_predictions(finished):
    steps = read(finished, "decomposition.json")[RESNET]["breakdown"]
    assert [step["before"] for step in steps[1:]] == [step["after"] for step in steps[:-1]]
    assert (steps[0]["before"], steps[0]["source"]) == (["probe", "one_encoder"], "model")
    assert (steps[1]["before"], steps[-1]["after"]) == (["probe", "scraped"], [RESNET, "rescored"])
    rows = pl.read_parquet(finished / "data/test_predictions.parquet")
    right = rows.group_by("model", "space").agg((pl.col("predicted") == pl.col("target")).mean())
    top1 = {(model, space): value for model, space, value in right.rows()}
    for step in steps:
        gain = top1[tuple(step["after"])] - top1[tuple(step["before"])]
        assert step["gain"]["value"] == pytest.approx(gain)

    ledger = ledger_of(finished)
    held = ledger.filter(pl.col("fate").is_in(["val", "test"]))["scene"].implode()
    copies = ledger.filter(pl.col("reason").is_in(["duplicate", "label_conflict"]))
    assert steps[1]["images"]["removed"] == len(copies.filter(~pl.col("scene").is_in(held))) > 0
    assert steps[3]["images"]["after"] == len(ledger.filter(fate="train"))
    assert (steps[3]["source"], steps[3]["gain"]["value"]) == ("your decisions", 0)
    assert "probe-on_topic" not in read(finished, "baselines/trained.json")["cells"]


def test_the_headline_accuracy_has_an_interval_and_the_largest_class_beside_it(finished):
    scores, ledger = metrics(finished, "evaluation")["probe"]["raw"], ledger_of(finished)
    largest = ledger.filter(fate="train")["label"].mode().min()
    assert scores["largest_class_top1"] == (ledger.filter(fate="test")["label"] == largest).mean()
    assert scores["top1_low"] < scores["top1"] <= scores["top1_high"]
    folded = metrics(finished, "cross_validation")
    assert folded["images"] == ledger["fate"].is_in(["train", "val"]).sum()


@pytest.mark.parametrize(("arm", "space"), [("raw", "raw"), ("canonical", "retrained")])
def test_a_large_run_scores_some_folds_and_its_curve_trains_on_the_others(
    root, arm, space, monkeypatch
):
    monkeypatch.setattr("rennet.accuracy.cross_validation_folds.MANY_UNITS", 1)
    set_params(
        root, evaluate__cv_images=1, probe__arms=[arm], train__backbones=[], label_space=space
    )
    run_stage("cross_validate")
    run_stage("mistakes")
    folded, images = metrics(root, "cross_validation"), ledger_of(root)["fate"]
    others = images.is_in(["train", "val"]).sum() - folded["images"]
    assert folded["folds"] == 1 and folded["images"] == metrics(root, "mistakes")["images"]
    whole = pl.read_csv(root / "data/mistake_tables/learning_curve.csv").row(-1, named=True)
    assert whole["training_images"] == others > 3 * folded["images"]
    assert whole["top1"] == pytest.approx(
        1 - metrics(root, "mistakes")["mistakes"] / folded["images"]
    )


def test_an_unnamed_control_is_the_named_one_and_is_fine_tuned_once(root, capsys):
    def evaluate():
        shutil.rmtree(root / "data/baselines")
        run_stage("baselines")
        run_stage("evaluate")
        return metrics(root, "evaluation"), read(root, "baselines/trained.json")["cells"]

    arms = ["raw", "cleansed", "random_removal"]
    set_params(root, train__arms=arms)
    for arm in arms[1:]:
        run_stage("train", RESNET, arm, "42")
    named, trained = evaluate()
    assert not [cell for cell in trained if "random_removal" in cell]

    set_params(root, train__arms=arms[:2], probe__arms=["canonical", "cleansed"])
    unnamed, trained = evaluate()
    assert unnamed == named
    assert {"probe-raw", "probe-random_removal", f"{RESNET}-random_removal-42"} < set(trained)
    stored = read_files(root / "data/baselines")
    capsys.readouterr()
    evaluate()
    assert "epoch" not in capsys.readouterr().err and read_files(root / "data/baselines") == stored


def test_predict_uses_the_cleansed_cell_unless_raw_labels_need_the_raw_one(root):
    set_params(root, train__backbones=[])
    cells = [default_cell(Project(root), labels) for labels in (None, "canonical", "raw")]
    assert cells == ["probe-cleansed", "probe-cleansed", "probe-raw"]

    shutil.copy(root / "data/arms/raw.parquet", root / "data/arms/cleansed.parquet")
    run_stage("probe", "cleansed")  # As if nothing were merged.
    assert default_cell(Project(root), "raw") == "probe-cleansed"
    assert "lone" in rennet.predict("images/007/00.jpg", labels="raw", top=99)["label"]
    shutil.rmtree(root / "data/runs/probe-cleansed")
    assert default_cell(Project(root)) == "probe-raw"
