import polars as pl
import pytest

from rennet import RennetError
from rennet.split.label_fixes import LabelFix, correct_labels, with_label_fixes

LEDGER = pl.DataFrame(
    [
        ("a/1", "a", "m1", "g1", "train", "drawn"),
        ("a/small", "a", "m2", "g1", "dropped", "duplicate"),
        ("b/1", "b", "m1", "g1", "train", "drawn"),
        ("c/3", "c", "m3", "g3", "test", "drawn"),
        ("rare/4", "rare", "m4", "g4", "dropped", "small_class"),
    ],
    ["path", "label", "md5", "group", "fate", "reason"],
    orient="row",
).with_columns(detail=pl.lit(None, pl.String))


def fixed(*fixes):
    rows = [LabelFix(*fix, f"line {i}") for i, fix in enumerate(fixes)]
    ledger = correct_labels(LEDGER, with_label_fixes(LEDGER, rows))
    return ledger.join(LEDGER, on=["path", "reason"], how="anti")["path", "label", "reason"].rows()


@pytest.mark.parametrize(
    ("fix", "changes"),
    [
        (("a/1", "", "", True, ""), [("a/1", "a", "confirmed")]),
        (("a/small", "", "", False, "C"), [("a/1", "c", "relabelled")]),
        (("renamed", "m1", "b", False, ""), [("b/1", "b", "wrong_label")]),
        (("a/1", "", "", False, "b"), [("a/1", "a", "wrong_label")]),
        (("a/1", "", "", False, "rare"), [("a/1", "a", "wrong_label")]),
        (("", "m3", "its old name", False, ""), [("c/3", "c", "wrong_label")]),
        (("", "m3", "a", False, ""), []),
        (("", "gone", "", False, ""), []),
    ],
)
def test_a_fix_follows_the_photograph_and_never_makes_a_duplicate(fix, changes):
    assert fixed(fix) == changes


def test_unclear_fixes_are_refused():
    with pytest.raises(RennetError, match="no label 'z'"):
        fixed(("a/1", "", "", False, "z"))
    with pytest.raises(RennetError, match="line 0 and line 1 disagree"):
        fixed(("a/1", "", "", True, ""), ("a/1", "", "", False, ""))
    assert fixed(("a/1", "", "", True, ""), ("a/small", "", "", False, ""))[0][2] == "wrong_label"
