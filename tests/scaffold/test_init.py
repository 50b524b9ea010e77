import re
import shlex
import shutil
import sys
import zipfile

import pytest

import rennet
from helpers import (
    REPOSITORY,
    give_identity,
    linked_archive,
    read_files,
    run,
    set_params,
    write_files,
)
from rennet.config import Params, parse_params, read_yaml
from rennet.images.quality import parse_quality
from rennet.project.paths import Project
from rennet.stages import run_stage


@pytest.fixture
def archive(tmp_path):
    return write_files(tmp_path / "my images [1]", {"a/1.jpg": b"1"})


def test_a_new_project_is_committed_and_has_the_defaults(tmp_path, archive):
    (tmp_path / "map.csv").write_bytes(b"\xef\xbb\xbfRaw;Canonical\r\na;b\r\n")
    run(tmp_path, "rennet", "init", "p", "--archive", archive.name, "--map", "map.csv")
    project = tmp_path / "p"
    assert run(project, "git", "status", "--porcelain") == ""
    params = parse_params(read_yaml(project / "params.yaml"))
    assert params == Params(archive=str(archive), quality=params.quality)
    assert parse_quality(params.quality) == parse_quality({})
    assert (project / "curation/merges.csv").read_bytes() == (tmp_path / "map.csv").read_bytes()
    assert run(project, "dvc", "config", "core.analytics") == "false\n"


def test_its_pipeline_is_the_repositorys_own(tmp_path, archive):
    rennet.init(tmp_path / "p", archive)
    assert (tmp_path / "p/dvc.yaml").read_bytes() == (REPOSITORY / "dvc.yaml").read_bytes()


def test_a_preset_supplies_word_lists(tmp_path, archive):
    rennet.init(tmp_path / "p", archive, preset="cheese")
    words = parse_params(read_yaml(tmp_path / "p/params.yaml")).canonicalize
    assert "dop" in words.stop_list and "goat" not in words.stop_list


def test_an_existing_repository_keeps_its_files_and_ignores_a_link_to_the_archive(tmp_path):
    archive = linked_archive(tmp_path, {"a/1.jpg": b"1"}).rename(tmp_path / "my images [1]")
    run(tmp_path, "git", "init", "--quiet")
    give_identity(tmp_path)
    write_files(tmp_path, {"README.md": b"mine", ".gitignore": b"*.log", "staged.txt": b""})
    run(tmp_path, "git", "add", "staged.txt")
    rennet.init(tmp_path, archive)
    assert run(tmp_path, "git", "status", "--porcelain") == "A  staged.txt\n?? README.md\n"
    assert (tmp_path / ".gitignore").read_text().startswith("*.log\n")
    assert read_yaml(tmp_path / "params.yaml")["archive"] == archive.name
    run(tmp_path, "git", "clean", "-fdx")
    assert read_files(tmp_path.with_name(f"{tmp_path.name} archive")) == {"a/1.jpg": b"1"}


@pytest.mark.parametrize("given", ["my project/images", "my project/deep/scrape.zip", "link"])
def test_an_archive_that_git_clean_would_delete_is_refused_with_a_command_that_works(
    tmp_path, given
):
    root = write_files(tmp_path / "my project", {"images/a/1.jpg": b"1"})
    shutil.make_archive(root / "deep/scrape", "zip", root / "images")
    (tmp_path / "link").symlink_to(root / "images")
    taken = write_files(tmp_path / "my project-images", {"mine": b""})
    with pytest.raises(rennet.RennetError, match="git clean -fdx") as refusal:
        rennet.init(root, tmp_path / given)
    assert not (root / ".git").exists()
    run(tmp_path, *(move := shlex.split(re.search("`(mv .*)`", refusal.value.fix)[1])))
    rennet.init(root, move[-1])
    assert read_files(taken) == {"mine": b""}


def test_the_sample_may_lie_in_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # After `make repro`, the repository has a folder of that name.
    rennet.init(tmp_path, "synthetic-sample")
    write_files(tmp_path, {"synthetic-sample/a/1.jpg": b"1"})
    assert run(tmp_path, "git", "status", "--porcelain") == ""
    assert "git clean" not in run(tmp_path, "python", "src/stage.py", "survey")


def test_a_project_with_its_archive_inside_runs_and_is_told_how_to_move_it(tmp_path):
    rennet.init(root := tmp_path / "my project", link := linked_archive(root, {"a/1.jpg": b"1"}))
    link.unlink()
    write_files(link, {"b/2.jpg": b"2"})
    move = re.search("mv .*", run(root, "python", "src/stage.py", "survey"))[0]
    assert move in run(root, "rennet", "upgrade")
    listing = (root / "data/listing.parquet").read_bytes()
    run(root, "sh", "-c", move)
    assert run(root, "python", "src/stage.py", "survey") == ""
    assert (root / "data/listing.parquet").read_bytes() == listing
    run(root, "git", "clean", "-fdx")
    assert read_files(tmp_path / "my project-images") == {"b/2.jpg": b"2"}


