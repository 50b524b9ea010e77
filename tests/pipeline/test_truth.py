"""The `truth` stage, on a finished project."""

import shutil

import pytest

from helpers import ledger_of
from rennet.project.csv_outputs import read_output, write_table
from rennet.project.formats import read_json
from rennet.project.paths import DECOMPOSITION, TRUTH, TRUTH_QUEUE, Project
from rennet.stages import truth


def test_answers_that_confirm_every_label_give_the_plain_figures(finished, tmp_path):
    for name in ("data", "metrics", "curation"):
        shutil.copytree(finished / name, tmp_path / name, ignore=shutil.ignore_patterns("snapshot"))
    shutil.copy(finished / "params.yaml", tmp_path)
    project = Project(tmp_path)
    queue = read_output(project / TRUTH_QUEUE, ["md5", "label"])
    assert queue.columns == ["path", "md5", "label"]
    assert sorted(queue["path"]) == sorted(ledger_of(finished).filter(fate="test")["path"])
    assert project.read_metrics("truth")["top1"]["probe"]["raw"] is None

    write_table(project / TRUTH, queue.with_columns(true_label="label"))
    truth.run(project)
    assert (project / TRUTH_QUEUE).read_bytes() == (finished / TRUTH_QUEUE).read_bytes()
    found, plain = project.read_metrics("truth"), project.read_metrics("evaluation")
    assert found["wrong_labels"]["high"] == 0 and len(found["top1"]) == 2
    for model, spaces in found["top1"].items():
        for space, estimate in spaces.items():
            assert estimate["low"] == estimate["high"] == pytest.approx(plain[model][space]["top1"])
    for model, explained in read_json(project / DECOMPOSITION).items():
        gains = [step["gain"]["value"] for step in explained["breakdown"]]
        assert [step["gain"]["value"] for step in found["breakdown"][model]] == pytest.approx(gains)
