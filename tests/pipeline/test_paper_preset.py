"""The `paper` preset, scaled down, through real DVC."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import rennet
from helpers import metrics, run, set_params
from rennet.config import Embed
from rennet.encoders.encoder import embed_texts

SMALL, LARGE = "mobilenetv3_small_050", "resnet18"


def model_labelled(archive):
    """Filter labels from CLIP's likeness to two prompts: the fifty surest images of each kind."""
    paths = sorted(archive.glob("*/*"))
    texts = ["a piece of cheese", "a package with a printed label"]
    (plain, packaged), _ = embed_texts(texts, Embed())
    order = np.argsort(rennet.embed(paths) @ (plain - packaged))
    ends = [(i, "no") for i in order[:50]] + [(i, "yes") for i in order[-50:]]
    rows = [(paths[i].relative_to(archive).as_posix(), keep) for i, keep in ends]
    return pl.DataFrame(rows, ["path", "keep"], orient="row")


def test_the_preset_asks_for_labels_and_then_writes_every_table(shared, tmp_path):
    rennet.init(tmp_path, shared / "cheese", preset="paper", catalog=shared / "cheeses.csv")
    # By name alone, this archive has too little to merge.
    merges = "raw,canonical\nCOMTÉ,alpine\nGRUYÈRE,alpine\nROQUEFORT,blue\nSTILTON,blue\n"
    (tmp_path / "curation/merges.csv").write_text(merges, encoding="utf-8")
    controls = [{"backbone": LARGE, "arm": arm, "seed": 42} for arm in ("balanced", "capped")]
    set_params(
        tmp_path,
        embed__model="ViT-B-32-quickgelu",
        split__min_images=8,
        train__backbones=[LARGE, SMALL],
        train__pretrained=False,
        train__seeds=[42, 1],
        train__controls=controls,
        train__epochs=1,
        train__image_size=32,
    )
    assert "filter_labels.csv has no labels" in run(tmp_path, "dvc", "repro", "filter", status=255)
    model_labelled(shared / "cheese").write_csv(tmp_path / "curation/filter_labels.csv")
    assert "across 2 seeds" in " ".join(run(tmp_path, "dvc", "repro").split())

    tables = {path.stem: pl.read_csv(path) for path in tmp_path.glob("data/*_tables/*.csv")}
    may_be_empty = {"leaks", "conflicts", "label_pairs", "merge_suggestions"}
    assert len(tables) == 24 and all(len(tables[name]) for name in set(tables) - may_be_empty)
    assert tables["table2"]["model"].to_list()[-3:] == ["probe", SMALL, LARGE]
    assert set(tables["controls"]["arm"]) >= {"balanced", "capped"}

    def top1(model, space):
        return tables["seeds"].filter(model=model, label_space=space)["top1"].to_numpy()

    steps = [top1(LARGE, space) - top1(SMALL, space) for space in ("retrained", "raw")]
    expected = stats.ttest_rel(*steps).confidence_interval()
    assert tables["interaction"].select("low", "high").row(0) == pytest.approx(expected, abs=1e-4)
    residual = top1(LARGE, "retrained") - top1(LARGE, "rescored")
    assert tables["table3"]["residual"][0] == pytest.approx(residual.mean(), abs=1e-5)
    assert metrics(tmp_path, "audit")["retention"]["sd"] > 0

    plots = json.loads(run(tmp_path, "dvc", "plots", "show", "--json"))
    assert "errors" not in plots and len(plots["data"]) == 6
