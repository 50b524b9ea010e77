"""After `dvc exp apply`, `curation/` is what stood before it. DVC is real, and runs in-process."""

import shutil
import time
from contextlib import chdir

import pytest
from dvc.repo import Repo
from scmrepo.git import Git

import rennet
from helpers import commit, give_identity, read_files, run, write_files
from rennet.curation.decisions import restore_decisions
from rennet.project.paths import CATALOG, FILTER_LABELS, HISTORY, LABEL_FIXES, MERGES, PINS, Project

# A stage that restores the decisions, and whose output shows the merges that it then saw.
PIPELINE = """\
vars: [rennet_pipeline: 2]
stages:
  seen:
    cmd: python src/stage.py decisions && cp curation/merges.csv seen.csv
    metrics: [seen.csv: {cache: false}]
"""


def merges(names):
    return "".join(["raw,canonical\n", *(f"{name},x\n" for name in names)]).encode()


class Workspace:
    """A project whose merges are named by letters: `ab` is a table with the rows a and b."""

    def __init__(self, root):
        self.root = root

    def write(self, names):
        (self.root / MERGES).write_bytes(merges(names))

    def add(self, name):
        with (self.root / MERGES).open("a") as file:
            file.write(f"{name},x\n")

    def git(self, words):
        return run(self.root, "git", *words.split())

    def save(self, name):
        with chdir(self.root), Repo() as repo:
            repo.experiments.save(name=name)

    def apply(self, name="old"):
        with chdir(self.root), Repo() as repo:
            repo.experiments.apply(name)

    def files(self):
        found = read_files(self.root / "curation").items()
        return {name: data for name, data in found if not name.startswith(".history")}

    def restored(self):
        restore_decisions(Project(self.root))
        return "".join(line[:1] for line in (self.root / MERGES).read_text().splitlines()[1:])


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """The commit has the row a, the experiment `old` has a and o, and `other` has p."""
    space = Workspace(tmp_path_factory.mktemp("template"))
    rennet.init(space.root, "synthetic-sample")
    write_files(space.root, {"dvc.yaml": b"stages: {}\n", MERGES: merges("a")})
    commit(space.root)
    space.git("branch --move main")
    for name, rows in (("old", "ao"), ("other", "p")):
        space.write(rows)
        space.save(name)
    space.write("a")
    return space.root


@pytest.fixture
def space(template, tmp_path):
    return Workspace(shutil.copytree(template, tmp_path / "project"))


@pytest.mark.parametrize("kept", ["uncommitted", "staged", "committed"])
def test_every_file_is_put_back_byte_for_byte(space, kept):
    own = {
        MERGES: b"\xef\xbb\xbfMine\r\n\r\nRaw;Canonical\r\nb;x\r\n",
        PINS: b"path,md5,split\na/1.jpg,f00,test\n",
        CATALOG: b"name\nbrie\n",
        FILTER_LABELS: b"path,keep\na/1.jpg,no\n",
        "curation/notes/é.txt": b"mine",
    }
    write_files(space.root, own)
    if kept == "staged":
        space.git("add --all")
    elif kept == "committed":
        commit(space.root)
    before = space.files()
    space.apply()
    assert (space.root / MERGES).read_bytes() == merges("ao")
    space.restored()
    assert space.files() == before
    assert merges("ao") in read_files(space.root / HISTORY).values()


def test_an_untracked_table_is_put_back_and_the_experiments_own_file_goes(space):
    write_files(space.root, {"curation/theirs.txt": b"1"})
    space.git("add --all")
    space.save("more")
    space.git("reset --hard")
    space.git(f"rm --cached {MERGES}")
    space.git("commit --message untrack")
    space.write("u")
    before = space.files()
    space.apply("more")
    assert space.restored() == "u" and space.files() == before


def test_it_is_done_once(space):
    space.write("ab")
    space.apply()
    assert space.restored() == "ab"
    space.write("ao")
    assert space.restored() == "ao"
    space.git("checkout .")
    space.apply()
    space.git("clean -fdx")
    assert space.restored() == "a"


@pytest.mark.parametrize("own", ["a", "b"])
@pytest.mark.parametrize("names", ["old other", "old old", "other old other"])
def test_several_applies_with_no_run_between(space, own, names):
    space.write(own)
    for name in names.split():
        space.apply(name)
    assert space.restored() == own


def test_edits_after_each_apply_are_kept(space):
    space.write("abc")
    space.apply()
    space.write("od")
    space.apply("other")
    space.add("e")
    assert space.restored() == "bcde"


def test_a_later_edit_replaces_the_row_about_the_same_thing(space):
    fixes = b"path,right,new_label,md5,label\na.jpg,no,feta,0a,brie\nb.jpg,no,,0b,brie\n"
    write_files(space.root, {LABEL_FIXES: fixes, MERGES: merges("ab"), CATALOG: b"name\nbrie\n"})
    space.apply()
    later = {
        LABEL_FIXES: b"path;right\r\na.jpg;yes\r\n",
        MERGES: b"canonical,raw\ny,B\nx,a\nx,o\n",
        CATALOG: b"name;synonyms\nfeta;f\n",
    }
    write_files(space.root, later)
    space.restored()
    assert [(space.root / name).read_text().splitlines()[1:] for name in later] == [
        ["a.jpg,yes,,,brie", "b.jpg,no,,0b,brie"],
        ["a,x", "B,y"],
        ["brie", "feta,f"],
    ]


