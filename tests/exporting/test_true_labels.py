"""Exports with the answers in curation/truth.csv, on the stored project."""

import zipfile

import polars as pl
import pytest

import rennet
from helpers import REPOSITORY
from rennet.project.paths import LEDGER, TRUTH, Project


@pytest.fixture
def stored(tmp_path):
    with zipfile.ZipFile(REPOSITORY / "tests/project_of_format_1.zip") as zipped:
        zipped.extractall(tmp_path / "project")
    return Project(tmp_path / "project")


def export(project, **options):
    out = project.root.with_name("out")
    rennet.export(out, "manifest", project=project.root, **options)
    return pl.read_csv(out / "manifest.csv"), (out / "README.md").read_text("utf-8")


def test_the_answers_apply_only_when_asked_for_and_only_to_test(stored):
    before, _ = export(stored)
    test = stored.read(LEDGER).filter(fate="test")
    truths = [test["label"][3], "none of the classes", *test["label"][2:]]
    test.select("path", true_label=pl.Series(truths)).write_csv(stored / TRUTH)
    assert export(stored)[0].equals(before)

    after, card = export(stored, true_labels=True)
    assert after.filter(pl.col("split") != "test").equals(before.filter(pl.col("split") != "test"))
    expected = dict(zip(test["path"], truths, strict=True))
    del expected[test["path"][1]]
    assert dict(after.filter(split="test")["path", "label"].iter_rows()) == expected
    assert "Of its 4 images, 1 got another label, and 1 that show none" in card


def test_it_says_how_many_answers_are_missing(stored):
    with pytest.raises(rennet.RennetError, match="4 of 4 test images have no true label"):
        export(stored, true_labels=True)
    test = stored.read(LEDGER).filter(fate="test")
    test[1:].select("md5", true_label="label").write_csv(stored / TRUTH)
    with pytest.raises(rennet.RennetError, match="1 of 4 test images have no true label"):
        export(stored, true_labels=True)
