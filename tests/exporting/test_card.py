"""What the card says about labels, and exporting again after a kill, on the stored project."""

import sys
import zipfile

import polars as pl
import pytest

import rennet
from helpers import REPOSITORY, read_files, run
from rennet.project.paths import LEDGER, MERGE_MAP, Project


@pytest.fixture
def stored(tmp_path):
    with zipfile.ZipFile(REPOSITORY / "tests/project_of_format_1.zip") as zipped:
        zipped.extractall(tmp_path / "project")
    return Project(tmp_path / "project")


def card_of(project, labels):
    rennet.export(project.root.with_name("out"), labels=labels, project=project.root)
    return (project.root.with_name("out") / "README.md").read_text("utf-8")


def test_only_a_card_of_raw_labels_says_that_they_are_the_folders_names(stored):
    raw, canonical = card_of(stored, "raw"), card_of(stored, "canonical")
    assert "names of the archive's folders" in raw and "were merged" not in raw
    assert "4 raw labels were merged into 3 classes" in canonical
    assert "names of the archive's folders" not in canonical


def test_a_canonical_card_claims_no_merge_when_none_applies(stored):
    merges = pl.read_csv(stored / MERGE_MAP)
    merges.with_columns(canonical="raw").write_csv(stored / MERGE_MAP)
    card = card_of(stored, "canonical")
    assert "none are merged" in card and "easier" not in card and "unconfirmed" not in card


def test_the_card_counts_the_images_that_left_their_folders_label(stored):
    ledger = stored.read(LEDGER)
    reason = pl.when(fate="test").then(pl.lit("relabelled")).otherwise(pl.lit("drawn"))
    stored.write(LEDGER, ledger.with_columns(reason=reason))
    assert "another label than their folder's: 4." in card_of(stored, "raw")


KILLED_AMID_THE_MOVES = """
import os, pathlib, sys, rennet
replace, left = pathlib.Path.replace, int(sys.argv[1])
def replace_or_die(*arguments):
    global left
    if (left := left - 1) < 0:
        os._exit(9)
    return replace(*arguments)
pathlib.Path.replace = replace_or_die
rennet.export("../out")
"""


@pytest.mark.parametrize("moves", [6, 9])
def test_an_export_that_was_killed_over_an_earlier_one_runs_again(stored, tmp_path, moves):
    rennet.export(tmp_path / "out", project=stored.root)
    whole = read_files(tmp_path / "out")
    run(stored.root, sys.executable, "-c", KILLED_AMID_THE_MOVES, moves, status=9)
    rennet.export(tmp_path / "out", project=stored.root)
    assert read_files(tmp_path / "out") == whole
