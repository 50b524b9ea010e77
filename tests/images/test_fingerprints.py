import io
import os
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import imagehash
import pytest
from PIL import Image

from helpers import encode, picture, tinted_files, write_files
from rennet import RennetError
from rennet.archive import opening
from rennet.archive.in_place import listed_files
from rennet.archive.inventory import take_inventory
from rennet.archive.listing import list_archive
from rennet.archive.opening import open_archive
from rennet.archive.packing import pack
from rennet.archive.snapshot import Snapshot
from rennet.base import helper_processes, pixel_budget
from rennet.base.spans import read_span
from rennet.images import fingerprints

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def inventory(tmp_path_factory):
    def take(files, reduced=True):
        folder = tmp_path_factory.mktemp("inventory")
        with open_archive(write_files(folder / "in", files)) as archive:
            pack(archive, list_archive(archive), folder / "raw", 2**20)
        snapshot = Snapshot(folder / "raw")
        stored = snapshot.by_content(snapshot.index["md5"])
        table = take_inventory(
            snapshot.index, fingerprints.fingerprint_files(stored, reduced)
        ).files
        return {row["path"]: row for row in table.iter_rows(named=True)}

    return take


@pytest.fixture
def decoded(monkeypatch):
    calls, in_helper = [], fingerprints.in_helper

    def spy(work, inputs, *arguments, **options):
        inputs = list(inputs)
        calls.extend(map(read_span, inputs) if work is fingerprints.measure_spans else inputs)
        return in_helper(work, inputs, *arguments, **options)

    monkeypatch.setattr(fingerprints, "in_helper", spy)
    return calls


def test_broken_files_get_reasons_and_every_other_file_keeps_its_own_hashes(inventory):
    good = tinted_files(20) | {
        "red/really-png.jpg": encode(picture(1, (700, 500)), "PNG"),
        "red/large.JFIF": encode(picture(2, (700, 500))),
        "red/no-extension": encode(picture(3), "WEBP"),
    }
    bad = {
        "red/05b.jpg": ("damaged_image", good["red/05.jpg"][:900]),
        "green/05b.jpg": ("empty_file", b""),
        "blue/05b.jpg": ("not_an_image", b"<html>Not found</html>"),
        "notes/list.txt": ("not_an_image", b"a list"),
        "red/.DS_Store": ("system_file", b"\0\0"),
        "red/.ipynb_checkpoints/00.jpg": ("system_file", good["red/00.jpg"]),
        "cover.jpg": ("no_label", good["red/01.jpg"]),
    }
    files = inventory(good | {path: data for path, (_, data) in bad.items()}, reduced=False)
    assert {p: row["reason"] for p, row in files.items() if row["reason"]} == {
        p: r for p, (r, _) in bad.items()
    }
    assert {row["label"] for row in files.values()} == {"red", "green", "blue", None}
    for path, data in good.items():
        image = Image.open(io.BytesIO(data))
        assert f"{files[path]['dhash']:016x}" == str(imagehash.dhash(image))
        assert (files[path]["width"], files[path]["height"]) == image.size


def test_only_new_content_is_decoded(inventory, decoded):
    files = tinted_files(3)
    first = inventory(files)
    decoded.clear()
    new = encode(picture(99))
    second = inventory(
        files | {"red/new.jpg": new, "blue/new.jpg": new, "red/twin.jpg": files["red/00.jpg"]}
    )
    assert decoded == [new]
    assert all(second[path] == row for path, row in first.items())


def test_values_from_another_pillow_are_not_mixed_in(inventory, decoded, monkeypatch):
    inventory(tinted_files(1))
    monkeypatch.setitem(fingerprints.READER, "pillow", "0.1")
    inventory(tinted_files(1))
    assert len(decoded) == 6


@pytest.mark.parametrize("change", ["none", "touched", "rewritten", "deleted"])
def test_a_file_that_a_helper_reads_itself_is_still_checked(tmp_path, monkeypatch, change):
    monkeypatch.setattr(opening, "COARSEST_CLOCK", -1)  # So a new file counts as settled.
    data = encode(picture(0, (64, 48)), comment="old")
    path = write_files(tmp_path / "in", {"a b/c d.jpg": data}) / "a b/c d.jpg"
    with open_archive(tmp_path / "in") as archive:
        [file] = listed_files(archive, list_archive(archive)).values()
        assert read_span(file.span()) == data
        time.sleep(0.02)  # A tick of the file system's clock.
        if change == "touched":
            path.touch()
        if change == "rewritten":
            before = path.stat()
            path.write_bytes(data.replace(b"old", b"new"))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        if change == "deleted":
            path.unlink()
        if change in ("none", "touched"):
            assert fingerprints.fingerprint_files([file], True)["width"].to_list() == [64]
        else:
            with pytest.raises(RennetError, match="changed during the run"):
                fingerprints.fingerprint_files([file], True)


