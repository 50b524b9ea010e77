import hashlib
import os
import re
import shutil
import sys
import tarfile
import zipfile
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import REPOSITORY, read_files, run, write_files
from rennet import RennetError
from rennet.archive.listing import list_archive
from rennet.archive.opening import open_archive
from rennet.archive.packing import pack, tar_header
from rennet.archive.restoring import unpack
from rennet.archive.snapshot import Snapshot
from rennet.project.atomic_folders import whole_or_absent
from rennet.project.formats import write_parquet
from rennet.project.paths import SNAPSHOT, Project
from rennet.stages import ingest, survey

RNG = np.random.default_rng(0)
FILES = {f"folder {i}/{j}.jpg": RNG.bytes(1000 + j) for i in range(30) for j in range(4)} | {
    "empty": b"",
    "twin/[1].jpg": b"same",
    "twin/(2).JPG": b"same",
    "chèvre/" + "long" * 50: b"x" * 512,
    "__MACOSX/._a": b"junk",
}


def listing_of(location):
    with open_archive(location) as archive:
        return list_archive(archive)


def snapshot_of(location, folder, shard_bytes=2**20):
    with open_archive(location) as archive:
        pack(archive, list_archive(archive), folder, shard_bytes)
    return folder


def zip_of(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, data in files.items():
            zipped.writestr(name, data)
    return path


@pytest.mark.parametrize("shard_bytes", [1, 3000, 2**20])
def test_every_file_comes_back_byte_for_byte(tmp_path, shard_bytes):
    raw = snapshot_of(write_files(tmp_path / "in", FILES), tmp_path / "raw", shard_bytes)
    assert unpack(Snapshot(raw), tmp_path / "out") == len(FILES)
    assert read_files(tmp_path / "out") == FILES


def test_shards_are_plain_tar_files(tmp_path):
    found = {}
    for shard in snapshot_of(write_files(tmp_path / "in", FILES), tmp_path / "raw").glob("*.tar"):
        with tarfile.open(shard) as tar:
            found |= {member.name: tar.extractfile(member).read() for member in tar}
    assert found == FILES


def test_a_zip_in_any_order_gives_the_same_snapshot_as_the_folder(tmp_path):
    windows = {path.replace("/", "\\"): data for path, data in reversed(FILES.items())}
    zipped = zip_of(tmp_path / "in.zip", windows | {"twin/": b""})
    from_folder = snapshot_of(write_files(tmp_path / "in", FILES), tmp_path / "a")
    assert read_files(snapshot_of(zipped, tmp_path / "b")) == read_files(from_folder)


@pytest.mark.parametrize("shard_bytes", [20_000, 2**20])
def test_changing_one_folder_changes_one_shard(tmp_path, shard_bytes):
    archive = write_files(tmp_path / "in", FILES)
    before = read_files(snapshot_of(archive, tmp_path / "a", shard_bytes))
    write_files(archive, {"folder 7/new.jpg": b"new", "folder 7/0.jpg": b"edited"})
    after = read_files(snapshot_of(archive, tmp_path / "b", shard_bytes))
    assert len(before) > 8
    assert len([name for name in before if before[name] != after.get(name)]) == 2  # And the index.


def test_only_changed_files_are_read_again(tmp_path):
    folder = write_files(tmp_path / "in", FILES)
    before, opened = listing_of(folder), []
    os.utime(folder / "empty", (1, 1))
    with open_archive(folder) as archive:
        spied = replace(archive, open=lambda path: opened.append(path) or archive.open(path))
        assert list_archive(spied).equals(before)
    assert opened == ["empty"]


def test_a_replacement_with_the_same_size_and_mtime_is_seen(tmp_path):
    folder = write_files(tmp_path / "in", {"a": b"one"})
    old = (folder / "a").stat()
    listing_of(folder)
    while (folder / "a").stat().st_ctime_ns == old.st_ctime_ns:
        (folder / "a").write_bytes(b"two")
        os.utime(folder / "a", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert listing_of(folder)["md5"][0] == hashlib.md5(b"two").hexdigest()


def test_links_are_followed_and_what_cannot_be_read_is_listed(tmp_path):
    folder = write_files(tmp_path / "in", {"a/1": b"1"})
    (folder / "b").symlink_to(write_files(tmp_path / "elsewhere", {"2": b"2"}))
    (folder / "a/loop").symlink_to(folder)
    (folder / "dead").symlink_to(tmp_path / "nowhere")
    os.mkfifo(folder / "pipe")
    listing = listing_of(folder)
    assert listing.drop_nulls("md5")["path"].to_list() == ["a/1", "b/2"]
    assert listing.drop_nulls("problem")["path"].to_list() == ["a/loop", "dead", "pipe"]


def test_a_name_that_is_not_utf8_comes_back_exactly(tmp_path):
    files = {os.fsdecode(b"ch\xe8vre/1.jpg"): b"1"}
    try:
        folder = write_files(tmp_path / "in", files)
    except OSError:
        pytest.skip("this file system allows only UTF-8 names")
    unpack(Snapshot(snapshot_of(folder, tmp_path / "raw")), tmp_path / "out")
    assert read_files(tmp_path / "out") == files


def test_a_zip_entry_is_never_written_outside_the_target(tmp_path):
    zipped = zip_of(tmp_path / "in.zip", {"../outside": b"1", "/rooted": b"2"})
    snapshot = Snapshot(snapshot_of(zipped, tmp_path / "raw"))
    unpack(snapshot, tmp_path / "deep/out")
    assert read_files(tmp_path / "deep") == {"out/rooted": b"2"}
    assert snapshot.index.row(0, named=True)["problem"] == "its path leads out of the zip"


def test_nor_is_an_entry_of_an_edited_index(tmp_path):
    raw = snapshot_of(write_files(tmp_path / "in", {"a": b"1"}), tmp_path / "raw")
    write_parquet(raw / "index.parquet", Snapshot(raw).index.with_columns(path=pl.lit("../../a")))
    with pytest.raises(RennetError, match="lies outside"):
        unpack(Snapshot(raw), tmp_path / "out")


@pytest.mark.parametrize("accident", [lambda path: path.write_bytes(b"2"), os.remove])
def test_a_file_that_changes_after_the_listing_stops_the_snapshot(tmp_path, accident):
    with open_archive(write_files(tmp_path / "in", {"a": b"1"})) as archive:
        listing = list_archive(archive)
        accident(tmp_path / "in/a")
        with pytest.raises(RennetError, match=r"'a' has .* since the archive was listed"):
            pack(archive, listing, tmp_path / "raw", 2**20)


def test_a_damaged_shard_is_named_and_nothing_is_restored(tmp_path):
    raw = snapshot_of(write_files(tmp_path / "in", {"a": b"original"}), tmp_path / "raw")
    [shard] = raw.glob("*.tar")
    shard.write_bytes(shard.read_bytes().replace(b"original", b"changed!"))
    with pytest.raises(RennetError, match=f"{shard.name} is damaged"):
        unpack(Snapshot(raw), tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "raw"]


def test_restore_writes_over_nothing(tmp_path):
    raw = snapshot_of(write_files(tmp_path / "in", {"a": b"1"}), tmp_path / "raw")
    with pytest.raises(RennetError, match="not an empty folder"):
        unpack(Snapshot(raw), write_files(tmp_path / "out", {"a": b"mine"}))
    assert read_files(tmp_path / "out") == {"a": b"mine"}


KILLED_RESTORE = """
import os, pathlib, sys
from rennet.archive.restoring import unpack
from rennet.archive.snapshot import Snapshot
step, left = getattr(pathlib.Path, sys.argv[1]), 5
def step_or_die(*arguments, **options):
    global left
    if (left := left - 1) < 0:
        os._exit(9)
    return step(*arguments, **options)
setattr(pathlib.Path, sys.argv[1], step_or_die)
unpack(Snapshot(pathlib.Path("raw")), pathlib.Path("place/out"))
"""


def killed_restore(tmp_path, step, existing):
    """The snapshot, and the folder into which its restore was killed at the sixth such `step`."""
    raw = snapshot_of(write_files(tmp_path / "in", FILES), tmp_path / "raw")
    (tmp_path / ("place/out" if existing else "place")).mkdir(parents=True)
    run(tmp_path, sys.executable, "-c", KILLED_RESTORE, step, status=9)
    assert read_files(tmp_path / "place")
    return Snapshot(raw), tmp_path / "place/out"


@pytest.mark.parametrize(
    ("step", "existing"), [("touch", True), ("replace", True), ("touch", False)]
)
def test_a_killed_restore_runs_again_and_leaves_no_draft(tmp_path, step, existing):
    snapshot, out = killed_restore(tmp_path, step, existing)
    assert unpack(snapshot, out) == len(FILES)
    assert read_files(out) == FILES and not list(out.parent.rglob(".rennet*"))
    with pytest.raises(RennetError, match="not an empty folder"):
        unpack(snapshot, out)


def test_what_the_user_changed_after_a_killed_restore_is_not_deleted(tmp_path):
    snapshot, out = killed_restore(tmp_path, "replace", existing=True)
    edited = next(out.glob("folder*/0.jpg"))
    edited.write_bytes(b"my edit")
    before = read_files(out)
    with pytest.raises(RennetError, match=f"it holds '{edited.parent.name}'[.]"):
        unpack(snapshot, out)
    assert read_files(out) == before


def test_a_rerun_that_fails_loses_nothing_and_can_run_once_more(tmp_path):
    snapshot, out = killed_restore(tmp_path, "replace", existing=True)
    before, shards = read_files(out), read_files(tmp_path / "raw")
    write_files(tmp_path / "raw", {name: b"" for name in shards if name.endswith(".tar")})
    with pytest.raises(RennetError, match="is damaged"):
        unpack(snapshot, out)
    assert read_files(out) == before
    write_files(tmp_path / "raw", shards)
    unpack(snapshot, out)
    assert read_files(out) == FILES


def test_ctrl_c_while_folders_are_moved_into_place_leaves_none(tmp_path, monkeypatch):
    replace, calls = type(tmp_path).replace, []

    def interrupted(source, target):
        calls.append(replace(source, target))
        if len(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(type(tmp_path), "replace", interrupted)
    with pytest.raises(KeyboardInterrupt), whole_or_absent(tmp_path) as draft:
        write_files(draft, FILES)
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_another_process_filled_first_is_left_alone(tmp_path):
    target = write_files(tmp_path / "out", {"a": b"theirs"})
    with pytest.raises(OSError), whole_or_absent(target) as draft:
        write_files(draft, {"a": b"ours"})
        assert read_files(target) == {"a": b"theirs"}
    assert read_files(tmp_path) == {"out/a": b"theirs"}


def test_a_newer_format_is_refused(tmp_path):
    pl.DataFrame({"a": [1]}).write_parquet(
        tmp_path / "index.parquet", metadata={"rennet_format": "2"}
    )
    with pytest.raises(RennetError, match="format 2"):
        Snapshot(tmp_path)


NAMES = st.text("aB é[(\n%\udce8チ.", min_size=1, max_size=4).filter(lambda name: name.strip("."))


@settings(max_examples=40)
@given(
    files=st.dictionaries(
        st.lists(NAMES, min_size=1, max_size=3).map(lambda parts: "/".join(parts) + ".jpg"),
        st.binary(max_size=3) | st.sampled_from([511, 512, 513]).map(bytes),
        min_size=1,
    ),
    shard_bytes=st.sampled_from([1, 600, 2**20]),
)
@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
def test_any_files_come_back_and_give_the_same_snapshot_again(tmp_path_factory, files, shard_bytes):
    home = tmp_path_factory.mktemp("trip")
    raw = snapshot_of(write_files(home / "in", files), home / "raw", shard_bytes)
    assert unpack(Snapshot(raw), home / "out") == len(files)
    assert read_files(home / "out") == files
    assert read_files(snapshot_of(home / "out", home / "again", shard_bytes)) == read_files(raw)


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize("now", [{"b/2": b"edit"}, {"b/2": b"grown longer"}, {}], ids=str)
def test_after_a_change_between_survey_and_ingest_the_next_run_is_whole(tmp_path, as_zip, now):
    project, archive = Project(tmp_path / "project"), tmp_path / "scrape"
    write_files(project.root, {"params.yaml": b"archive: ../scrape"})
    run(project.root, "git", "init", "--quiet")

    def scrape(files):
        shutil.rmtree(archive, ignore_errors=True)
        (zip_of if as_zip else write_files)(archive, {"a/1": b"kept"} | files)

    scrape({"b/2": b"once"})
    survey.run(project)
    scrape(now)
    with pytest.raises(RennetError, match=f"'b/2' has {'changed' if now else 'gone'} since"):
        ingest.run(project)
    with pytest.raises(RennetError, match=r"index\.parquet does not exist"):
        Snapshot(project / SNAPSHOT)

    shutil.rmtree(project / SNAPSHOT)  # As DVC does before a stage.
    survey.run(project)
    ingest.run(project)
    undisturbed = snapshot_of(
        write_files(tmp_path / "in", {"a/1": b"kept"} | now), tmp_path / "raw"
    )
    assert read_files(project / SNAPSHOT) == read_files(undisturbed)


@pytest.mark.parametrize(
    ("accident", "cause"),
    [(os.remove, "does not exist"), (partial(os.truncate, length=515), "is damaged")],
)
def test_a_lost_or_cut_off_shard_leaves_an_empty_target_empty(tmp_path, accident, cause):
    archive = write_files(tmp_path / "in", FILES)
    shard = max(snapshot_of(archive, tmp_path / "raw").glob("*.tar"))
    accident(shard)
    (out := tmp_path / "out").mkdir()
    with pytest.raises(RennetError, match=f"{shard.name} {cause}"):
        unpack(Snapshot(tmp_path / "raw"), out)
    assert list(out.iterdir()) == []
    unpack(Snapshot(snapshot_of(archive, tmp_path / "raw")), out)
    assert read_files(out) == FILES


def test_the_advice_for_a_damaged_shard_also_mends_dvcs_copy(tmp_path):
    made = snapshot_of(write_files(tmp_path / "in", {"a": b"original"}), tmp_path / "made")
    stages = b"stages: {ingest: {cmd: cp -r made raw, deps: [made], outs: [raw]}}"
    config = (REPOSITORY / ".dvc/config").read_bytes() + b"no_scm = true\nremote = near\n"
    config += b"""['remote "near"']\nurl = ../remote\n"""
    write_files(tmp_path, {"dvc.yaml": stages, ".dvc/config": config})

    run(tmp_path, "sh", "-c", "dvc repro && dvc push && rm -r raw && dvc checkout")
    [shard] = (tmp_path / "raw").glob("*.tar")
    mode = shard.stat().st_mode
    shard.chmod(0o644)
    shard.write_bytes(shard.read_bytes().replace(b"original", b"changed!"))
    shard.chmod(mode)
    with pytest.raises(RennetError) as error:
        unpack(Snapshot(tmp_path / "raw"), tmp_path / "out")

    shard.unlink()
    unprotect, pull, _ = re.findall("`(.+?)`", error.value.fix)
    run(tmp_path, "sh", "-c", f"{unprotect} && {pull}")
    assert read_files(tmp_path / "raw") == read_files(made)


@pytest.mark.parametrize("path", ["a", "a b/~.jpg", "z" * 100, "z" * 101, "brie/é.jpg"])
@pytest.mark.parametrize("size", [0, 12345, 8**11 - 1, 8**11])
def test_a_members_header_is_the_one_that_tarfile_writes(path, size):
    member = tarfile.TarInfo(path)
    member.size = size
    assert tar_header(path, size) == member.tobuf(tarfile.PAX_FORMAT, "utf-8")
