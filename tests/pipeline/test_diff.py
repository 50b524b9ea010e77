"""`rennet diff` with real git and DVC, from a run of Rennet 0.1.0 to one of today's stages."""

import shutil
import sys
import zipfile
from contextlib import chdir

import polars as pl
import pytest
from dvc.repo import Repo

import rennet
from helpers import REPOSITORY, commit, give_identity, read_files, run, set_params
from rennet import RennetError
from rennet.project.paths import FILTERED, LEDGER, Project, arm_file
from rennet.split.arms import Task
from rennet.stages import canonicalize, split
from rennet.training.cells import write_predictions
from rennet.versions.storage import hash_on_disk


def record(root):
    with chdir(root), Repo() as repo:
        repo.commit(force=True)


@pytest.fixture(scope="module")
def two_weeks(tmp_path_factory):
    """In a repository's subfolder. Week one is committed, and week two is in the workspace."""
    top = tmp_path_factory.mktemp("weeks")
    with zipfile.ZipFile(REPOSITORY / "tests/project_of_format_1.zip") as zipped:
        zipped.extractall(root := top / "my models/birds")
    run(top, "git", "init", "--quiet")
    give_identity(top)
    run(top, "git", "commit", "--quiet", "--allow-empty", "--message", "Before Rennet")
    for left_out_of_the_zip in ("data/report.html", "data/examples.png"):
        (root / left_out_of_the_zip).touch()
    project = Project(root)
    set_params(root, archive="images")
    rennet.restore(root / "images", project=root)
    (top / ".git/info/exclude").write_text("images/\n")
    record(root)
    commit(top)

    ledger = project.read(LEDGER)
    tested = ledger.filter(fate="test", label="green")["path"][0]
    with (root / "curation/labels.csv").open("a") as file:
        file.write(f"{tested},no,blue,,\n")
    (root / "curation/merges.csv").write_text("raw,canonical\ndark red,dark red\n")
    set_params(root, probe__c=[0.5])
    project = Project(root)
    project.write(FILTERED, project.read(FILTERED).with_columns(off_topic=0.0))
    canonicalize.run(project)
    split.run(project)
    (root / arm_file("scrape")).unlink()
    task = Task.of(arm := project.read(arm_file("raw")))
    perfect = {
        fate: pl.Series(task.labels(fate)).to_numpy()[:, None] == range(len(task.classes))
        for fate in ("val", "test")
    }
    description = {"model": "probe", "arm": "raw", "classes": task.classes}
    write_predictions(root / "data/runs/probe-raw", description, arm, perfect)
    record(root)
    return top, tested


@pytest.fixture
def root(two_weeks, tmp_path):
    return shutil.copytree(two_weeks[0], tmp_path / "repository") / "my models/birds"


def visible(root):
    return {name: data for name, data in read_files(root).items() if ".dvc/tmp/" not in name}


def test_the_command_compares_the_last_commit_with_the_workspace(root, two_weeks, tmp_path):
    before, tested = visible(root), two_weeks[1]
    script = (
        "import sys, rennet.cli\ntry: rennet.cli.main()\nfinally: print('torch' in sys.modules)"
    )
    out = tmp_path / "changes.csv"
    text = run(root / "data", sys.executable, "-c", script, "diff", "--out", out)
    rows = pl.read_csv(out)["path", "change", "before", "after"].rows()
    assert rows == [(tested, "relabelled", "green", "blue")]
    assert "probe.c: [0.001, 0.01, 0.1, 1.0, 10.0] -> [0.5]" in text
    assert "curation/labels.csv: 1 added" in text and "No longer merged: 'dark red'" in text
    assert "75.0% of 4" in text and "100.0% of 4" in text and "Verdict: no clear diff" in text
    assert text.endswith("False\n") and "out of date" not in text
    assert visible(root) == before


def test_commits_tags_and_experiments_can_be_named(root):
    expected = rennet.diff(project=root).images
    run(root, "git", "tag", "--annotate", "week-1", "--message", "One")
    with chdir(root), Repo() as repo:
        repo.experiments.save(name="tidy-labels")
    assert rennet.diff("week-1", "tidy-labels", project=root).images.equals(expected)
    commit(root)
    assert rennet.diff("HEAD~1", "HEAD", project=root).images.equals(expected)
    assert rennet.diff("workspace", "week-1", project=root).images["after"].to_list() == ["green"]
    same = rennet.diff(project=root)
    assert same.images.is_empty() and same.params.is_empty() and same.models.paired.same_outputs


