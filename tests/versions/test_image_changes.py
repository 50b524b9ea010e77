import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from rennet.versions.image_changes import count_by_class, list_changes, match_images, renamed_labels
from rennet.versions.settings import changed_decisions, changed_merges, changed_params

SCHEMA = dict.fromkeys(["path", "label", "md5", "fate", "reason"], pl.String)


def ledger(*files):
    """Each file is "PATH MD5 SPLIT", or has a reason to drop it in place of the split."""
    rows = []
    for path, md5, state in map(str.split, files):
        fate, reason = (state, "drawn") if state in ("train", "val", "test") else ("dropped", state)
        rows.append((path, path.split("/")[0], None if md5 == "-" else md5, fate, reason))
    return pl.DataFrame(rows, SCHEMA, orient="row")


def changes(old, new):
    return list_changes(match_images(old, new))["path", "change", "before", "after"].rows()


def test_each_kind_of_change_has_one_row():
    same = "a/same 0 train", "a/junk 9 off_topic"
    old = ledger(*same, "a/1 1 val", "a/2 2 train", "a/3 3 test", "a/4 4 train", "a/5 5 val")
    new = ledger(*same, "b/2 2 train", "a/x 3 test", "a/4 4 test", "a/5 5 filtered", "b/7 7 val")
    old, new = old.vstack(ledger("a/6 6 duplicate")), new.vstack(ledger("a/6 6 train"))
    assert changes(old, new) == [
        ("a/1", "removed", "val", None),
        ("a/4", "moved", "train", "test"),
        ("a/5", "dropped", "val", "dropped: filtered"),
        ("a/6", "restored", "dropped: duplicate", "train"),
        ("a/x", "renamed", "a/3", "a/x"),
        ("b/2", "relabelled", "a", "b"),
        ("b/7", "added", None, "val"),
    ]
    pairs = match_images(old, new)
    counts = count_by_class(pairs, list_changes(pairs))
    assert counts["label", "before", "after", "relabelled", "relabelled_away"].rows() == [
        ("a", 6, 4, 0, 1),
        ("b", 0, 2, 1, 0),
    ]


def test_lesser_changes_of_one_image_are_listed_beside_the_main_one():
    table = list_changes(match_images(ledger("a/1 1 train"), ledger("b/1 1 test")))
    assert table["change", "also", "old_path"].rows() == [("relabelled", "moved renamed", "a/1")]


def test_other_bytes_under_one_path_are_another_image():
    assert changes(ledger("a/1 1 test"), ledger("a/1 2 damaged_image")) == [
        ("a/1", "removed", "test", None),
        ("a/1", "added", None, "dropped: damaged_image"),
    ]
    swapped = changes(ledger("a/1 1 val", "a/2 2 val"), ledger("a/1 2 val", "a/2 1 val"))
    assert [change for _, change, *_ in swapped] == ["renamed", "renamed"]


def test_identical_files_keep_their_own_label_and_name():
    old = ledger("a/1 1 train", "a/2 1 duplicate", "b/1 1 train", "c/9 1 train")
    new = ledger("x/1 1 train", "x/2 1 duplicate", "b/new 1 train")
    assert changes(old, new) == [
        ("b/new", "renamed", "b/1", "b/new"),
        ("c/9", "removed", "train", None),
        ("x/1", "relabelled", "a", "x"),
        ("x/2", "relabelled", "a", "x"),
    ]


def test_files_with_no_bytes_are_not_one_image_and_other_files_are_no_images():
    old = ledger("a/1 - cannot_open", "a/2 - cannot_open", "a/.DS_Store 5 system_file")
    new = ledger("a/1 - cannot_open", "a/3 - cannot_open", "a/1.txt 6 not_an_image")
    assert [row[:2] for row in changes(old, new)] == [("a/2", "removed"), ("a/3", "added")]


files = st.dictionaries(
    st.tuples(st.sampled_from("abc"), st.sampled_from("123")).map("/".join),
    st.tuples(st.sampled_from("xyz"), st.sampled_from(["train", "test", "duplicate"])).map(
        " ".join
    ),
).map(lambda by_path: ledger(*(f"{path} {rest}" for path, rest in by_path.items())))


@settings(max_examples=25)
@given(files, files)
def test_every_file_is_paired_once_and_as_many_as_can_be(old, new):
    pairs = match_images(old, new)
    for side, table in (("old", old), ("new", new)):
        assert sorted(pairs[f"{side}_path"].drop_nulls()) == sorted(table["path"])
    most = sum(max(len(old.filter(md5=md5)), len(new.filter(md5=md5))) for md5 in "xyz")
    assert len(pairs) == most and changes(new, new) == []


def test_a_folder_is_followed_if_renamed_emptied_or_divided_but_not_for_one_stray_image():
    def folders(**members):
        return ledger(*(f"{name}/{md5} {md5} train" for name in members for md5 in members[name]))

    old = folders(first="abc", emptied="de", stays="fg", whole="hijk", deleted="lmn")
    new = folders(second="abc", stays="defl", whole="hi", part="jk", scraped="gxyz")
    assert renamed_labels(match_images(old, new)).rows() == [
        ("emptied", "stays"),
        ("first", "second"),
        ("whole", "part"),
    ]


def test_a_param_that_one_release_lacks_differs_from_one_that_is_null():
    found = changed_params({"a": None, "b": 1, "c": [1]}, {"a": 9, "b": 1.0, "c": [1], "d": None})
    assert found.rows() == [("a", "null", "9"), ("d", None, "null")]


def test_decisions_are_counted_by_row_whatever_a_spreadsheet_did():
    old = {
        "curation/filter_labels.csv": b"path,keep\na,yes\nb,yes\nc,no\n",
        "curation/merges.csv": b"raw,canonical\na,x\nb,x\n",
        "curation/copies.csv": b"\xff",
    }
    new = {
        "curation/filter_labels.csv": b"path,keep\na,yes\nb,no\nd,no\ne,no\n",
        "curation/merges.csv": b"\xef\xbb\xbfraw;canonical\r\nb;x\r\na;x\r\n",
        "curation/catalog.csv": b"name\nbrie\n",
    }
    found = changed_decisions(lambda n: old.get(n, b""), lambda n: new.get(n, b""), ["name"])
    assert found.rows() == [
        ("curation/filter_labels.csv", 2, 1, 1),
        ("curation/copies.csv", None, None, None),
        ("curation/catalog.csv", 1, 0, 0),
    ]


def test_merges_that_came_and_went_are_listed():
    old = pl.DataFrame({"raw": list("abcg"), "canonical": list("aacg")})
    new = pl.DataFrame({"raw": list("abcde"), "canonical": list("abaae")})
    assert changed_merges(old, new).rows() == [("b", "a", "b"), ("c", "c", "a"), ("d", "d", "a")]
