"""Reading curation/truth.csv."""

import polars as pl
import pytest

from rennet.accuracy.truth_answers import match_answers
from rennet.base.errors import RennetError
from rennet.curation.decisions import TABLES
from rennet.curation.editing import merge_rows
from rennet.project.paths import TRUTH

MERGES = {"Brie": "brie", "old gouda": "gouda", "new gouda": "gouda", "tiny gouda": "gouda"}
MERGES |= {"007": "007", "tiny": "tiny"}
A, B, C = "a" * 32, "b" * 32, "c" * 32


def answers(text, more=(), kind="coarsening"):
    files = [
        ("Brie/a.jpg", A, "Brie", "test"),
        ("old gouda/b.jpg", B, "old gouda", "test"),
        ("new gouda/c.jpg", C, "new gouda", "train"),
        ("007/a.jpg", "d" * 32, "007", "train"),
        ("tiny/e.jpg", "e" * 32, "tiny", "dropped"),
        ("tiny gouda/f.jpg", "f" * 32, "tiny gouda", "dropped"),
        *((f"{label}/g.jpg", "0" * 32, label, "train") for label in more),
    ]
    ledger = pl.DataFrame(files, ["path", "md5", "label", "fate"], orient="row")
    merges = MERGES | {label: label for label in more}
    merge_map = pl.DataFrame(
        {"raw": list(merges), "canonical": list(merges.values()), "kind": kind}
    )
    return match_answers(text.encode(), ledger, merge_map)


@pytest.mark.parametrize(
    ("typed", "for_brie", "for_old_gouda"),
    [
        (" BRIE ", ("brie", "Brie"), ("brie", "Brie")),
        ("New  Gouda", ("gouda", "new gouda"), ("gouda", "new gouda")),
        ("gouda", ("gouda", None), ("gouda", "old gouda")),
        ("tiny gouda", ("gouda", None), ("gouda", "old gouda")),
        ("7.0", ("007", "007"), ("007", "007")),
        ("tiny", (None, None), (None, None)),
        ("None", (None, None), (None, None)),
        ("none of the classes", (None, None), (None, None)),
    ],
)
def test_an_answer_is_a_raw_label_a_canonical_one_or_none(typed, for_brie, for_old_gouda):
    table = answers(f"path,md5,true_label\nBrie/a.jpg,,{typed}\n,{B.upper()},{typed}\n").table
    assert table["answered"].all()
    assert table["canonical", "raw"].rows() == [for_brie, for_old_gouda]


@pytest.mark.parametrize("word", ["none", "NA"])
def test_a_class_comes_before_a_word_with_a_meaning(word):
    table = answers(f"md5,true_label\n{A},{word}\n{B},none of the classes\n", [word]).table
    assert table["answered", "raw"].rows() == [(True, word), (True, None)]


@pytest.mark.parametrize("blank", ["", "NA", "?"])
def test_a_copy_of_the_queue_answers_only_its_filled_rows(blank):
    text = f"path;md5;label;True label\nBrie/a.jpg;1,2E+31;Brie;brie\nb.jpg;{B};old gouda;{blank}\n"
    assert answers(text).table["answered"].to_list() == [True, False]


def test_answers_for_other_images_are_counted_and_named(capsys):
    # The last row's file has been replaced by another picture.
    found = answers(f"path,md5,true_label\n,{C},x\ngone.jpg,,x\nBrie/a.jpg,{'9' * 32},brie\n")
    assert found.ignored == 3 and not found.table["answered"].any()
    assert "line 2, 3, 4" in capsys.readouterr().err


def test_a_merged_class_agrees_with_its_member():
    table = answers(f"md5,true_label\n{B},new gouda\n{B},gouda\n").table
    assert table["raw"].to_list() == [None, "new gouda"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (f",{A},bree", "line 2: the archive has no label 'bree'. The nearest is 'brie'"),
        (f",{A},brie\nBrie/a.jpg,,none", "line 2 and line 3 disagree"),
        (f",{A},old gouda\n,{A},gouda\n,{A},new gouda", "line 2 and line 4 disagree"),
        ("a.jpg,,brie", "could mean any of"),
        (",,brie", "names no image"),
    ],
)
def test_a_bad_row_is_named(rows, message):
    with pytest.raises(RennetError, match=message):
        answers(f"path,md5,true_label\n{rows}\n")


def test_answers_from_before_and_after_an_applied_experiment_are_merged():
    base, edited, mine = (
        f"path,md5,label,true_label\na,{A},x,{first}\nb,{B},x,{second}\n".encode()
        for first, second in [("", ""), ("", "gouda"), ("brie", "")]
    )
    merged = merge_rows(TABLES[TRUTH], base, edited, mine).decode()
    assert answers(merged).table["canonical"].to_list() == ["brie", "gouda"]


def test_an_alias_of_the_images_label_confirms_it():
    table = answers(f"path,md5,true_label\n,{B},new gouda\n", kind="alias").table
    assert table.filter("answered")["canonical", "raw"].rows() == [("gouda", "old gouda")]
