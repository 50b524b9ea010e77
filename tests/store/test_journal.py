import pytest

import rennet
from helpers import commit, run, write_files
from rennet.store import journal
from rennet.store.project import FILTER_LABELS, MERGES, Project

ROW = {"path": "=a/1.jpg", "keep": "no", "md5": "f00"}


@pytest.fixture
def project(tmp_path):
    rennet.init(tmp_path, write_files(tmp_path / "images", {"a/1.jpg": b"1"}))
    return Project(tmp_path)


def record(project, name, *rows):
    return journal.record(project, name, rows, lambda data: None)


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
    journal.undo(project, edit)
    assert (project / MERGES).read_bytes() == before


def test_undo_never_overwrites_a_later_edit(project):
    edit = record(project, FILTER_LABELS, ROW)
    (project / FILTER_LABELS).write_bytes(edited := edit.after + b"a/2.jpg,yes\n")
    with pytest.raises(rennet.RennetError, match="has changed"):
        journal.undo(project, edit)
    assert (project / FILTER_LABELS).read_bytes() == edited


@pytest.mark.parametrize("committed", [False, True])
def test_exp_apply_loses_no_decision_and_a_row_deleted_by_hand_stays_deleted(project, committed):
    def applied():
        run(project.root, "dvc", "exp", "apply", "old")
        journal.restore_decisions(project)
        return (project / FILTER_LABELS).read_text()

    (project / "dvc.yaml").write_text("stages: {}\n")
    run(project.root, "dvc", "exp", "save", "-n", "old")
    record(project, FILTER_LABELS, ROW)
    if committed:
        commit(project.root)
    assert applied() == applied() == "path,keep,md5\n'=a/1.jpg,no,f00\n"
    (project / FILTER_LABELS).write_text("path,keep\n")
    journal.restore_decisions(project)
    assert (project / FILTER_LABELS).read_text() == applied() == "path,keep\n"