def test_a_later_edit_that_spoils_the_table_loses_no_row(space):
    space.write("ab")
    space.apply()
    space.add('"c')
    assert space.restored() == 'ab"'


@pytest.mark.parametrize("then", ["commit --all --message kept", "switch --create kept"])
def test_a_commit_or_a_new_branch_after_the_apply(space, then):
    space.write("ab")
    space.apply()
    space.git(then)
    assert space.restored() == "ab"


@pytest.mark.parametrize("leave", ["commit --all --message kept", "stash"])
def test_another_branch_keeps_its_own_decisions(space, leave):
    space.git("switch --create side")
    space.write("s")
    commit(space.root)
    space.git("switch main")
    space.write("ab")
    space.apply()
    space.git(leave)
    space.git("switch side")
    assert space.restored() == "s"
    space.apply("other")
    assert space.restored() == "s"
    space.git("switch main")
    if leave == "stash":
        space.git("stash pop")
    assert space.restored() == "ab"


@pytest.mark.parametrize("back", ["pop", "apply"])
def test_an_apply_that_is_stashed_is_undone_when_it_comes_back(space, back):
    space.write("ab")
    space.apply()
    space.git("stash")
    assert space.restored() == "a"
    space.git(f"stash {back}")
    assert space.restored() == "ab"


def test_decisions_that_a_run_once_missed(space):
    space.write("ab")
    space.git("stash")
    assert space.restored() == "a"
    space.git("stash pop")
    space.apply()
    assert space.restored() == "ab"


@pytest.mark.parametrize("again", [False, True])
def test_an_apply_that_fails_halfway(space, monkeypatch, again):
    def refuse(*_, **__):
        raise PermissionError("A spreadsheet has the file open.")

    space.write("ab")
    with monkeypatch.context() as patch:
        patch.setattr(Git, "checkout", refuse)
        with pytest.raises(Exception, match="Cannot revert workspace"):
            space.apply()
    assert (space.root / MERGES).read_bytes() == merges("a")
    if again:
        space.apply("other")
    assert space.restored() == "ab"


def test_an_experiment_in_the_workspace_after_an_apply(space):
    space.write("ab")
    space.apply()
    (space.root / "dvc.yaml").write_text(PIPELINE)
    run(space.root, "dvc", "exp", "run")
    assert (space.root / "seen.csv").read_bytes() == merges("ab")
    space.write("ao")
    assert space.restored() == "ao"


def test_a_project_in_a_subfolder_of_a_repository(space, tmp_path):
    shutil.rmtree(space.root / ".git")
    run(tmp_path, "git", "init", "--quiet")
    give_identity(tmp_path)
    commit(tmp_path)
    space.write("ao")
    space.save("old")
    space.write("b")
    space.apply()
    assert space.restored() == "b"


def test_a_temporary_experiment_uses_the_users_decisions_and_leaves_the_workspace(space):
    space.write("ab")
    space.apply()
    (space.root / "dvc.yaml").write_text(PIPELINE)
    run(space.root, "dvc", "exp", "run", "--temp", "--name", "new")
    commit_of = space.git("for-each-ref --format=%(objectname) refs/exps/*/*/new").strip()
    assert space.git(f"show {commit_of}:seen.csv").encode() == merges("ab")
    assert (space.root / MERGES).read_bytes() == merges("ao")
    assert space.restored() == "ab"


def test_a_queued_experiment_uses_the_decisions_of_when_it_was_queued(space):
    space.write("ab")
    space.apply()
    (space.root / "dvc.yaml").write_text(PIPELINE)
    with chdir(space.root), Repo() as repo:  # `--queue` does the same, through a slow daemon.
        repo.experiments.tempdir_queue.put(name="new")
    time.sleep(1)  # git's times are whole seconds.
    assert space.restored() == "ab"
    space.write("c")
    space.apply("other")
    with chdir(space.root), Repo() as repo:
        repo.experiments.tempdir_queue.reproduce()
    commit_of = space.git("for-each-ref --format=%(objectname) refs/exps/*/*/new").strip()
    assert space.git(f"show {commit_of}:seen.csv").encode() == merges("ab")
    assert space.restored() == "c"


@pytest.mark.parametrize("applies", [0, 1, 2])
def test_a_project_that_an_earlier_rennet_ran_goes_on_from_its_last_run(space, applies):
    """That one rewrote its journal at each run, and deleted DVC's ref."""
    space.write("z")
    space.apply()
    space.git("update-ref -d refs/exps/apply/ORIG_HEAD")
    space.write("ab")
    time.sleep(1.1)
    write_files(space.root, {f"{HISTORY}/decisions.json": b'{"tables": {}}'})
    for name in ["other", "old"][:applies]:
        space.apply(name)
    assert space.restored() == "ab"


@pytest.mark.parametrize(
    ("data", "message"),
    [(b'{"a', "is damaged"), (b'{"a": []}', "is damaged"), (b'{"rennet_format": 2}', "format 2")],
)
def test_a_damaged_or_newer_record_of_applies_is_named(space, data, message):
    write_files(space.root, {".git/rennet/applies.json": data})
    with pytest.raises(rennet.RennetError, match=rf"applies\.json .*{message}"):
        space.restored()
