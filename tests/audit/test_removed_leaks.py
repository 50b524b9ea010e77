import polars as pl

from rennet.audit.removed_leaks import removed_leaks

COLUMNS = "path", "given", "group", "user_group", "fate", "reason", "detail"
FILES = [
    ("test/copied", "test", "a", None, "test", "pinned", None),
    ("train/copy", "train", "a", None, "dropped", "off_topic", None),
    ("test/patient", "test", "b", "p1", "test", "archive_split", None),
    ("train/patient", "train", "c", "p1", "dropped", "user_group_of_test", "test/patient"),
    ("test/part", "test", "d", "p2", "test", "archive_split", None),
    ("train/collage", "train", "e", None, "dropped", "overlaps_other_split", "test/part"),
    ("val/copied", "val", "f", None, "val", "archive_split", None),
    ("train/copy of val", "train", "f", None, "dropped", "copy_of_val", "val/copied"),
    # Neither a copy inside one split, nor one of an image that Rennet drew, is the archive's leak.
    ("val/twice", "val", "g", None, "val", "archive_split", None),
    ("val/again", "val", "g", None, "dropped", "duplicate", "val/twice"),
    ("drawn", None, "h", None, "test", "pinned", None),
    ("its copy", None, "h", None, "dropped", "copy_of_test", "drawn"),
]


def test_only_what_crossed_the_archives_own_split_is_listed():
    assert removed_leaks(pl.DataFrame(FILES, COLUMNS, orient="row")).rows() == [
        ("test/copied", "test", "train/copy", "copy"),
        ("test/part", "test", "train/collage", "part"),
        ("test/patient", "test", "train/patient", "group"),
        ("val/copied", "val", "train/copy of val", "copy"),
    ]
