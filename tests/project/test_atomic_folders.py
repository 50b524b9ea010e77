import sys
from pathlib import Path

import pytest

from helpers import read_files, run, write_files
from rennet.project.atomic_folders import left_inside, whole_or_absent

OLD = {"a/1": b"old", "b": b"old", "list": b"a b"}
NEW = {"a/2": b"new", "c": b"new", "list": b"a c"}
KILLED_REPLACEMENT = f"""
import os, pathlib, sys
from rennet.project.atomic_folders import whole_or_absent
replace, left = pathlib.Path.replace, int(sys.argv[1])
def replace_or_die(source, target):
    global left
    if (left := left - 1) < 0:
        os._exit(9)
    return replace(source, target)
pathlib.Path.replace = replace_or_die
with whole_or_absent(pathlib.Path("out"), manifest="list") as draft:
    (draft / "a").mkdir()
    for name, data in {NEW!r}.items():
        (draft / name).write_bytes(data)
"""


@pytest.mark.parametrize("moves", range(1, 7))
def test_ctrl_c_at_any_move_brings_the_old_contents_back(tmp_path, monkeypatch, moves):
    replace, calls = Path.replace, []

    def interrupted(source, target):
        calls.append(replace(source, target))
        if len(calls) == moves:
            raise KeyboardInterrupt

    write_files(tmp_path, OLD)
    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt), whole_or_absent(tmp_path, manifest="list") as draft:
        write_files(draft, NEW)
    assert read_files(tmp_path) == OLD


@pytest.mark.parametrize("moves", range(6))
def test_after_a_kill_the_manifest_lists_what_is_there_and_a_rerun_cleans_up(tmp_path, moves):
    out = write_files(tmp_path / "out", OLD)
    run(tmp_path, sys.executable, "-c", KILLED_REPLACEMENT, moves, status=9)
    [scratch] = left_inside(out)
    left = {name: data for name, data in read_files(out).items() if scratch.name not in name}
    assert not left or left.items() <= {b"a b": OLD, b"a c": NEW}[left["list"]].items()

    with whole_or_absent(out, manifest="list") as draft:
        write_files(draft, NEW)
    assert read_files(out) == NEW and not left_inside(out)