def test_the_stamp_of_a_file_that_was_just_written_is_not_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "COARSEST_CLOCK", 600)
    with open_archive(write_files(tmp_path / "in", {"a/b.jpg": b"new"})) as archive:
        [file] = listed_files(archive, list_archive(archive)).values()
    assert file.span() is None


FAULTY_DECODER = """
import ctypes, os
print("A greeting", end="", flush=True)
from PIL.JpegImagePlugin import JpegImageFile

def load(image, load=JpegImageFile.load):
    said = image.info.get("comment")
    if said == b"crash":
        ctypes.string_at(0)
    if said == b"hang":
        ctypes.PyDLL(None).pause()  # It keeps Python's lock.
    os.write(1, b"A warning")
    return load(image)

JpegImageFile.load = load
"""


def test_a_decoder_that_crashes_or_hangs_costs_only_its_file(inventory, tmp_path, monkeypatch):
    files = tinted_files(4)
    for fault in ("crash", "hang", "none"):  # A plain JPEG would not pass through that `load`.
        files[f"green/01 {fault}.jpg"] = encode(picture(9), comment=fault, progressive=True)
    write_files(tmp_path, {"sitecustomize.py": FAULTY_DECODER.encode()})
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        patch.setattr(helper_processes, "IDLE", [])
        patch.setattr(helper_processes, "PATIENCE", 2)
        faulty = inventory(files)
    assert {path: row["detail"] for path, row in faulty.items() if row["reason"]} == {
        "green/01 crash.jpg": "its decoder crashed (-11)",
        "green/01 hang.jpg": "its decoder took over 2 seconds",
    }
    mended = inventory(files)
    assert not any(row["reason"] for row in mended.values())
    assert all(row == mended[path] for path, row in faulty.items() if not row["reason"])


def test_a_helper_that_is_killed_between_files_costs_none(inventory, empty_cache):
    first = inventory(tinted_files(2))
    shutil.rmtree(empty_cache)
    for helper in helper_processes.IDLE:
        helper.process.kill()
    assert inventory(tinted_files(2)) == first


def test_helpers_share_one_pixel_budget_and_waiting_for_it_is_no_hang(inventory, monkeypatch):
    monkeypatch.setattr(helper_processes, "IDLE", [])
    monkeypatch.setattr(helper_processes, "PATIENCE", 1)
    large = tinted_files(1) | {"a/large.png": encode(Image.new("L", (1500, 1500)), "PNG")}
    with ThreadPoolExecutor(1) as pool:
        with pixel_budget.holding(pixel_budget.AT_ONCE):
            pending = pool.submit(inventory, large)
            assert not wait([pending], timeout=3.5).done
        assert pending.result()["a/large.png"]["width"] == 1500


def test_a_run_that_is_suspended_for_long_drops_no_file(inventory, empty_cache, monkeypatch):
    monkeypatch.setattr(helper_processes, "IDLE", [])
    monkeypatch.setattr(helper_processes, "PATIENCE", 1)
    monkeypatch.setattr(helper_processes, "BYTES_PER_CALL", 1)
    first = inventory(tinted_files(1))
    shutil.rmtree(empty_cache)
    assert helper_processes.IDLE
    for helper in helper_processes.IDLE:
        helper.process.send_signal(signal.SIGSTOP)
        threading.Timer(1.5, helper.process.kill).start()  # As it ends itself on waking.
    assert inventory(tinted_files(1)) == first


def test_a_helper_that_cannot_start_is_an_error_and_drops_no_file(inventory, monkeypatch):
    monkeypatch.setattr(helper_processes, "IDLE", [])
    monkeypatch.setattr(helper_processes, "START", "import no_such_module")
    with pytest.raises(RennetError, match="ended with status 1 when started"):
        inventory(tinted_files(1))
