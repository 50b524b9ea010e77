"""`rennet cache`."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

import rennet
from helpers import read_files, run, write_files
from rennet.project.cache import cache_path, cached


def use(kind, recipe=0):
    """Whether the value had to be computed."""
    computed = []
    cached(kind, {"n": recipe}, {"a": 1}, lambda _: computed.append(1) or [b"1"], "Testing")
    return bool(computed)


def checkpoint(number):
    files = {"state.safetensors": bytes(50_000), "draft-12": bytes(1000)}
    return write_files(cache_path("checkpoint", {"n": number}), files)


def age(folder, days):
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - days * 86_400,) * 2)


def test_the_command_shows_each_kind_and_deletes_nothing_unasked(empty_cache):
    use("features"), use("features", 1), checkpoint(0)
    before = read_files(empty_cache)
    features = sum(len(data) for name, data in before.items() if name.startswith("features"))
    usage = rennet.cache_usage()
    assert usage.drop("last_used").rows() == [("checkpoint", 1, 51_000), ("features", 2, features)]
    assert abs(usage["last_used"][0].timestamp() - time.time()) < 60
    output = run(empty_cache, "rennet", "cache")
    assert str(empty_cache) in output and "51.0 kB" in output and "features" in output
    assert read_files(empty_cache) == before


def test_pruning_by_age_keeps_what_was_read_or_written_lately(empty_cache):
    use("features", 0), use("features", 1)
    abandoned = checkpoint(0)
    age(empty_cache, 40)
    assert not use("features", 0)
    running, size = checkpoint(1), rennet.cache_usage()["bytes"].sum()
    assert rennet.prune_cache(older_than=41) == 0
    assert rennet.prune_cache(older_than=30) == size - rennet.cache_usage()["bytes"].sum() > 51_000
    assert running.exists() and not abandoned.exists()
    assert not use("features", 0) and use("features", 1)


def test_all_deletes_rennets_files_and_no_others(empty_cache, tmp_path):
    digest = "0123456789abcdef0123"
    theirs = {"notes.txt": b"1", f"a-{digest}.sqlite": b"text", f"photos-{digest}/draft-1": b"2"}
    write_files(empty_cache, theirs | {f"checkpoint-{digest}/notes.txt": b"3"})
    with closing(sqlite3.connect(empty_cache / f"features-{digest}.sqlite")) as db:
        db.execute("CREATE TABLE entries (mine TEXT)")
    elsewhere = write_files(tmp_path, {"state.safetensors": b"4"})
    (empty_cache / f"checkpoint-{digest[::-1]}").symlink_to(elsewhere)
    before = read_files(empty_cache)

    use("features"), checkpoint(0)
    write_files(empty_cache, {f"checkpoint-{digest}/state.safetensors": b"Rennet's"})
    output = run(empty_cache, "rennet", "cache", "--all")
    assert "holds 0 bytes" in output and read_files(empty_cache) == before
    assert read_files(elsewhere) == {"state.safetensors": b"4"}


def test_a_cache_that_does_not_exist_is_empty_and_a_wrong_age_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("RENNET_CACHE", str(tmp_path / "none"))
    assert rennet.cache_usage().is_empty() and rennet.prune_cache(older_than=0) == 0
    for days in (-1, float("nan")):
        with pytest.raises(rennet.RennetError, match="0 or more"):
            rennet.prune_cache(older_than=days)


JOB = """
from rennet.project import cache
cache.SECONDS_BETWEEN_WRITES = 0
items = {str(n): n for n in range(20)}
for _ in range(15):
    values = cache.cached("test", {}, items, lambda ns: (bytes([n]) * 999 for n in ns), "Testing")
    assert values == [bytes([n]) * 999 for n in range(20)]
"""


def test_jobs_that_run_while_the_cache_is_pruned_finish_in_silence(empty_cache):
    command, freed = [sys.executable, "-c", JOB], 0
    jobs = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    while any(job.poll() is None for job in jobs):
        freed += rennet.prune_cache(older_than=0)
        time.sleep(0.005)
    assert [(job.communicate()[1], job.returncode) for job in jobs] == [("", 0)] * 2 and freed
