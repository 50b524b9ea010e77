import polars as pl
import pytest

from rennet import RennetError
from rennet.split.pins import parse_pins, pin_files, unpin_overruled

FILES = pl.DataFrame(
    [
        ("a/1.jpg", "m1", None),
        ("a/1 again.jpg", "m1", None),
        ("b/renamed.jpg", "m1", None),
        ("b/2.jpg", "m2", None),
        ("b/broken.jpg", "m3", "damaged_image"),
    ],
    ["path", "md5", "reason"],
    orient="row",
)


def pins(text):
    files = pin_files(FILES, parse_pins(text.encode(), "split.csv"))
    return dict(files.drop_nulls("pin").select("path", "pin").rows())


def test_a_pin_follows_its_content_and_takes_one_of_identical_files():
    found = pins("path,md5,split\nb/1.jpg,m1,test\na/1.jpg,m1,test\ngone/2.jpg,M2,train\n")
    assert found == {"a/1.jpg": "test", "b/renamed.jpg": "test", "b/2.jpg": "train"}


def test_a_typed_list_or_a_ledger_will_do():
    assert pins("Path;Split\r\nB\\2.JPG;Validation\r\na/1.jpg;\r\n") == {"b/2.jpg": "val"}
    assert pins("path,fate\nb/2.jpg,test\nb/broken.jpg,dropped\n") == {"b/2.jpg": "test"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a/9.jpg,m9,test", "line 2 pins 'a/9.jpg', which is not a labelled image"),
        ("a/8.jpg,m8,train\na/9.jpg,m9,test", "line 2 pins 'a/8.jpg'\n.*line 3 pins 'a/9.jpg'"),
        ("b/broken.jpg,,test", "not a labelled image"),
        ("a/9.jpg,,test", "the archive has no file 'a/9.jpg'"),
        ("b/2.jpg,,holdout", "Write train, val or test"),
        ("b/2.jpg,,test\n,m2,train", "line 2 and split.csv, line 3 put 'b/2.jpg' in different"),
    ],
)
def test_a_pin_that_cannot_be_kept_is_an_error(rows, message):
    with pytest.raises(RennetError, match=message):
        pins(f"path,md5,split\n{rows}\n")


def test_a_later_drop_or_join_unpins_an_image_in_any_split():
    rows = [
        ("kept", "train", "a", "a", None),
        ("dropped", "val", "b", "b", False),
        ("dropped in test", "test", "c", "c", False),
        ("joined in train", "train", "d", "d", None),
        ("joined in val", "val", "d", "e", None),
    ]
    files = pl.DataFrame(
        rows, ["path", "pin", "group", "group_unaided", "filter_label"], orient="row"
    )
    assert unpin_overruled(files)["pin"].to_list() == ["train", None, None, None, "val"]
