import json
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import rennet
from helpers import AWKWARD, ledger_of, run
from rennet.curation.tables import read_table
from rennet.encoders.running import Runner
from rennet.project.paths import Project
from rennet.training.choosing import default_cell


@pytest.mark.parametrize(
    "cell", ["probe-raw", "probe-cleansed", "zero_shot-ensemble", "resnet18.a1_in1k-raw-42"]
)
def test_predict_gives_the_saved_probabilities_at_the_cells_temperature(
    finished, cell, empty_cache, monkeypatch
):
    find = Runner.of  # In the precision that the run embedded in.
    monkeypatch.setattr(Runner, "of", lambda name, workers, _: find(name, workers))
    folder = finished / "data/runs" / cell
    about = json.loads((folder / "model.json").read_bytes())
    classes, temperature = about["classes"], about["confidence"]["temperature"]
    saved = pl.read_parquet(folder / "predictions.parquet").filter(fate="test")
    saved = saved.join(ledger_of(finished), on=["md5", "label"])
    paths = [finished / "images" / path for path in saved["path"]]
    found = rennet.predict(paths, cell=cell, top=99, project=finished)
    probs = found.pivot("label", index="path", values="probability").select(classes).to_numpy()
    logits = np.log(saved["probs"].to_numpy().astype(np.float64).clip(1e-300))
    assert probs == pytest.approx(softmax(logits / temperature, axis=1), abs=1e-4)
    assert (np.diff(found["probability"].to_numpy().reshape(probs.shape)) <= 0).all()


def test_canonical_labels_sum_the_raw_ones(finished):
    image = finished / "images/007/00.jpg"
    raw, merged = (
        dict(
            rennet.predict(image, cell="probe-raw", labels=how, top=99, project=finished)[
                "label", "probability"
            ].rows()
        )
        for how in (None, "canonical")
    )
    assert merged["../x"] == pytest.approx(raw["007"] + raw["lone"]) and len(merged) == len(raw) - 1


def test_the_command_gives_each_file_a_row_and_labels_stay_text(finished):
    words = ["rennet", "predict", "images/007/00.jpg", "images/007/<b>page.jpg", "--top", "9"]
    words += ["--labels", "raw"]
    data = subprocess.check_output([*words, "--format", "csv"], cwd=finished)
    rows = read_table(data, "the output", [["label"]])
    assert set(AWKWARD) <= {row["label"] for row in rows} and b",=1+1" not in data
    assert rows[-1]["problem"] == "not_an_image: a web page"
    as_json = json.loads(subprocess.check_output([*words, "--format", "json"], cwd=finished))
    assert [one["label"] or "" for one in as_json] == [row["label"] for row in rows]
    assert as_json[0]["unknown"] in (True, False) and as_json[-1]["unknown"] is None
    told = run(finished, *words)
    assert "<img src=x>" in told
    assert f"The model is {default_cell(Project(finished), 'raw')}." in told


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("images/none.jpg", {}, "does not exist"),
        ("params.yaml", {}, "No image can be read"),
        ("images/007", {"cell": "probe"}, "Choose one of: probe-canonical"),
        ("images/007", {"cell": "probe-canonical", "labels": "raw"}, "can't give raw"),
        ("images/007", {"top": 0}, "1 or more"),
    ],
)
def test_predict_names_what_is_wrong(finished, path, options, message):
    with pytest.raises(rennet.RennetError, match=message):
        rennet.predict(finished / path, project=finished, **options)


def test_explain_tells_every_kind_of_fate(finished):
    for path, fate, reason in ledger_of(finished).unique("reason")["path", "fate", "reason"].rows():
        first = rennet.explain(path, project=finished).splitlines()[0]
        assert first.startswith(path) and f"{fate} ({reason})" in first


def test_explain_finds_a_file_by_name_or_by_bytes_and_gives_the_evidence(finished, tmp_path):
    told = run(finished, "rennet", "explain", "mirrored 1.jpg")
    assert "better copy: 007/photograph 1.jpg" in told and "merged into ../x" in told
    assert "keypoints match" in told and ", mirrored" in told
    elsewhere = shutil.copy(finished / "images/007/mirrored 1.jpg", tmp_path / "renamed")
    assert rennet.explain(elsewhere, project=finished) == told.strip()
    removed = pl.read_parquet(finished / "data/cleanse.parquet").filter(keep=False)["path"][0]
    assert "the cleansed arm leaves it out" in rennet.explain(removed, project=finished)
    assert "\\u30c1" in run(finished, "rennet", "explain", "also.jpg", PYTHONIOENCODING="ascii")
    assert "could mean any of" in run(finished, "rennet", "explain", "00.jpg", status=2)
