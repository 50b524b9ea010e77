import sys

from helpers import run

PROGRAM = """
import subprocess, sys
from rennet.base.startup import keep_bytecode
keep_bytecode()
import polars
subprocess.run([sys.executable, "-c", "import in_a_helper"], check=True)
"""


def compiled(folder, **environment):
    """Start a program beside a stand-in for Polars, and list the bytecode that it leaves."""
    for name in ("polars", "in_a_helper"):
        (folder / f"{name}.py").touch()
    own = {"HOME": str(folder / "home"), "XDG_CACHE_HOME": "", "PYTHONPYCACHEPREFIX": ""}
    run(folder, sys.executable, "-c", PROGRAM, **own | environment)
    files = [*folder.rglob("polars.*.pyc"), *folder.rglob("in_a_helper.*.pyc")]
    return [file.relative_to(folder).parts[0] for file in files]


def test_bytecode_is_kept_in_the_users_cache_if_none_may_be_written_by_the_source(tmp_path):
    assert compiled(tmp_path, PYTHONDONTWRITEBYTECODE="1") == ["home", "home"]


def test_nothing_changes_where_python_keeps_bytecode_or_the_installer_made_it(tmp_path):
    assert compiled(tmp_path, PYTHONDONTWRITEBYTECODE="") == ["__pycache__"] * 2
    assert compiled(tmp_path, PYTHONDONTWRITEBYTECODE="1") == ["__pycache__"] * 2


def test_a_cache_that_cannot_be_made_is_no_error(tmp_path):
    (tmp_path / "home").touch()
    assert compiled(tmp_path, PYTHONDONTWRITEBYTECODE="1") == []
