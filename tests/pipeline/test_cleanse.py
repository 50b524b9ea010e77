"""Cleansing and prompts with the real encoders, in a project with its own split."""

import re
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageChops

import rennet
from helpers import (
    TINTS,
    encode,
    ledger_of,
    linked_archive,
    metrics,
    picture,
    read_files,
    run,
    set_params,
)
from rennet.encoders import running
from rennet.project.paths import Project
from rennet.review.labels import LabelGallery
from rennet.review.run import Run
from rennet.stages import run_stage
from scenery import frame_of, photograph, with_text

NAMES = list(TINTS)
ARMS = ["raw", "canonical", "cleansed", "random_removal"]


def in_blue(image):
    return ImageChops.multiply(image, Image.new("RGB", image.size, (40, 40, 255)))


def of_class(name, seed):
    """Red blotches, green grain or blue shapes.

    The encoders tell colours alone apart so poorly that a CPU's rounding would decide some votes.
    """
    if name == "red":
        return picture(seed, tint=(1, 0.15, 0.15))
    if name == "green":
        grain = np.random.default_rng(seed).integers(0, 256, (24, 32, 1)) * [0.15, 1, 0.15]
        return Image.fromarray(grain.astype(np.uint8)).resize((128, 96), Image.Resampling.NEAREST)
    return in_blue(photograph(seed))


def images(split, count, flipped):
    files = {}
    for k, name in enumerate(NAMES):
        for i in range(count):
            label = NAMES[(k + 1 + i % 2) % 3] if i >= count - flipped else name
            files[f"{split}/{label}/{name}-{i}.jpg"] = encode(of_class(name, [len(split), k, i]))
    return files


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    notices = {
        f"train/red/notice-{i}.jpg": encode(
            with_text(
                picture(i, (320, 240)).point(lambda v: 225 + v / 9), text, [(0.5, 0.5)], 44, "black"
            )
        )
        for i, text in enumerate(["SOLD OUT", "Page not found"])
    }
    frames = {
        f"{s}/blue/blue-{100 + i}.jpg": encode(in_blue(frame_of(0, i)))
        for i, s in enumerate(["train", "test"] * 3)
    }
    files = frames | images("train", 36, 6) | images("val", 24, 2) | images("test", 10, 0) | notices
    rennet.init(root, linked_archive(root, files))
    notice = ["the words sold out", "the words page not found"]
    prompts = {"filter__keep": ["blurry colours"], "filter__drop": notice}
    set_params(root, probe__arms=ARMS, cleanse__image_size=56, **prompts)
    return root, " ".join(run(root, "dvc", "repro").split())


@pytest.fixture
def root(project, tmp_path):
    """A copy of the project and its archive, for a test that changes them."""
    copy = shutil.copytree(project[0], tmp_path / "project", symlinks=True)
    (copy / "images").unlink()
    (copy / "images").symlink_to(shutil.copytree(project[0] / "images", tmp_path / "images"))
    set_params(copy, archive="images")
    return copy


def test_prompts_alone_drop_what_they_describe(project):
    dropped = ledger_of(project[0]).filter(fate="dropped")
    assert dropped["path", "reason"].rows() == [
        (f"train/red/notice-{i}.jpg", "filtered") for i in range(2)
    ]


def test_the_flipped_images_are_removed_and_the_verdict_prices_that(project):
    root, output = project
    table = pl.read_parquet(root / "data/cleanse.parquet")
    assert sorted(table["path"]) == sorted(ledger_of(root).filter(fate="train")["path"])
    truth = table["path"].str.extract(r"(\w+)-\d")
    assert table["keep"].equals(truth == table["label"])
    assert (table["preferred"] == truth).filter(~table["keep"]).all()
    assert sum(column.startswith("margin:") for column in table.columns) == 2
    assert "Cleansing 18 training images whose" in output and "wrong labels hide part" in output
    assert re.search(r"cleansing [\d.]+% [+-]\d", output)

    scores = metrics(root, "evaluation")["probe"]
    steps = pl.read_csv(root / "data/result_tables/breakdown.csv")
    assert steps["source"].to_list()[-3:] == ["scoring", "retraining", "cleaner data"]
    assert steps["images_removed"].to_list() == [0, 0, 2, 0, 0, 0, 18]
    total = scores["cleansed"]["top1"] - scores["one_encoder"]["top1"]
    assert steps["gain"].sum() == pytest.approx(total, abs=1e-5)
    assert len(pl.read_csv(root / "data/result_tables/criteria.csv")) == 2 + 5 * 5


