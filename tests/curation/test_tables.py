import tracemalloc

import polars as pl
import pytest

import rennet
from helpers import write_files
from rennet import RennetError
from rennet.config import Canonicalize
from rennet.copies.copy_fixes import parse_copy_fixes
from rennet.curation.decisions import restore_decisions
from rennet.curation.files import read_optional
from rennet.curation.tables import column_of, read_list, read_table
from rennet.filtering.filter_labels import parse_filter_labels
from rennet.merges.tables import parse_catalog, parse_merges
from rennet.project.csv_outputs import write_table
from rennet.project.paths import MERGES, Project
from rennet.split.label_fixes import parse_label_fixes
from rennet.split.pins import parse_pins

CLEAN = "raw,canonical\n007,NA\nchèvre,1e3\n"


def pairs(data):
    rows = read_table(data, "map.csv", [["raw"], ["canonical"]])
    return [(row["raw"], row["canonical"]) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n\n,,,\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        f"```csv\n{CLEAN}```\n",
        "My merges; 2 of them\n\n" + CLEAN,
        CLEAN.replace("raw,canonical", "Raw,CANONICAL").rstrip(),
        '"","canonical","raw","note"\n"1","NA","007","a, b"\n"2","1e3","chèvre"',
        "raw,canonical\n007,NA\nraw,canonical\nchèvre,1e3\n",
    ],
    ids=repr,
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert pairs(text.encode()) == [("007", "NA"), ("chèvre", "1e3")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.encode("cp1252"), r"not UTF-8 text \(line 3\)"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"\xef\xbb\xbfraw,canonical\n\xe9,a\n", r"not UTF-8 text \(line 2\)"),
        (CLEAN.replace("è", "e").encode("utf-16-le"), "not UTF-8"),
        (b"from,to\na,b\n", "no header row that names `raw` and `canonical`"),
        (b"raw,canonical\nbrie, aged,brie\n", "line 2 has more values"),
        (b'raw,canonical\na,b\n"c,d\ne,f\n', "line 3: a quotation mark"),
        (b"raw,canonical,raw\na,b,c\n", "two columns named `raw`"),
        (b"raw,canonical\na,\n", "line 2 has no canonical name"),
        (b"raw,canonical,kind\na,b,same\n", "line 2: kind is 'same'"),
    ],
)
def test_an_unclear_table_names_its_cause(data, message):
    with pytest.raises(RennetError, match=message):
        parse_merges(data, "map.csv")


def test_written_text_is_never_a_formula_and_reads_back_whole(tmp_path):
    names = ["=1+1", "-5", "@home", "+a", "'=quoted", "'plain", 'a "b", c']
    write_table(tmp_path / "map.csv", pl.DataFrame({"raw": names, "canonical": names}))
    assert not pl.read_csv(tmp_path / "map.csv")["raw"].str.contains(r"^[=+\-@]").any()
    assert pairs((tmp_path / "map.csv").read_bytes()) == [(name, name) for name in names]


def test_filter_labels_may_be_spelled_many_ways_or_left_for_later():
    data = b"path,keep\na,yes\nb,TRUE\nc,1\nd,No\ne,false\nf,0\ng,\n"
    assert [label.keep for label in parse_filter_labels(data, "labels")] == [True] * 3 + [False] * 3
    with pytest.raises(RennetError, match="line 2: keep is 'maybe'"):
        parse_filter_labels(b"path,keep\na,maybe\n", "labels")


def test_a_catalog_gives_the_names_of_its_typed_rows():
    data = b'cheese,type,rind,synonyms\nBrie,soft,NA,"A,B"\nGold,NA,NA,NA\nFeta,NA,none,NA\n'
    assert parse_catalog(data, "catalog", Canonicalize()) == [["Brie", "A", "B"], ["Feta"]]
    assert parse_catalog(b"name\nGold\n", "catalog", Canonicalize()) == [["Gold"]]


KINDS = [
    (parse_filter_labels, "path,keep\n007/1.jpg,yes\nNA/é.jpg,no\n"),
    (parse_label_fixes, "path,right,new_label\na.jpg,no,007\nb.jpg,no,NA\nc.jpg,yes,\n"),
    (parse_copy_fixes, "path,other_path,same\na.jpg,b.jpg,yes\na.jpg,c.jpg,no\n"),
    (parse_pins, "path,split\na.jpg,train\nb.jpg,test\n"),
]


@pytest.mark.parametrize(("parse", "clean"), KINDS)
def test_each_kind_of_decision_survives_a_spreadsheet(parse, clean):
    def decisions(text):
        return [vars(row) | {"where": ""} for row in parse(text.encode(), "table")]

    header, body = clean.split("\n", 1)
    body = body.replace(",yes", ",TRUE").replace(",no", ",0").replace(",test", ",Test")
    saved = f"\ufeffMine,,\n,,\n{header.title()}\n\n{body}".replace(",", ";").replace("\n", ";\r\n")
    assert len(decisions(clean)) == clean.count("\n") - 1
    assert decisions(saved) == decisions(clean)


