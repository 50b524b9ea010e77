"""The closing output, and the true accuracy from the queue to summary.json."""

import re
import shutil

import polars as pl
import pytest

from helpers import ledger_of, metrics, run
from rennet.project.paths import SUMMARY, TRUTH, TRUTH_QUEUE, Project
from rennet.report.closing import closing_text
from rennet.stages import run_stage


@pytest.fixture
def copy(finished, tmp_path, monkeypatch):
    root = shutil.copytree(finished, tmp_path / "copy", symlinks=True)
    monkeypatch.chdir(root)
    return Project(root)


def test_it_opens_with_the_state_of_the_data_set_and_one_next_step(finished):
    text, ledger = run(finished, "rennet", "summary"), ledger_of(finished)
    kept, tested = ledger.filter(pl.col("fate") != "dropped"), len(ledger.filter(fate="test"))
    cleansed = pl.read_parquet(finished / "data/cleanse.parquet")
    in_order = [
        f"The data set has {len(kept)} of the {len(ledger)} files",
        f"Cleansing leaves out {(~cleansed['keep']).sum()} of the {len(cleansed)} training images",
        f" of {tested} test labels.",
        f"on {tested} test images",
        "Next: ",
        "Where the points came from",
    ]
    places = [text.index(words) for words in in_order]
    assert places == sorted(places) and places[0] == 0 and text.count("Next: ") == 1
    assert TRUTH_QUEUE in text
    for reason, count in ledger.filter(fate="dropped")["reason"].value_counts().rows():
        assert re.search(rf"dropped: {reason} +{count} +\w", text)


def test_with_every_test_image_answered_the_true_accuracy_is_exact(copy):
    before = metrics(copy.root, "summary")
    assert before["true_top1"] is before["true_top1_low"] is before["true_top1_high"] is None
    assert before["cv_top1_low"] < before["cv_top1"] < before["cv_top1_high"]

    # Each image's true label is what the model says, but for three that are of no class.
    predicted = copy.read("data/test_predictions.parquet").filter(
        model=before["model"], space="raw"
    )
    queue = pl.read_csv(copy / TRUTH_QUEUE).select("md5").join(predicted, on="md5")
    answers = queue.select("md5", true_label=queue["predicted"].scatter(range(3), "none"))
    answers.write_csv(copy / TRUTH)
    for stage in ("truth", "headline"):
        run_stage(stage)
    after, expected = metrics(copy.root, "summary"), 1 - 3 / len(queue)
    assert [after[f"true_top1{end}"] for end in ("", "_low", "_high")] == pytest.approx(
        [expected] * 3, abs=1e-4
    )
    assert list(after) == list(before) and after["top1"] == before["top1"]
    shown = rf"true, from {len(queue)} of {len(queue)} checked +{expected:.1%} +exact"
    assert re.search(shown, (copy / SUMMARY).read_text("utf-8"))


def test_with_nothing_merged_there_is_no_table_of_label_spaces(copy):
    assert "definitional" in closing_text(copy)
    split = copy.read_metrics("split")
    classes = dict.fromkeys(split["classes"], split["classes"]["raw"])
    copy.write_metrics("split", split | {"classes": classes})
    assert not re.search("definitional|rescored|canonical classes", closing_text(copy))
