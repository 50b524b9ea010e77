import polars as pl

from rennet.config import Split
from rennet.split.influence import influence_on_test
from rennet.split.label_fixes import LabelFix, correct_labels, with_label_fixes
from rennet.split.ledger import decide_fates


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
        filter_label=pl.lit(None, pl.Boolean),
        keep_unaided=True,
        off_topic=False,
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
    influence = influence_on_test(ledger, files, merges, Split())
    assert (influence["made"]["labels"], influence["changing_test"]["labels"]) == (4, 2)
    assert (influence["test_images_added"], influence["test_images_removed"]) == (1, 2)
