"""One project's life through real DVC: grouped by hashes, then by keypoints, and pinned."""

import shutil

import polars as pl
import pytest
from PIL import ImageOps

import rennet
from helpers import encode, ledger_of, linked_archive, metrics, run, set_params, write_files
from scenery import frame_of, photograph

IMAGES = (
    {f"{label}/{i}.jpg": photograph(f"{label}{i}") for label in "ab" for i in range(17)}
    | {f"a/{i} mirrored.jpg": ImageOps.mirror(photograph(f"a{i}")) for i in range(12)}
    | {f"b/also a{i}.jpg": photograph(f"a{i}").reduce(2) for i in range(6)}
    | {f"burst/{i}.jpg": frame_of(0, i) for i in range(10)}
)


def table(project, name):
    return pl.read_csv(project / f"data/audit_tables/{name}.csv")


@pytest.fixture(scope="module")
def by_hash(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    files = {path: encode(image, quality=90) for path, image in IMAGES.items()}
    rennet.init(project, linked_archive(project, files))
    set_params(project, group__method="hash")
    run(project, "dvc", "repro", "audit")
    return project, ledger_of(project), metrics(project, "audit")["leaks"]


@pytest.fixture(scope="module")
def verified(by_hash):
    project = by_hash[0]
    set_params(project, group__method="verified")
    return project, run(project, "dvc", "repro")


def test_the_audit_counts_what_hashes_let_through(by_hash):
    _, ledger, leaks = by_hash
    kept = ledger.filter(pl.col("fate") != "dropped", ~pl.col("path").str.starts_with("burst"))
    kept = kept.with_columns(photograph=pl.col("path").str.extract(r"(?:^a/|also a)(\d+)"))
    trained = kept.filter(fate="train")["photograph"].drop_nulls().to_list()
    for fate in ("test", "val"):
        crossing = kept.filter(pl.col("photograph").is_in(trained), fate=fate)
        bursts = ledger.filter(label="burst", fate=fate)
        assert leaks[fate] == {"exact": 0, "copy": len(crossing), "scene": len(bursts)}
    assert leaks["test"]["copy"] and leaks["test"]["scene"]


def test_verified_groups_leak_nothing_and_a_single_scene_is_reported(verified):
    project, output = verified
    assert not any(
        n for kinds in metrics(project, "audit")["leaks"].values() for n in kinds.values()
    )
    assert metrics(project, "split")["dropped"] == {"duplicate": 12, "label_conflict": 12}
    assert "Never tested, since each shows a single scene: 'burst'." in output
    assert table(project, "scenes").row(0) == ("burst", 10, 1, 10, 10, 0, 0)


def test_shared_photographs_are_listed_and_suggested_but_never_merged(verified):
    project, _ = verified
    assert table(project, "conflicts")["group"].n_unique() == 6
    assert table(project, "label_pairs").select("label", "other", "shared").rows() == [
        ("a", "b", 6)
    ]
    suggested = table(project, "merge_suggestions").select("raw", "canonical", "shared")
    assert suggested.rows() == [("a", "b", 6)]
    assert metrics(project, "split")["classes"] == {"raw": 3, "canonical": 3}


def test_a_pinned_split_survives_new_images_and_a_new_seed(verified, tmp_path):
    project = shutil.copytree(verified[0], tmp_path / "copy")
    before = ledger_of(project).filter(pl.col("fate") != "dropped")
    assert f"Pinned {len(before)} images" in run(project, "rennet", "pin")
    tested = before.filter(fate="test")["path"][0]
    new = {"a/new.jpg": photograph("new"), "a/turned.jpg": IMAGES[tested].rotate(90, expand=True)}
    write_files(project / "images", {path: encode(image) for path, image in new.items()})
    set_params(project, split__seed=7)
    run(project, "dvc", "repro", "split")
    after = {path: rest for path, *rest in ledger_of(project)["path", "fate", "reason"].rows()}
    assert all(after[path] == [fate, "pinned"] for path, fate in before["path", "fate"].rows())
    assert [after[path] for path in new] == [["train", "drawn"], ["dropped", "copy_of_test"]]
