import polars as pl
import pytest

from rennet import RennetError
from rennet.config import Split
from rennet.copies.copy_fixes import cuts_for
from rennet.split.influence import influence_on_test
from rennet.split.label_fixes import LabelFix, correct_labels, with_label_fixes
from rennet.split.ledger import decide_fates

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


def test_separating_two_images_cuts_every_path_between_them_at_its_weakest():
    links = [("a", "b"), ("c", "d"), ("b", "c"), ("a", "d"), ("x", "y")]
    assert cuts_for(links, {("a", "d"): (False, "")}) == {("b", "c"), ("a", "d")}
    assert cuts_for(links, {("a", "d"): (False, ""), ("b", "c"): (True, "")}) == {
        ("c", "d"),
        ("a", "d"),
    }
    with pytest.raises(RennetError, match="line 3 separates two images that other rows join"):
        cuts_for(
            [], {("a", "b"): (True, ""), ("b", "c"): (True, ""), ("a", "c"): (False, "line 3")}
        )


def test_decisions_that_change_the_test_set_are_counted():
    text = pl.lit(None, pl.String)
    files = pl.DataFrame(
        {"path": [f"{label}/{i}" for label in "ab" for i in range(20)]}
    ).with_columns(
        **dict.fromkeys(["md5", "group", "scene", "group_unaided", "scene_unaided"], "path"),
        **dict.fromkeys(["given", "pin", "reason", "detail"], text),
        **dict.fromkeys(["size", "width", "height"], 9),
        label=pl.col("path").str.head(1),
        overlaps=pl.lit(None, pl.List(pl.String)),
        verdict=pl.lit(None, pl.Boolean),
        keep_unaided=True,
        copy_fixes=0,
    )
    merges = pl.DataFrame(
        {"raw": ["a", "b"], "canonical": ["a", "b"], "rule": "", "origin": "rule"}
    )
    ledger = decide_fates(with_label_fixes(files, []), merges, Split())
    test, train = (ledger.filter(fate=fate, label="a")["path"] for fate in ("test", "train"))
    rows = [(test[0], False, "b"), (test[1], False, ""), (test[2], True, ""), (train[0], False, "")]
    files = with_label_fixes(files, [LabelFix(path, "", "", *rest, "") for path, *rest in rows])
    ledger = correct_labels(ledger, files)
    found = influence_on_test(ledger, files, merges, Split())
    assert (found["made"]["labels"], found["changing_test"]["labels"]) == (4, 2)
    assert (found["test_images_added"], found["test_images_removed"]) == (1, 2)
