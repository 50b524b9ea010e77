import polars as pl

from rennet.split.losses import departed_images, dropped_classes


def ledger(*rows):
    """Each row is a path, an MD5, a group and a reason."""
    return pl.DataFrame(rows, ["path", "md5", "group", "reason"], orient="row").with_columns(
        label=pl.when(pl.col("group").is_not_null()).then(pl.col("path").str.extract("(.*)/")),
        fate=pl.col("reason").replace_strict({"drawn": "train"}, default="dropped"),
    )


def test_an_image_has_left_unless_a_copy_or_another_name_keeps_its_photograph():
    before = ledger(*((f"a/{i}", f"m{i}", f"g{i}", "drawn") for i in range(7)))
    now = ledger(
        ("a/0", "m0", "g0", "drawn"),
        ("b/renamed", "m1", "g1", "drawn"),
        ("a/2", "m2", "g2", "duplicate"),
        ("a/larger", "m9", "g2", "drawn"),
        ("a/3", "m3", "g3", "filtered"),
        ("a/4", "empty", None, "empty_file"),
        ("a/5", "m8", "g8", "drawn"),
    )
    assert departed_images(before, now)["path", "reason"].rows() == [
        ("a/3", "filtered"),
        ("a/4", "empty_file"),
        ("a/5", "file_changed"),
        ("a/6", "not_in_archive"),
    ]
    assert departed_images(now, now).is_empty()


def test_each_dropped_class_is_named_with_what_ended_it():
    found = ledger(
        ("kept/1", "a", "a", "drawn"),
        ("kept/2", "b", "b", "filtered"),
        ("small/1", "c", "c", "filtered"),
        ("small/2", "d", "d", "filtered"),
        ("small/3", "e", "e", "small_class"),
        ("junk/1", "f", "f", "filtered"),
        ("not synced/1", "g", None, "empty_file"),
        ("notes/1.txt", "h", None, "not_an_image"),
        ("cover.jpg", "i", None, "no_label"),
    )
    assert dropped_classes(found).rows() == [
        ("junk", "filtered"),
        ("not synced", "empty_file"),
        ("small", "small_class"),
    ]
