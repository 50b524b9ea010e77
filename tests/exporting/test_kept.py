"""`rennet dupes --keep-to`."""

import io
import os
import sys
import tarfile
import zipfile

import pytest

import rennet
from helpers import encode, picture, read_files, run, write_files
from rennet import RennetError

KEPT = {f"{name}/{n}.jpg": encode(picture(n)) for n, name in enumerate("aab")}
OTHERS = {"b/copy.jpg": KEPT["a/0.jpg"], "b/notes.txt": b"text"}


@pytest.fixture
def source(tmp_path):
    return write_files(tmp_path / "source", KEPT | OTHERS)


def keep(source, target, **options):
    return rennet.find_duplicates(source, method="hash", keep_to=target, **options)


def state(folder):
    statuses = {path: path.stat() for path in (folder, *folder.rglob("*"))}
    return {path: (s.st_mtime_ns, s.st_ctime_ns, s.st_nlink) for path, s in statuses.items()}


def test_the_kept_files_are_copies_that_can_be_edited(source, tmp_path):
    before = state(source)
    words = "dupes", "source", "--out", "x.csv", "--method", "hash", "--keep-to", "new/kept"
    run(tmp_path, "rennet", *words)
    assert read_files(tmp_path / "new/kept") == KEPT
    (tmp_path / "new/kept/a/0.jpg").write_bytes(b"edited")
    assert state(source) == before and read_files(source) == KEPT | OTHERS


def test_links_lead_to_the_kept_files_themselves(source, tmp_path, monkeypatch):
    before = state(source)
    monkeypatch.chdir(tmp_path)
    keep("source", "kept", link=True)
    links = {path: (tmp_path / "kept" / path).readlink() for path in read_files(tmp_path / "kept")}
    assert links == {path: source.resolve() / path for path in KEPT} and state(source) == before


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("source", "only ever read"),
        ("source/a/kept", "only ever read"),
        ("alias/kept", "only ever read"),
        ("elsewhere/kept", "only ever read"),
        ("mine", "not empty"),
        (".", "not empty"),
        ("mine/x", "is a file"),
        ("mine/x/kept", "is a file"),
    ],
)
def test_a_target_in_the_source_or_with_files_is_refused(source, tmp_path, target, message):
    (tmp_path / "alias").symlink_to(source)
    (source / "c").symlink_to(write_files(tmp_path / "elsewhere", {"9.jpg": encode(picture(9))}))
    write_files(tmp_path / "mine", {"x": b"1"})
    before = state(tmp_path)
    with pytest.raises(RennetError, match=message):
        keep(source, tmp_path / target)
    assert state(tmp_path) == before


def write_zip(path, files):
    with zipfile.ZipFile(path, "w") as zipped:
        for name, data in files.items():
            zipped.writestr(name, data)


def write_tar(path, files):
    with tarfile.open(path, "w") as tar:
        for name, data in files.items():
            (header := tarfile.TarInfo(name)).size = len(data)
            tar.addfile(header, io.BytesIO(data))


@pytest.mark.parametrize(("name", "write"), [("x.zip", write_zip), ("x.tar", write_tar)])
def test_packed_names_stay_inside(tmp_path, name, write):
    names = "../out.jpg", f"{tmp_path}/absolute.jpg", "a", "a/b.jpg", "x" * 300 + ".jpg"
    write(tmp_path / name, {path: encode(picture(seed)) for seed, path in enumerate(names)})
    keep(tmp_path / name, tmp_path / "kept", link=True)
    assert {path.name for path in tmp_path.iterdir()} == {name, "kept"}
    assert set(read_files(tmp_path / "kept").values()) == {encode(picture(n)) for n in range(1, 5)}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_is_kept(tmp_path):
    files = {os.fsdecode(b"caf\xe9/1.jpg"): KEPT["a/0.jpg"]}
    keep(write_files(tmp_path / "source", files), tmp_path / "kept", link=True)
    assert read_files(tmp_path / "kept") == files


KILLED_AT_THE_SECOND_FILE = """
import os, rennet
from rennet.exporting import kept
create = kept.create_file
kept.create_file = lambda root, path: os._exit(9) if any(root.iterdir()) else create(root, path)
rennet.find_duplicates("source", method="hash", keep_to="kept")
"""


@pytest.mark.parametrize("exists", [False, True])
def test_a_killed_run_leaves_no_half_and_runs_again(source, tmp_path, exists):
    if exists:
        (tmp_path / "kept").mkdir()
    run(tmp_path, sys.executable, "-c", KILLED_AT_THE_SECOND_FILE, status=9)
    assert not (tmp_path / "kept/a").exists()
    keep(source, tmp_path / "kept")
    assert read_files(tmp_path / "kept") == KEPT
    assert {path.name for path in tmp_path.iterdir()} == {"source", "kept"}
