"""`rennet init` and `dvc repro`, with no other setting, against other people's figures."""

import pytest

from helpers import ledger_of, metrics, run


def test_cheese(shared, tmp_path):
    run(tmp_path, "rennet", "init", ".", "--archive", shared / "cheese")
    run(tmp_path, "dvc", "repro")
    summary = metrics(tmp_path, "summary")
    assert (len(ledger_of(tmp_path)), summary["classes"], summary["synthetic"]) == (772, 37, False)
    assert summary["top1"] == pytest.approx(0.56, abs=0.095)  # Two standard errors on 111 images.


def test_grocery(shared, tmp_path):
    grocery = shared / "grocery"
    run(tmp_path, "rennet", "init", ".", "--archive", grocery, "--map", grocery / "merge_map.csv")
    run(tmp_path, "dvc", "repro")
    test = {path.relative_to(grocery).as_posix() for path in grocery.glob("test/*/*")}
    assert set(ledger_of(tmp_path).filter(fate="test")["path"]) == test
    probe = metrics(tmp_path, "evaluation")["probe"]
    reference = {"raw": 0.820, "argmax_mapped": 0.894, "rescored": 0.897, "retrained": 0.903}
    assert {space: probe[space]["top1"] for space in reference} == pytest.approx(
        reference, abs=0.03
    )
