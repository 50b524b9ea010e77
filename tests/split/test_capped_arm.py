import polars as pl

from rennet.split.arms import arm_tables


def test_the_capped_arm_has_no_class_above_the_largest_raw_one():
    labels = ["a"] * 10 + ["b"] * 8 + ["c"] * 4
    rows = [
        (f"{i}{fate}", label, fate) for i, label in enumerate(labels) for fate in ("train", "test")
    ]
    ledger = pl.DataFrame(rows, ["md5", "label", "fate"], orient="row")
    arms = arm_tables(ledger, pl.DataFrame({"raw": list("abc"), "canonical": list("xxc")}), 0)
    assert dict(arms["capped"].filter(fate="train").group_by("target").len().rows()) == {
        "x": 10,
        "c": 4,
    }
    assert arms["capped"].filter(fate="test").equals(arms["canonical"].filter(fate="test"))
