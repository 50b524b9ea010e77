import pytest

import rennet
from helpers import write_files
from rennet.curation import decisions
from rennet.project.paths import FILTER_LABELS, MERGES, Project

ROW = {"path": "=a/1.jpg", "keep": "no", "md5": "f00"}


@pytest.fixture
def project(tmp_path):
    return Project(write_files(tmp_path, {FILTER_LABELS: b"path,keep\n"}))


def record(project, name, *rows):
    [edit] = decisions.record(project, [decisions.Change(name, rows)])
    return edit


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", b'raw,canonical,kind\nb,"x,y",alias\n'),
        (b"raw,canonical\na,z", b'raw,canonical,kind\na,z\nb,"x,y",alias\n'),
        (
            b"\xef\xbb\xbfMy map\r\n\r\nNote;Raw;Canonical;;\r\n"
            b'"two\nlines";B;old\r\nkept ;  a;z\r\n',
            b"\xef\xbb\xbfMy map\r\n\r\nNote;Raw;Canonical;kind;\r\n"
            b'"two\nlines";b;x,y;alias\r\nkept ;  a;z\r\n',
        ),
    ],
)
def test_a_decision_changes_its_own_row_and_no_other(project, before, after):
    (project / MERGES).write_bytes(before)
    edit = record(project, MERGES, {"raw": "b", "canonical": "x,y", "kind": "alias"})
    assert (project / MERGES).read_bytes() == after
    decisions.undo(project, [edit])
    assert (project / MERGES).read_bytes() == before


def test_a_step_over_two_tables_is_saved_whole_or_not_at_all_and_undone_at_once(project):
    def refuse(data):
        raise rennet.RennetError("No.", "")

    merge, before = [{"raw": "a", "canonical": "b"}], (project / FILTER_LABELS).read_bytes()
    first = decisions.Change(FILTER_LABELS, [ROW])
    with pytest.raises(rennet.RennetError):
        decisions.record(project, [first, decisions.Change(MERGES, merge, check=refuse)])
    assert (project / FILTER_LABELS).read_bytes() == before

    edits = decisions.record(project, [first, decisions.Change(MERGES, merge)])
    later = record(project, MERGES, {"raw": "a", "canonical": "c"})
    with pytest.raises(rennet.RennetError, match="has changed"):
        decisions.undo(project, edits)
    assert (project / FILTER_LABELS).read_bytes() == edits[0].after != before
    decisions.undo(project, [later])
    decisions.undo(project, edits)
    assert [(project / name).read_bytes() for name in (FILTER_LABELS, MERGES)] == [before, b""]


def test_undo_keeps_later_edits_to_other_rows(project):
    edit = record(project, FILTER_LABELS, ROW)
    (project / FILTER_LABELS).write_bytes(edit.after + b"a/2.jpg,yes\n")
    decisions.undo(project, [edit])
    assert (project / FILTER_LABELS).read_bytes() == b"path,keep,md5\na/2.jpg,yes\n"


def test_undo_never_overwrites_a_later_edit_to_its_own_row(project):
    edit = record(project, FILTER_LABELS, ROW)
    later = record(project, FILTER_LABELS, ROW | {"keep": "yes"})
    with pytest.raises(rennet.RennetError, match="has changed"):
        decisions.undo(project, [edit])
    assert (project / FILTER_LABELS).read_bytes() == later.after


def test_a_row_is_about_an_md5_or_else_a_path(project):
    (project / FILTER_LABELS).write_text("path,keep,md5\na,yes,\nb,yes,0b\nold name,yes,0c\n")
    rows = [("a", "0a"), ("b", "another file"), ("c", "0c")]
    record(project, FILTER_LABELS, *({"path": p, "keep": "no", "md5": md5} for p, md5 in rows))
    lines = (project / FILTER_LABELS).read_text().splitlines()
    assert lines[1:] == ["a,no,0a", "b,yes,0b", "c,no,0c", "b,no,another file"]
