import random
import resource
import shutil
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from rennet import RennetError
from rennet.project import cache

ITEMS = {f"key {n}": n for n in range(200)}
EXPECTED = [random.Random(n).randbytes(100) for n in range(200)]


def fetch(computed=None):
    def compute(numbers):
        for number in numbers:
            if computed is not None:
                computed.append(number)
            yield EXPECTED[number]

    return cache.cached("test", {}, ITEMS, compute, "Testing")


def test_a_damaged_entry_alone_is_computed_again(empty_cache):
    fetch()
    [file] = empty_cache.iterdir()
    file.write_bytes(file.read_bytes().replace(EXPECTED[77], EXPECTED[78]))
    assert fetch(computed := []) == EXPECTED and computed == [77]
    assert fetch(computed := []) == EXPECTED and computed == []


def test_no_damage_to_the_file_changes_a_value(empty_cache):
    fetch()
    [file] = empty_cache.iterdir()
    whole, rng = file.read_bytes(), random.Random(0)
    for trial in range(150):
        # The header and the schema are at the ends of the first page.
        at = rng.randrange(*[(0, 100), (3950, 4096), (0, len(whole))][trial % 3])
        noise = rng.randbytes(rng.choice([1, 8, 600]))
        file.write_bytes(whole[:at] + noise + whole[at + len(noise) :] * (trial % 10 > 0))
        assert fetch() == EXPECTED


def test_the_cache_may_be_deleted_during_a_run(empty_cache, monkeypatch):
    monkeypatch.setattr(cache, "SECONDS_BETWEEN_WRITES", 0)

    def compute(numbers):
        for number in numbers:
            shutil.rmtree(empty_cache)
            yield EXPECTED[number]

    assert cache.cached("test", {}, {"a": 0, "b": 1}, compute, "Testing") == EXPECTED[:2]


def test_writers_at_once_lose_nothing(empty_cache):
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(fetch, [None] * 6)) == [EXPECTED] * 6
    assert fetch(computed := []) == EXPECTED and computed == []


def test_a_write_that_the_system_refuses_is_named_and_keeps_what_was_stored(empty_cache):
    cache.cached("test", {}, {"key 0": 0}, lambda _: EXPECTED[:1], "Testing")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, usual[1]))
    try:
        with pytest.raises(RennetError, match="Make room on its disk"):
            fetch()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert fetch(computed := []) == EXPECTED and computed == list(range(1, 200))


def test_a_key_of_a_str_subclass_finds_its_entry(empty_cache):
    items = {np.str_("key 0"): 0}
    cache.cached("test", {}, items, lambda _: EXPECTED[:1], "Testing")
    assert cache.cached("test", {}, items, lambda _: [b"again"], "Testing") == EXPECTED[:1]
    assert fetch(computed := []) == EXPECTED and 0 not in computed


def test_an_entry_that_an_earlier_release_stored_is_still_found(empty_cache):
    with closing(sqlite3.connect(cache.cache_path("test", {}).with_suffix(".sqlite"))) as db, db:
        db.execute("CREATE TABLE entries (key TEXT PRIMARY KEY, checksum INTEGER, value BLOB)")
        db.execute("INSERT INTO entries VALUES ('é', ?, ?)", [zlib.crc32(rb"'\xe9'old"), b"old"])
    assert cache.cached("test", {}, {"é": 0}, lambda _: [b"new"], "Testing") == [b"old"]