def test_an_upgrade_adds_the_lines_for_other_systems_and_keeps_the_users(tmp_path, archive):
    rennet.init(root := tmp_path / "p", archive)
    own = {".gitattributes": b"* text=auto", ".gitignore": b"*.log\r\n", ".dvcignore": b"tmp\n"}
    fresh = {name: (root / name).read_bytes() for name in own}
    write_files(root, own)
    assert sorted(rennet.upgrade(root)) == sorted(own) and rennet.upgrade(root) == []
    for name, mine in own.items():
        assert (root / name).read_bytes().splitlines() == [mine.strip(), *fresh[name].splitlines()]


def test_git_changes_the_line_ends_of_nothing_that_rennets_own_stages_hash(tmp_path):
    shutil.copy(REPOSITORY / ".gitattributes", tmp_path)
    run(tmp_path, "git", "init", "--quiet")
    stages = [one.get("do", one) for one in read_yaml(REPOSITORY / "dvc.yaml")["stages"].values()]
    deps = {dep for stage in stages for dep in stage["deps"] if not dep.startswith("data/")}
    lines = run(tmp_path, "git", "check-attr", "text", "metrics/summary.json", *deps).splitlines()
    assert {line.rpartition(": ")[2] for line in lines} == {"unset"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("p --archive nowhere", "nowhere does not exist"),
        ("p --archive map.csv", "neither a folder nor a whole zip"),
        (
            "p --archive images --preset fast",
            "Choose one of: accurate, cheese, cleansing, default, paper",
        ),
        ("p --archive images --map map.csv", "map.csv has no header row"),
        ("p --archive images --catalog nowhere.csv", "No such file"),
        ("p --archive images --map empty.csv", "empty.csv has no rows"),
        ("images/p --archive images", "lies inside its archive"),
        (". --archive data/raw", "overlaps data/raw/snapshot/"),
        (". --archive images", "lies inside the project"),
        (". --archive synthetic-sample", "already holds 'data/runs'"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, arguments, message):
    files = {
        "images/a/1.jpg": b"1",
        "data/raw/a/1.jpg": b"1",
        "data/runs/mine": b"1",
        "map.csv": b"a,b\n",
        "empty.csv": b"",
    }
    output = run(write_files(tmp_path, files), "rennet", "init", *arguments.split(), status=2)
    assert message in output
    assert read_files(tmp_path) == files


def test_restore_outside_a_project_says_so(tmp_path):
    assert "not inside a Rennet project" in run(tmp_path, "rennet", "restore", "out", status=2)


def test_a_wheel_makes_the_same_project(tmp_path, archive):
    run(REPOSITORY, sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as zipped:
        zipped.extractall(tmp_path / "site")
    script = f"import rennet; rennet.init('wheel', {archive.name!r}); print(rennet.__file__)"
    assert "site" in run(tmp_path, sys.executable, "-c", script, PYTHONPATH=str(tmp_path / "site"))
    rennet.init(tmp_path / "checkout", archive)
    for name in ("wheel", "checkout"):
        shutil.rmtree(tmp_path / name / ".git")
    assert read_files(tmp_path / "wheel") == read_files(tmp_path / "checkout")


def test_a_stage_of_another_dvc_project_does_not_become_the_checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    assert Project(tmp_path / "birds").checkout == tmp_path / "birds"
    assert Project(tmp_path / ".dvc/tmp/exps/copy").checkout == tmp_path


def test_survey_names_the_folders_whose_labels_will_be_garbled(tmp_path, monkeypatch, capsys):
    files = {"Gruy\udc8are/1.jpg": b"1", "brie/\udc8a.jpg": b"2"}
    rennet.init(tmp_path, linked_archive(tmp_path, files))
    monkeypatch.chdir(tmp_path)
    run_stage("survey")
    assert r"folders are not UTF-8: 'Gruy\\x8are'. Give" in capsys.readouterr().err


@pytest.mark.parametrize("preset", ["default", "cheese", "paper", "cleansing"])
def test_an_upgrade_takes_new_params_from_the_projects_own_preset(tmp_path, preset):
    rennet.init(tmp_path, "synthetic-sample", preset=preset)
    set_params(tmp_path, split__min_images=5, train__seeds=[7])
    path = tmp_path / "params.yaml"
    expected = read_yaml(path)
    path.write_text(
        re.sub(r"  (accept|conflicts|robust|random_labels): .*\n", "", path.read_text())
    )
    assert rennet.upgrade(tmp_path) == ["params.yaml"] and read_yaml(path) == expected
