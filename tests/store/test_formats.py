"""`project_of_format_1.zip` is a run of Rennet 0.1.0 on synthetic pictures. It stays as it is."""

import hashlib
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import rennet
from helpers import read_files
from rennet.stages import canonicalize, evaluate, split
from rennet.store import journal
from rennet.store.features import features_of
from rennet.store.project import FEATURES, LEDGER, MERGE_MAP, Project


@pytest.fixture
def stored(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("project_of_format_1.zip")) as zipped:
        zipped.extractall(tmp_path / "project")
    return Project(tmp_path / "project")


def test_a_stored_snapshot_is_restored_and_exported(stored, tmp_path):
    assert rennet.restore(tmp_path / "images", project=stored.root) == 30
    md5s = {name: hashlib.md5(d).hexdigest() for name, d in read_files(tmp_path / "images").items()}
    assert md5s == dict(stored.read(LEDGER).select("path", "md5").rows())
    sizes = rennet.export(tmp_path / "out", labels="canonical", project=stored.root)
    assert sizes == {"train": 19, "val": 4, "test": 4}
    assert pl.read_csv(tmp_path / "out/classes.csv")["label"].to_list() == ["blue", "green", "red"]


def test_stored_tables_and_decisions_give_the_stored_results(stored):
    names = [path.relative_to(stored.root).as_posix() for path in stored.root.rglob("*.parquet")]
    tables = {name: stored.read(name) for name in names}
    assert len(tables) == 21
    merges = (stored / MERGE_MAP).read_bytes()
    scores = stored.read_metrics("evaluation")
    decisions = (stored / journal.JOURNAL).read_bytes()
    journal.restore_decisions(stored)
    for stage in (canonicalize, split, evaluate):
        stage.run(stored)
    assert (stored / journal.JOURNAL).read_bytes() == decisions
    assert (stored / MERGE_MAP).read_bytes() == merges
    assert stored.read(LEDGER).select(tables[LEDGER].columns).equals(tables[LEDGER])
    assert stored.read_metrics("evaluation") == scores
    assert "filtered" in rennet.explain("blue/6.jpg", project=stored.root)


def test_a_stored_model_predicts_what_it_did(stored, tmp_path, monkeypatch):
    def embed_images(images, *_):
        return features_of(stored.read(FEATURES), pl.Series(list(images)))

    monkeypatch.setattr("rennet.models.inference.embed_images", embed_images)
    rennet.restore(tmp_path / "images", project=stored.root)
    then = stored.read("data/runs/probe-raw/predictions.parquet")
    path_of = dict(stored.read(LEDGER).select("md5", "path").rows())
    files = [tmp_path / "images" / path_of[md5] for md5 in then["md5"]]
    now = rennet.predict(files, top=1, project=stored.root)
    classes, probs = np.array(["blue", "dark red", "green", "red"]), then["probs"].to_numpy()
    assert now["label"].to_list() == classes[probs.argmax(1)].tolist()
    assert now["probability"].to_numpy() == pytest.approx(probs.max(1), abs=1e-4)
