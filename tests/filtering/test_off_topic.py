"""Off-topic images among real pictures, and what the filter stage does with them."""

import random

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageDraw, ImageFont
from sklearn.metrics import roc_auc_score

import rennet
from helpers import REPOSITORY, encode, set_params, write_files
from rennet.config import Embed
from rennet.encoders.feature_table import features_of
from rennet.filtering.off_topic import find_off_topic
from rennet.project.paths import (
    FEATURES,
    FILES,
    FILTER_LABELS,
    FILTERED,
    OFF_TOPIC,
    TO_LABEL,
    Project,
)
from rennet.stages import run_stage
from scenery import photograph

WORDS = ["total", "dear", "report", "the", "of", "sale", "method", "amount", "free", "results"]


def page(seed):
    rng, image = random.Random(seed), Image.new("RGB", (240, 240), "white")
    for y in range(10, 230, 14):
        line = " ".join(rng.choices(WORDS, k=8))
        ImageDraw.Draw(image).text((8, y), line, "black", ImageFont.load_default(11))
    return image


def test_pages_of_text_leave_a_real_archive_and_its_photographs_stay(shared, tmp_path):
    good = pl.read_csv(REPOSITORY / "benchmarks/labels/dishes.csv").filter(judgement="good")
    dishes = [file for path in good["path"] if (file := shared / "dishes" / path).exists()][:80]
    pages = write_files(tmp_path, {f"{i}.png": encode(page(i), "PNG") for i in range(20)})
    paths = [*dishes, *sorted(pages.iterdir())]
    labels = [path.parent.name for path in dishes] + [path.parent.name for path in dishes[::4]]
    images = pl.DataFrame({"md5": list(map(str, paths)), "label": labels})
    found = find_off_topic(images, rennet.embed(paths), Embed())
    assert roc_auc_score(np.arange(100) >= 80, found["off_topic"]) > 0.99
    assert found["off_topic"][80:].min() >= 0.5
    assert (found["off_topic"][:80] >= 0.5).sum() <= 1


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Classes named by codes, each with 14 synthetic photographs and 3 pages of text."""
    files = {}
    for k, code in enumerate(["n0144", "n0212", "n0376"]):
        files |= {f"train/{code}/{i}.jpg": encode(photograph([k, i])) for i in range(14)}
        files |= {f"train/{code}/page{i}.jpg": encode(page(9 * k + i)) for i in range(3)}
        files[f"test/{code}/0.jpg"] = encode(photograph([k, "test"]))
    files["test/n0144/page.jpg"] = encode(page(99))
    folder = tmp_path_factory.mktemp("off_topic")
    rennet.init(folder / "project", write_files(folder / "images", files))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder / "project")
        for stage in ("survey", "ingest", "fingerprint", "embed", "off_topic"):
            run_stage(stage)
    return Project(folder / "project")


@pytest.fixture
def dropped(project, monkeypatch):
    """Run the filter with some labels and params, and give each dropped file's reason."""
    monkeypatch.chdir(project.root)

    def run(labels="", **params):
        (project / FILTER_LABELS).write_text(f"path,keep\n{labels}")
        defaults = {"off_topic__drop": True, "filter__keep": [], "filter__drop": []}
        set_params(project.root, **defaults | params)
        run_stage("filter")
        return dict(project.read(FILTERED).filter(keep=False)["path", "reason"].rows())

    return run


PAGES = {f"train/{code}/page{i}.jpg" for code in ("n0144", "n0212", "n0376") for i in range(3)}


def test_clear_cases_leave_by_default_but_not_the_archives_own_test_set(dropped):
    assert dropped() == dict.fromkeys(PAGES, "off_topic")


def test_the_users_word_comes_first(dropped):
    assert set(dropped("train/n0144/page0.jpg,yes")) == PAGES - {"train/n0144/page0.jpg"}
    assert dropped(off_topic__drop=False) == {}


def test_a_filter_that_wants_the_minority_keeps_it(dropped):
    reasons = dropped(filter__keep=["a page of text"], filter__drop=["colourful shapes"])
    assert len(reasons) == 42 and PAGES.isdisjoint(reasons)


def test_the_filters_first_questions_include_the_most_foreign_images(project, dropped):
    dropped(off_topic__drop=False)
    assert "page" in pl.read_csv(project / TO_LABEL)["path"][0]


def test_the_archives_own_test_set_has_no_say_in_the_other_scores(project):
    images = project.read(FILES)
    features = features_of(project.read(FEATURES), images["md5"])
    train = (images["given"] == "train").to_numpy()
    alone = find_off_topic(images.filter(train), features[train], Embed())
    scores = project.read(OFF_TOPIC)
    assert scores.filter(train)["off_topic"].equals(alone["off_topic"])
    assert scores.filter(~train, pl.col("off_topic") >= 0.5)["path"].to_list() == [
        "test/n0144/page.jpg"
    ]


def test_a_narrow_archive_keeps_its_photographs_from_another_angle(shared):
    apples = ["Golden-Delicious", "Granny-Smith", "Pink-Lady", "Red-Delicious"]
    paths = sorted(p for p in (shared / "grocery/train").rglob("*.jpg") if p.parent.name in apples)
    images = pl.DataFrame({"md5": list(map(str, paths)), "label": [p.parent.name for p in paths]})
    found = find_off_topic(images, rennet.embed(paths), Embed())
    assert len(found) > 200 and (found["off_topic"] >= 0.5).mean() <= 0.01