def test_an_old_version_comes_from_a_remote_that_was_added_later(root, tmp_path):
    expected = rennet.diff(project=root)
    shutil.move(root / ".dvc/cache", tmp_path / "pushed")  # A remote has the cache's layout.
    with pytest.raises(RennetError, match=r"(?s)ledger.parquet.*no default remote.*dvc pull"):
        rennet.diff(project=root)
    with Repo(str(root)) as repo, repo.config.edit() as config:
        config["remote"]["store"] = {"url": str(tmp_path / "store")}
        config["core"]["remote"] = "store"
    with pytest.raises(RennetError, match="the remote 'store' lacks it too"):
        rennet.diff(project=root)
    (tmp_path / "pushed").rename(tmp_path / "store")
    found = rennet.diff(project=root)
    assert found.images.equals(expected.images) and found.models.old == expected.models.old
    assert not list((root / ".dvc/cache").rglob("*"))


@pytest.mark.parametrize(
    ("revision", "message"),
    [("nope", "neither a git"), ("", "neither a git"), ("--all", "neither"), ("HEAD~1", "no run")],
)
def test_a_revision_that_is_unknown_or_has_no_run_is_refused(two_weeks, revision, message):
    with pytest.raises(RennetError, match=message):
        rennet.diff(revision, project=two_weeks[0] / "my models/birds")


def test_a_project_with_no_git_or_no_commit_is_told_so(stored):
    with pytest.raises(RennetError, match="git init"):
        rennet.diff(project=stored.root)
    run(stored.root, "git", "init", "--quiet")
    with pytest.raises(RennetError, match="has no commit"):
        rennet.diff(project=stored.root)


def test_a_workspace_that_is_out_of_date_is_refused_and_such_a_commit_is_flagged(root):
    def refused(message):
        with pytest.raises(RennetError, match=f"out of date: {message}"):
            rennet.diff(project=root)

    shutil.copy(root / "images/red/0.jpg", root / "images/red/new.jpg")
    assert "1 of the archive's files changed" in rennet.diff(project=root).notes[0]
    (root / "data/runs/probe-raw/model.json").write_text("{}")
    refused("data/runs/probe-raw is not the one")
    lock, md5 = (root / "dvc.lock").read_text(), hash_on_disk(root / LEDGER)
    (root / "dvc.lock").write_text(lock.replace(md5, "0" * 32, 1))
    refused("its last run stopped before 'cleanse'")
    (root / "dvc.lock").write_text("")
    with pytest.raises(RennetError, match="while DVC writes it"):
        rennet.diff(project=root)
    (root / "dvc.lock").write_text(lock)
    set_params(root, split__seed=1)
    (root / "curation/merges.csv").write_text("")
    refused("'split.seed', 'curation/merges.csv' changed")
    commit(root)
    found = rennet.diff("HEAD~1", "HEAD", project=root)
    assert "changed after its last run" in found.notes[0]
    assert found.params["param"].to_list() == ["probe.c"]


def test_out_replaces_nothing_of_the_users(root, tmp_path):
    (tmp_path / "link.csv").symlink_to(root / "curation/split.csv")
    (root / "curation/copies.csv").write_text("")
    before = visible(root)
    inside = "curation/copies.csv", "images/red/0.jpg", "images/new.csv", "params.yaml", "data"
    for path in (tmp_path / "link.csv", *(root / name for name in inside)):
        with pytest.raises(RennetError, match="--out"):
            rennet.diff("HEAD", "HEAD", out=path, project=root)
    assert visible(root) == before
    (tmp_path / "old.csv").write_text("path,change,before,after,my note\n")
    rennet.diff("HEAD", "HEAD", out=tmp_path / "old.csv", project=root)
    assert "my note" in (tmp_path / "old.csv.1.bak").read_text()


def test_a_run_of_today_compares_the_model_that_predict_uses(finished):
    from rennet.training.choosing import default_cell

    found = rennet.diff(project=finished)
    assert found.models.new.cell == default_cell(Project(finished))
    assert found.verdict == "no clear difference" and found.notes == []
