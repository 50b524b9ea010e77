"""A project with a manifest: `init`'s checks, and the stages up to `fingerprint`."""

import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from ruamel.yaml import YAML

import rennet
from helpers import commit, encode, picture, read_files, run, set_params, write_files
from rennet.base.errors import RennetError
from rennet.config import Manifest
from rennet.images import fingerprints
from rennet.project.paths import FILES, Project
from rennet.stages import run_stage

IMAGES = {f"images/{n:03}.jpg": encode(picture(n)) for n in range(6)}
TABLE = b"id,label,who\n000,cat,a\n001,dog,a\n002,cat,b\n003,dog,c\n004,cat,d\n099,dog,d\n"
LABELS = ["cat", "dog", "cat", "dog", "cat", None]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labels_after(root, *stages):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        for stage in stages or ("survey", "ingest", "fingerprint"):
            run_stage(stage)
    files = Project(Path(root)).read(FILES)
    return files.filter(pl.col("path").str.ends_with(".jpg"))["label"].to_list()


@pytest.mark.parametrize(
    ("archive", "labels"),
    [
        ("set", "set/in/t.csv"),
        ("set", "in/t.csv"),
        ("set.zip", "t.csv"),
        ("set.zip", "set.zip/in/t.csv"),
    ],
)
def test_a_manifest_in_the_archive_is_named_by_its_path_there(tmp_path, archive, labels):
    shutil.make_archive("set", "zip", write_files(tmp_path / "set", IMAGES | {"in/t.csv": TABLE}))
    rennet.init("p", archive, labels=labels)
    assert Project(tmp_path / "p").params.manifest == Manifest(file="in/t.csv")
    assert labels_after("p") == LABELS
    assert rennet.restore("back", project="p") == 7
    assert read_files(tmp_path / "back") == read_files(tmp_path / "set")


def test_an_outside_manifest_is_versioned_and_an_edit_decodes_nothing(
    tmp_path, monkeypatch, capsys
):
    write_files(tmp_path, {f"set/{path}": data for path, data in IMAGES.items()} | {"t.csv": TABLE})
    rennet.init("p", "set", labels="t.csv", group_column="who")
    said = capsys.readouterr().err
    assert "5 images in 2 classes" in said and "1 dropped (no_row" in said and "'099'" in said
    assert labels_after("p") == LABELS

    (tmp_path / "t.csv").write_bytes(edited := TABLE.replace(b"000,cat", b"000,fox"))
    real = fingerprints.cached

    def only_cached(name, recipe, items, compute, *others, **options):
        def refuse(missing):
            assert not missing
            return []

        return real(name, recipe, items, refuse, *others, **options)

    monkeypatch.setattr(fingerprints, "cached", only_cached)
    assert labels_after("p", "survey", "fingerprint") == ["fox", *LABELS[1:]]

    (tmp_path / "t.csv").unlink()
    shutil.rmtree("set")
    assert labels_after("p", "fingerprint") == ["fox", *LABELS[1:]]
    rennet.restore("back", project="p")
    assert read_files(tmp_path / "back") == IMAGES | {"t.csv": edited}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": "none.csv"}, "The archive has 't.csv'"),
        ({"label_column": "kind"}, "no column 'kind'"),
        ({"leave_out": "cow"}, "has the label 'cow'"),
        ({"leave_out": "dog"}, "only 'cat'"),
        ({"class_names": "names.txt"}, "neither a file nor a list"),
        ({"group_pattern": "("}, "no regular expression"),
        ({"group_pattern": "0", "group_column": "who"}, "can't both be set"),
    ],
)
def test_a_mistake_shows_at_init_and_leaves_nothing_behind(tmp_path, options, cause):
    write_files(tmp_path / "set", IMAGES | {"t.csv": TABLE})
    with pytest.raises(RennetError, match=cause):
        rennet.init("p", "set", **{"labels": "t.csv"} | options)
    assert not (tmp_path / "p").exists()


def test_class_names_stay_text_in_the_params(tmp_path):
    table = TABLE.replace(b"cat", b"0").replace(b"dog", b"1")
    write_files(tmp_path, {"names.txt": b"007\r\nnull\r\n"})
    write_files(tmp_path / "set", IMAGES | {"t.csv": table})
    rennet.init("p", "set", labels="t.csv", class_names="names.txt")
    assert Project(tmp_path / "p").params.manifest.class_names == ["007", "null"]


@pytest.mark.parametrize("layout", ["flat", "beside", "parts"])
def test_an_archive_that_needs_a_manifest_gets_a_command_that_works(tmp_path, layout):
    files = IMAGES
    if layout == "parts":
        files = {f"part_{n // 2}/{path[7:]}": IMAGES[path] for n, path in enumerate(IMAGES)}
    write_files(tmp_path / "my set", files | {"t.csv": TABLE})
    with pytest.raises(RennetError) as refusal:
        rennet.init("p", "my set/images" if layout == "beside" else "my set")
    [command] = [line for line in refusal.value.fix.splitlines() if "rennet init" in line]
    run(tmp_path, *shlex.split(command))
    assert labels_after("p") == LABELS


def test_a_manifest_in_the_project_is_kept_from_git_and_dvc(tmp_path, capsys):
    write_files(tmp_path / "set", IMAGES)
    root = write_files(tmp_path / "p", {"t.csv": TABLE})
    with pytest.raises(RennetError, match="inside the project"):
        rennet.init("p", "set", labels="p/t.csv")
    rennet.init("p", "set")
    set_params(root, manifest__file="t.csv")
    assert labels_after("p") == LABELS
    commit(root)
    run(root, "git", "clean", "-fd")  # As `dvc exp apply` does.
    assert (root / "t.csv").exists() and run(root, "git", "ls-files", "t.csv") == ""
    run(root, "git", "add", "--force", "t.csv")
    with pytest.raises(SystemExit):
        labels_after("p")
    assert "may write over it" in capsys.readouterr().err


def test_upgrade_adds_the_params_and_keeps_the_users(tmp_path):
    write_files(tmp_path / "set", IMAGES | {"t.csv": TABLE})
    rennet.init("p", "set", labels="t.csv", leave_out=[], group_column="who")
    assert rennet.upgrade("p") == []
    params = YAML().load(file := tmp_path / "p/params.yaml")
    del params["manifest"]
    YAML().dump(params, file)
    assert rennet.upgrade("p") == ["params.yaml"]
    assert YAML(typ="safe").load(file)["manifest"] == Manifest().model_dump()
