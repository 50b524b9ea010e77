"""Reading a manifest, and matching its rows to files. Nothing here decodes an image."""

import io
import json

import polars as pl
import pytest
import xlsxwriter

from rennet.archive.manifests.finding import ManifestFile, find_table
from rennet.archive.manifests.labelling import label_files
from rennet.archive.manifests.reading import read_manifest
from rennet.base.errors import RennetError
from rennet.config import Manifest


def labelled(paths, table=None, name="t.csv", inside=None, **options):
    """`table` is the user's, and `inside` has the archive's own text files."""
    inside = inside or {}
    paths = [*(paths.split() if isinstance(paths, str) else paths), *inside]
    options = Manifest(**options)
    data = table.encode() if isinstance(table, str) else table
    listing = pl.DataFrame({"path": paths}).with_columns(size=1, problem=pl.lit(None, pl.String))
    given = None if table is None else ManifestFile(name, data)
    found = find_table(listing, lambda path: inside[path].encode("latin-1"), given, options)
    return label_files(paths, [p.endswith((".jpg", ".png")) for p in paths], found, options)


def said(result, column="label"):
    """Each image's value in `column`, or else its reason."""
    images = result.files.filter(pl.col("path").str.contains(r"\.(jpg|png)$"))
    return images.select(pl.coalesce(column, "reason")).to_series().to_list()


def workbook(*sheets):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def parquet(rows):
    pl.DataFrame(rows[1:], schema=rows[0], orient="row").write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


