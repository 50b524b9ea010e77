"""A default run beside an earlier revision's: `python benchmarks/releases.py FOLDER REVISION`

With `sample` for FOLDER it times `make repro` after its installs, in a new clone of each commit.
Each run gets an empty cache. The seconds of each stage go to standard error.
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


def clone(revision, folder):
    commit = command("git", "-C", REPOSITORY, "rev-parse", revision).strip()
    command("git", "clone", "--quiet", REPOSITORY, folder)
    command("git", "-C", folder, "checkout", "--quiet", commit)
    return folder


def default_run(source, archive, project):
    """With no `archive`, `source` is itself the project, and runs on the sample."""
    with mock.patch.dict(os.environ, PYTHONPATH=str(source / "src")), empty_cache():
        if archive:
            command("rennet", "init", project, "--archive", archive)
        return repro(project if archive else source)


if __name__ == "__main__":
    archive = None if sys.argv[1] == "sample" else Path(sys.argv[1]).resolve()
    revision = sys.argv[2]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        latest = REPOSITORY if archive else clone("HEAD", scratch / "latest")
        now = default_run(latest, archive, scratch / "now")
        before = default_run(clone(revision, scratch / "earlier"), archive, scratch / "before")
    report("a default `dvc repro`" if archive else "`make repro`", now, {revision: before}, "")
