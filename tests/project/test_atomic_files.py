from pathlib import Path

import polars as pl

from helpers import read_files
from rennet.project.atomic_files import replace_file
from rennet.project.csv_outputs import require_writable, write_users_table


def test_a_link_and_a_files_permissions_survive(tmp_path):
    (real := tmp_path / "real.csv").write_bytes(b"old")
    real.chmod(0o600)
    (tmp_path / "link.csv").symlink_to(real)
    replace_file(tmp_path / "link.csv", b"new")
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"new", 0o600)
    assert sorted(read_files(tmp_path)) == ["link.csv", "real.csv"]


def test_a_stream_that_the_shell_sends_to_a_log_is_added_to(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file:
        require_writable(stream := Path(f"/dev/fd/{file.fileno()}"))
        write_users_table(stream, pl.DataFrame({"a": [1]}))
    assert read_files(tmp_path) == {"log": b"earlier\na\n1\n"}
