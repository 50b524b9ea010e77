import polars as pl

from rennet.cleansing.selection import Training
from rennet.config import Cleanse, Split
from rennet.merges.merge_map import MERGE_MAP_SCHEMA
from rennet.split.ledger import decide_fates


def kept(copies_of):
    """Sixty photographs in two classes, each with `copies_of(number)` smaller copies."""
    rows = [
        (f"{'ab'[number % 2]}/{number}-{copy}", "ab"[number % 2], str(number), 999 - copy)
        for number in range(60)
        for copy in range(1 + copies_of(number))
    ]
    files = pl.DataFrame(rows, ["path", "label", "group", "size"], orient="row").with_columns(
        **dict.fromkeys(
            ["given", "reason", "detail", "pin", "true_label"], pl.lit(None, pl.String)
        ),
        overlaps=pl.lit(None, pl.List(pl.String)),
        fixed=False,
        md5="path",
        scene="group",
        width="size",
        height="size",
    )
    ledger = decide_fates(files, pl.DataFrame(schema=MERGE_MAP_SCHEMA), Split())
    return ledger.filter(pl.col("fate") != "dropped").sort("path")


def folds(images):
    train = images.filter(fate="train").with_columns(target="label", trusted=False)
    return Training.of(train, Cleanse()).folds.tolist()


def test_an_archive_that_is_mostly_copies_is_scored_and_folded_as_its_photographs_are():
    plain, crowded = kept(lambda _: 0), kept(lambda number: 300 if number < 3 else number % 5)
    assert len(plain) == 60
    assert crowded["path", "fate"].equals(plain["path", "fate"])
    assert folds(crowded) == folds(plain)
