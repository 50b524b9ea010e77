import pytest

from rennet import RennetError
from rennet.archive.safety import require_untracked
from rennet.project.git import run_tool


@pytest.mark.parametrize("tracked", ["photos", "photos/birds"])
def test_an_archive_in_a_folder_that_dvc_tracks_is_refused(tmp_path, tracked):
    (archive := tmp_path / "photos/birds").mkdir(parents=True)
    (tmp_path / ".dvc").mkdir()
    require_untracked(tmp_path, archive)
    (tmp_path / f"{tracked}.dvc").touch()
    with pytest.raises(RennetError, match=f"`dvc remove {tracked}.dvc`"):
        require_untracked(tmp_path, archive)


def test_a_missing_git_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RennetError, match="git is not on the path"):
        run_tool(tmp_path, "git", "status")
