"""A default run beside an earlier revision's: `python benchmarks/releases.py FOLDER REVISION`

Each gets an empty cache. The seconds of each stage go to standard error.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

from comparing import command, report
from peer_pipeline import repro
from timing import empty_cache

REPOSITORY = Path(__file__).parents[1]


def default_run(source, archive, project):
    with mock.patch.dict(os.environ, PYTHONPATH=str(source / "src")), empty_cache():
        command("rennet", "init", project, "--archive", archive)
        return repro(project)


if __name__ == "__main__":
    archive, revision = Path(sys.argv[1]).resolve(), sys.argv[2]
    with tempfile.TemporaryDirectory() as scratch:
        command("git", "clone", "--quiet", REPOSITORY, earlier := Path(scratch, "source"))
        command("git", "-C", earlier, "checkout", "--quiet", revision)
        before = default_run(earlier, archive, Path(scratch, "before"))
        now = default_run(REPOSITORY, archive, Path(scratch, "now"))
    report("a default `dvc repro`", now, {revision: before}, "")