def test_the_flipped_images_of_val_stay_and_are_shown_in_review(project):
    val = pl.read_parquet(project[0] / "data/val_doubts.parquet")
    flipped = val.filter(pl.col("path").str.extract(r"(\w+)-\d") != pl.col("label"))["path"]
    assert len(flipped) == 6 and val.filter(pl.col("doubt") > 0.5)["path"].equals(flipped)
    assert len(pl.read_parquet(project[0] / "data/arms/cleansed.parquet").filter(fate="val")) == 72
    cards = LabelGallery(Run(Project(project[0]))).items(set(), 100)
    shown = [card.note.split(" · ")[0] for card in cards if "in val" in card.note]
    assert sorted(shown) == sorted(flipped)


def test_with_one_group_in_train_everything_is_kept_and_the_stage_says_why(
    root, monkeypatch, capsys
):
    ledger = ledger_of(root).with_columns(user_group=pl.when(fate="train").then(pl.lit("ann")))
    Project(root).write("data/ledger.parquet", ledger)
    monkeypatch.chdir(root)
    run_stage("cleanse")
    assert "keeps every image" in capsys.readouterr().err
    counts = metrics(root, "cleanse")
    assert not counts["ran"] and counts["removed"] == 0 and "'ann'" in counts["obstacle"]
    run_stage("evaluate")
    run_stage("report")
    assert "Cleansing kept every image" in (root / "data/report.html").read_text()


def test_no_image_is_so_near_the_line_that_another_cpu_would_move_it(project):
    table = pl.read_parquet(project[0] / "data/cleanse.parquet")
    assert not table["doubt"].is_between(0.1, 0.9).any()


def test_a_second_run_takes_the_encoders_features_from_the_cache(root, monkeypatch):
    before = outputs(root)
    monkeypatch.delattr(running, "_load_images")
    monkeypatch.chdir(root)
    run_stage("decisions")
    run_stage("embed_more")
    run_stage("cleanse")
    assert outputs(root) == before


def outputs(root):
    names = [f"data/{name}.parquet" for name in ("cleanse", "val_doubts", "look_alikes")]
    names.append("metrics/cleanse.json")
    return [(root / name).read_bytes() for name in names]


def test_changing_test_labels_changes_nothing_in_cleanse(root, monkeypatch):
    before, digest = outputs(root), metrics(root, "split")["test_digest"]
    (root / "images/test/red").rename(root / "images/test/red green")
    for file in list(root.glob("images/test/blue/*-10?.jpg")):
        file.rename(root / "images/test/green" / file.name)
    monkeypatch.chdir(root)
    stages = (
        "survey ingest fingerprint embed_more off_topic filter group canonicalize split cleanse"
    )
    for stage in stages.split():
        run_stage(stage)
    assert metrics(root, "split")["test_digest"] != digest and outputs(root) == before


def test_fine_tuned_classifiers_vote_and_a_new_rule_trains_nothing(root, monkeypatch, capsys):
    recipe = {"train__epochs": 6, "train__image_size": 32, "train__batch_size": 8}
    set_params(root, cleanse__probes=[], cleanse__fine_tuned=["resnet18.a1_in1k"], **recipe)
    set_params(root, cleanse__folds=2, cleanse__least_doubts=[0.0], cleanse__may_keep_all=False)
    set_params(root, cleanse__thresholds=[0.0], train__learning_rate=0.002)
    monkeypatch.chdir(root)
    run_stage("cleanse")
    assert capsys.readouterr().err.count("epoch 6/6") == 2
    table = pl.read_parquet(root / "data/cleanse.parquet")
    assert table["keep"].equals(table["preferred:fine_tuned.resnet18.a1_in1k"] == table["label"])
    flipped = table["path"].str.extract(r"/(\w+)-\d+\.jpg") != table["label"]
    assert metrics(root, "cleanse")["expected_wrong"] == pytest.approx(flipped.mean(), abs=0.08)
    first = read_files(root / "data/arms")
    set_params(root, cleanse__thresholds=[0.6])
    run_stage("cleanse")
    assert "epoch" not in capsys.readouterr().err and read_files(root / "data/arms") != first