@pytest.mark.parametrize(("parse", "clean"), KINDS)
@pytest.mark.parametrize("separator", ";\t")
def test_a_row_with_another_separator_is_never_taken_for_an_undecided_one(parse, clean, separator):
    header, row, *_ = clean.splitlines()
    with pytest.raises(RennetError, match="line 2 has only the one value"):
        parse(f"{header}\n{row.replace(',', separator)}\n".encode(), "table")


def test_a_path_alone_is_undecided_and_an_answer_after_a_space_is_refused():
    assert parse_filter_labels(b"path,keep\nbrie/a | b; c.jpg\nSt. Felicien/1.jpg\n", "t") == []
    with pytest.raises(RennetError, match="Separate its values with ','"):
        parse_filter_labels(b"path,keep\nbrie/1.jpg yes\n", "t")


CONFLICTS = [
    ("{header}\n<<<<<<< HEAD\n{a}\n=======\n{b}\n>>>>>>> theirs\n", 2),
    ("{header}\n{a}\n<<<<<<< HEAD\n||||||| base\n{b}\n=======\n>>>>>>> theirs\n", 3),
    ("<<<<<<< HEAD\n{header}\n{a}\n=======\n{header}\n{b}\n>>>>>>> theirs\n", 1),
    ("\ufeff<<<<<<<\n{header}\n{a}\n", 1),
    ('{header}\n"<<<<<<< Updated upstream",\n{a}\n', 2),
    ("{header}\n{a}\n||||||| 1a2b3c4\n{b}\n", 3),
    ("{header}\n{a}\n=======\n{b}\n", 3),
    ("{header}\n{a}\n{b}\n>>>>>>> Stashed changes", 4),
]


def catalog(data, name):
    return parse_catalog(data, name, Canonicalize())


@pytest.mark.parametrize(
    ("parse", "clean"), [*KINDS, (parse_merges, CLEAN), (catalog, "name\na\nb")]
)
def test_a_conflict_marker_is_named_with_its_line(parse, clean):
    header, a, b, *_ = clean.splitlines()
    for form, line in CONFLICTS:
        for ending in ("\n", "\r\n"):
            text = form.format(header=header, a=a, b=b).replace("\n", ending)
            with pytest.raises(RennetError, match=f"t.csv, line {line} is a conflict marker"):
                parse(text.encode(), "t.csv")


def test_an_underlined_title_and_a_blank_row_of_bars_are_no_conflict():
    assert pairs(b"My maps\n=======\nraw|canonical\n|||||||\n<18|>18\n") == [("<18", ">18")]


@pytest.mark.parametrize(
    "use",
    [
        lambda root: restore_decisions(Project(root)),
        lambda root: read_optional(Project(root), MERGES),
        lambda root: rennet.init(root / "new", "synthetic-sample", merges=root / MERGES),
        lambda root: rennet.canonicalize(root / MERGES),
        lambda root: rennet.canonicalize(["a"], root / MERGES),
        lambda root: rennet.canonicalize(["a"], merges=root / MERGES),
        lambda root: rennet.decompose([[1, 0], [0, 1]], root / MERGES, [0, 0]),
        lambda root: rennet.decompose([[1, 0], [0, 1]], [0, 1], root / MERGES),
    ],
)
def test_a_table_of_200_mb_is_refused_unread(tmp_path, use):
    with (write_files(tmp_path, {MERGES: CLEAN.encode()}) / MERGES).open("ab") as file:
        file.truncate(200_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(RennetError, match=r"merges\.csv has 200,000,000 bytes.* 180,000,000"):
            use(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 100_000_000
    finally:
        tracemalloc.stop()
    assert not (tmp_path / "curation/.history").exists()


def test_a_table_of_too_many_short_lines_is_refused():
    with pytest.raises(RennetError, match="has 3,000,001 lines, and a table may have 2,000,000"):
        pairs(b"raw,canonical\n" + b"a,b\n" * 3_000_000)


def listed(text):
    return column_of(read_list(text.encode(), "list", ["class"]), ["class"])


@pytest.mark.parametrize(
    "form",
    [
        "{}",
        "\ufeffClass\r\n{}\r\n",
        "My classes\n\nclass\n{}",
        'My classes\n""\nclass\n{}\n""',
        "# Exported\n# today\nclass\n{}",
        "sep=,\nclass\n{}",
        "```\n{}\n```\n",
        '{}\n""\n',
    ],
    ids=repr,
)
def test_a_list_reads_the_same_however_it_was_saved(form):
    assert listed(form.format('007\nNA\n1e3\n"9"" pie"')) == ["007", "NA", "1e3", '9" pie']


@pytest.mark.parametrize("ending", ["\n", "\r\r\n"])
def test_a_name_in_a_list_may_be_the_word_for_its_header(ending):
    assert listed(ending.join(["bus", "class", "desk"])) == ["bus", "class", "desk"]