ROWS = [["ID", "Label", "Patient", "Image URL"], ["007", "NA", 1.0, "u"], ["7", "01", 20.0, None]]
SAVED = {
    "plain.csv": b"ID,Label,Patient,Image URL\n007,NA,1,u\n7,01,20,\n",
    "excel.csv": b"\xef\xbb\xbfImages\r\n\r\nID;Label;Patient;Image URL\r\n007;NA;1;u\r\n7;01;20",
    "pandas.csv": b",ID,Label,Patient,Image URL\n0,007,NA,1.0,u\n1,7,01,20.0,\n",
    "t.tsv": b"ID\tLabel\tPatient\tImage URL\n007\tNA\t1\tu\n7\t01\t20\t\n",
    "t.jsonl": "\n".join(json.dumps(dict(zip(ROWS[0], r, strict=True))) for r in ROWS[1:]).encode(),
    "t.parquet": parquet(ROWS),
    "t.xlsx": workbook(ROWS),
    "later.XLSX": workbook([["Read me"]], [], [["My images"], [], *ROWS]),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_same_text(name):
    result = labelled("a/007.jpg a/7.png", SAVED[name], name, group_column="PATIENT")
    assert result.files["label", "user_group"].rows() == [("NA", "1"), ("01", "20")]
    assert result.other_columns.to_dict(as_series=False) == {
        "path": ["a/007.jpg", "a/7.png"],
        "Image URL": ["u", None],
    }


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("t.csv", b"", "has no rows"),
        ("t.csv", b"path,label\n", "has no rows"),
        ("t.csv", b"1.jpg,cat\n2.jpg,dog\n", "no header row"),
        ("t.csv", "path,label\n1.jpg,é".encode("latin-1"), r"not UTF-8 text \(line 2"),
        ("t.csv", "path,label\n1.jpg,a".encode("utf-16"), "not UTF-8"),
        ("t.jsonl", b'{"path": "1.jpg"}\n{"path": ', "line 2 is not valid JSON"),
        ("t.jsonl", b'{"path": "\\ud800"}', "line 1 is not valid JSON"),
        ("t.jsonl", b"[1]", "no JSON object"),
        ("t.parquet", SAVED["t.parquet"][:-9], "can't be read as Parquet"),
        ("t.xlsx", SAVED["t.xlsx"][:900], "can't be read as xlsx"),
        ("t.xlsx", workbook([]), "has no rows"),
        ("t.json", b"[]", "does not read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_that_cannot_be_read_names_the_cause(name, data, cause):
    with pytest.raises(RennetError, match=cause):
        read_manifest(data, name, Manifest())


@pytest.mark.parametrize(
    "named",
    [
        "data/cat/é1.jpg",
        "./data/cat/é1.jpg",
        "data\\cat\\e\u03011.JPG",
        "cat/é1.jpg",
        "é1.jpg",
        "é1",
        "cat/é1",
        "../data/dog/../cat/é1.jpg",
        "/home/ann/data/cat/é1.jpg",
        "C:\\Users\\Ann\\renamed\\cat\\é1.jpg",
    ],
)
def test_a_row_names_its_image_as_people_do(named):
    result = labelled("data/cat/é1.jpg data/cat/é1.txt data/dog/2.jpg", f"path,label\n{named},x")
    assert said(result) == ["x", "no_row"] and result.unmatched.is_empty()


def test_every_row_and_every_file_is_accounted_for():
    table = """image,label
        1,cat
        1.jpg,Cat
        2,cat
        2,dog
        3,
        4,dog
        5,not  SURE
        7,cat
        b/1.jpg,dog
        ,dog
        8,cat
        8,
    """
    paths = "a/1.jpg a/2.jpg a/3.jpg a/4.jpg a/4.png a/5.jpg a/6.jpg a/7.txt a/8.jpg"
    result = labelled(paths, table, leave_out=["Not sure"])
    assert said(result) == [
        *("cat", "rows_disagree", "blank_label", "ambiguous_row", "ambiguous_row"),
        *("left_out", "no_row", "cat"),
    ]
    assert result.unmatched["row", "image", "reason"].rows() == [
        ("t.csv, line 7", "4", "several_files"),
        ("t.csv, line 9", "7", "no_file"),
        ("t.csv, line 10", "b/1.jpg", "no_file"),
        ("t.csv, line 11", None, "no_file"),
    ]


def test_names_that_differ_only_in_case_are_two_files():
    assert said(labelled("A.jpg a.jpg", "path,label\na.jpg,x\nA.jpg,y")) == ["y", "x"]


@pytest.mark.parametrize("second", ["1,a,test,p", "1,a,train,q"])
def test_rows_that_disagree_on_the_split_or_group_could_leak_and_are_dropped(second):
    table = f"id,label,split,who\n1,a,train,p\n{second}"
    assert said(labelled("1.jpg", table, group_column="who")) == ["rows_disagree"]


def test_ids_that_start_again_in_each_split_find_the_tables_own():
    paths = "train/1.jpg train/2.jpg test/1.jpg test/2.jpg test/3.jpg"
    result = labelled(paths, "id,label\n1,a\n2,b\n3,a", "train.csv")
    assert said(result) == ["a", "b", "no_row", "no_row", "no_row"]
    with pytest.raises(RennetError, match="fit a file in each of several splits"):
        labelled(paths, "id,label\n1,a\n2,b")


def test_a_split_column_comes_before_split_folders_which_hold_without_one():
    paths = "train/1.jpg train/2.jpg test/3.jpg"
    table = "id,label,{}\n1,a,Validation\n2,b,\n3,a,TRAINING"
    assert said(labelled(paths, table.format("split")), "given") == ["val", None, "train"]
    assert said(labelled(paths, table.format("note")), "given") == ["train", "train", "test"]
    flags = labelled(paths, "id,label,is_valid\n1,a,True\n2,b,False", split_column="is_valid")
    assert said(flags, "given") == ["val", "train", "no_row"]


def test_integer_labels_take_their_names_from_a_list():
    table = "id,label\n1,1\n2,0.0\n3,-1\n4,2"
    result = labelled("1.jpg 2.jpg 3.jpg 4.jpg", table, class_names=[*"abc"], leave_out=["c"])
    assert said(result) == ["b", "a", "blank_label", "left_out"]


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ("id,true,noisy\n1,a,b", {}, "'true', 'noisy' with --label-column"),
        ("id,label,class\n1,a,b", {}, "Several columns"),
        ("path,file,label\n1,1,b", {}, "'path', 'file' with --path-column"),
        ("id,label\n1,a", {"group_column": "who"}, "no column 'who'"),
        ("id,label,split\n1,a,3", {}, "line 2: '3' in the column 'split' is not a split"),
        ("id,label\n1,2", {"class_names": ["a", "b"]}, "line 2: .* from 0 to 1"),
        ("id,label\n1,\"['a', 'b']\"", {}, "is a list"),
        ("id,label\n01,a", {}, "holds '01', and the archive has '1.jpg'"),
        (None, {"group_column": "who"}, "there is no manifest"),
        (None, {"group_pattern": "p(.)_"}, "matches no image"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_way_out(table, options, cause):
    with pytest.raises(RennetError, match=cause):
        labelled("1.jpg", table, **options)


def test_class_folders_take_groups_from_a_pattern_or_a_table():
    paths = "a/P1_x.jpg b/p1_y.jpg b/p2_x.jpg b/z.jpg"
    result = labelled(paths, group_pattern=r"(?i)(p\d+)_")
    assert said(result) == [*"abbb"] and said(result, "user_group") == ["P1", "P1", "p2", None]
    result = labelled(paths, "file,who\nP1_x,ann\np1_y,bo\np2_x,", group_column="who")
    assert said(result, "user_group") == ["ann", "bo", None, "no_row"]
    assert result.files["label"].to_list()[:3] == [*"abb"]


def test_each_splits_metadata_names_only_its_own_files():
    inside = {
        "d/train/metadata.csv": "file_name,label\n1.jpg,a\n2.jpg,b",
        "d/test/metadata.jsonl": '{"file_name": "1.jpg", "label": "b", "url": "u"}',
    }
    result = labelled("d/train/1.jpg d/test/1.jpg d/test/2.jpg", inside=inside)
    assert said(result) == ["a", "b", "no_row"]
    assert said(result, "given") == ["train", "test", "test"]
    assert result.other_columns.rows() == [("d/test/1.jpg", "u"), ("d/train/1.jpg", None)]


@pytest.mark.parametrize(
    "metadata",
    [
        "file_name,text\ncat/1.jpg,a cat",
        "file_name,text,category\ncat/1.jpg,a cat,photo",
        "file_name,text\ncat/1.jpg,not UTF-8: é",
        "file_name,text\nelsewhere.jpg,a cat",
        "file_name,label\ncat/1.jpg,\ndog/2.jpg,",
        "file_name,label\ncat/1.jpg,1\ndog/2.jpg,0",
        "author,label\nann,mine",
        "",
    ],
)
def test_metadata_with_no_better_labels_leaves_class_folders_alone(metadata):
    assert said(labelled("cat/1.jpg dog/2.jpg", inside={"metadata.csv": metadata})) == [
        "cat",
        "dog",
    ]


def test_metadatas_labels_come_before_the_folders_unless_it_is_turned_off():
    inside = {"metadata.csv": "file_name,label\nx/1.jpg,a\ny/2.jpg,b"}
    assert said(labelled("x/1.jpg y/2.jpg", inside=inside)) == ["a", "b"]
    assert said(labelled("x/1.jpg y/2.jpg", inside=inside, automatic=False)) == ["x", "y"]


RESTARTING = [f"train/{n}.jpg" for n in range(20) if n != 3] + [f"test/{n}.jpg" for n in range(6)]
BY_ID = "id,label\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(20))


def test_a_row_whose_file_is_missing_does_not_label_the_test_image_with_its_id():
    result = labelled(RESTARTING, BY_ID)
    assert said(result) == ["ab"[n % 2] for n in range(20) if n != 3] + ["no_row"] * 6
    assert result.unmatched["image", "reason"].rows() == [("3", "no_file")]


def test_ids_that_could_be_of_either_split_stop_the_run():
    with pytest.raises(RennetError, match="fit a file in each of several splits"):
        labelled(RESTARTING, BY_ID + "".join(f"{n},c\n" for n in range(6)))


def test_rows_of_a_sibling_folder_label_nothing():
    table = "path,label\ntrain/0.jpg,a\ntrain/1.jpg,b\ntest/0.jpg,b\ntest/2.jpg,a\n"
    with pytest.raises(RennetError, match="describes more folders than the archive"):
        labelled("0.jpg 1.jpg 2.jpg", table)


def test_a_row_names_a_tar_as_the_folder_that_it_unpacks_to():
    table = "path,label\ntrain/0.jpg,a\ntest/0.jpg,b\n"
    assert said(labelled("train.tar/0.jpg test.tar/0.jpg", table)) == ["a", "b"]


IN_FOLDERS = "brie/1.jpg brie/2.jpg feta/3.jpg feta/4.jpg gouda/5.jpg"


@pytest.mark.parametrize(
    "inside",
    [
        {"feta/metadata.csv": "file_name,label\n3.jpg,front\n4.jpg,side\n"},
        {"metadata.csv": "file_name,label\nbrie/1.jpg,brie\nbrie/2.jpg,brie\nfeta/3.jpg,feta\n"},
        {"metadata.csv": "file_name,label\nold/8.jpg,a\nold/9.jpg,b\n"},
        {"metadata.csv": "file_name,split\n1.jpg,0\n2.jpg,1\n3.jpg,2\n4.jpg,3\n5.jpg,4\n"},
    ],
)
def test_stray_metadata_leaves_the_class_folders_their_images(inside):
    assert said(labelled(IN_FOLDERS, inside=inside)) == ["brie", "brie", "feta", "feta", "gouda"]


def test_rows_that_disagree_on_the_split_drop_an_image_that_its_folder_labels():
    result = labelled("a/1.jpg b/2.jpg", "path,split\na/1.jpg,train\na/1.jpg,test\nb/2.jpg,test\n")
    assert result.files["reason"].to_list() == ["rows_disagree", None]


def test_a_column_for_each_class_is_a_label():
    result = labelled("1.jpg 2.jpg", "id,rust,scab,age\n1,0.0,1.0,5\n2,1.0,0.0,1\n")
    assert said(result) == ["scab", "rust"] and result.other_columns.columns == ["path", "age"]


@pytest.mark.parametrize(
    ("numbers", "first"),
    [
        ((-1, 0, 1), "blank_label"),
        ((-1, "a", "b"), "blank_label"),
        ((-1, -2, 0), "-1"),
        ((-1, 1, 1), "-1"),
    ],
)
def test_minus_one_among_a_records_numbers_is_no_class(numbers, first):
    inside = {f"00.tar/{n}.cls": str(number) for n, number in enumerate(numbers)}
    assert said(labelled("00.tar/0.jpg 00.tar/1.jpg 00.tar/2.jpg", inside=inside))[0] == first


def test_a_table_of_groups_goes_with_the_labels_in_records():
    inside = {"00.tar/a.cls": "0", "00.tar/b.cls": "1"}
    options = {"group_column": "patient", "class_names": ["cat", "dog"]}
    result = labelled(
        "00.tar/a.jpg 00.tar/b.jpg", "id,patient\na,p\nb,q\n", inside=inside, **options
    )
    assert result.files["label", "user_group"].rows()[:2] == [("cat", "p"), ("dog", "q")]


def test_one_tar_per_class_may_have_a_digit_in_a_name():
    result = labelled("iron.tar/1.jpg zinc.tar/2.jpg vitamin_b12.tar/3.jpg")
    assert said(result) == ["iron", "zinc", "vitamin_b12"]
