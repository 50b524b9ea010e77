import os
import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import settings

from helpers import SHARED
from rennet.project.paths import Project

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests import onnxruntime themselves.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# `make quick` leaves out tests/pipeline and these, which use real models, DVC or a server.
SLOW = {
    *("test_api", "test_applies", "test_dupes", "test_encoder", "test_families", "test_finetune"),
    *("test_generate", "test_init", "test_remote", "test_search", "test_views", "test_zero_shot"),
    *("test_check", "test_off_topic", "test_export_model", "test_portable"),
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes a whole file, and all that use the finished project, so it is built once.

    The longest files come first, so that no worker is left alone with one at the end.
    """
    longest = ["test_sample", "test_real_photographs", "test_own_archive", "test_paper_preset"]
    items.sort(
        key=lambda item: (item.path.stem not in longest, item.path.parent.name != "pipeline")
    )
    for item in items:
        shared = "finished" in getattr(item, "fixturenames", ())
        item.add_marker(pytest.mark.xdist_group("finished" if shared else item.path.stem))
        if item.path.parent.name == "pipeline" or item.path.stem in SLOW:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """A cache of the run's own, this Python first on the path, and none of the user's git setup."""
    home = tmp_path_factory.mktemp("environment")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RENNET_CACHE", str(home / "cache"))
        patch.setenv("DVC_SITE_CACHE_DIR", str(home / "dvc"))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("COLUMNS", "120")
        patch.setenv("RENNET_PROGRESS_AFTER", "inf")  # Or a slow machine would add to the output.
        patch.delenv("DVC_ROOT", raising=False)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Each stage would compile Rennet.
        yield


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("RENNET_CACHE", str(folder))
    return folder


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("../shared/data is absent")
    return SHARED


@pytest.fixture
def stored(tmp_path):
    """A run of Rennet 0.1.0 on synthetic pictures. The zip stays as it is."""
    with zipfile.ZipFile(Path(__file__).with_name("project_of_format_1.zip")) as zipped:
        zipped.extractall(tmp_path / "project")
    return Project(tmp_path / "project")
