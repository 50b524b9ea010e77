"""Projects made by `rennet init`, run through real DVC."""

import shutil
import zipfile

import polars as pl
import pytest

import rennet
from helpers import (
    commit,
    encode,
    give_identity,
    ledger_of,
    linked_archive,
    metrics,
    picture,
    read_files,
    run,
    set_params,
    stages_run,
    tinted_files,
    write_files,
)

FILES = tinted_files(12, ["red", "dark red", "green", "blue"]) | {
    "red/cut off.jpg": encode(picture(0))[:700],
    "chèvre/notes.txt": b"no images yet",
}
QUICK = {"train__backbones": ["resnet18.a1_in1k"], "train__epochs": 1, "train__image_size": 32}


@pytest.fixture
def project(tmp_path):
    """Its archive lies inside it, as an earlier `init` allowed, where DVC could do most harm."""
    root = tmp_path / "my project [1]"
    rennet.init(root, link := linked_archive(root, {"a/1.jpg": b"1"}))
    link.unlink()
    write_files(link, FILES)
    return root


def test_a_clone_without_the_archive_can_pull_retrain_and_restore(project, tmp_path):
    run(project, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    run(project, "dvc", "repro")
    old = commit(project)
    run(project, "dvc", "push")
    newer = FILES | {"red/new.jpg": encode(picture(77)), "blue/00.jpg": encode(picture(78))}
    write_files(project / "images", newer)
    run(project, "dvc", "repro")
    commit(project)
    run(project, "dvc", "push")

    clone = tmp_path / "clone"
    run(tmp_path, "git", "clone", "--quiet", project, clone)
    give_identity(clone)
    assert "`dvc freeze survey ingest`" in run(clone, "dvc", "repro", status=255)
    run(clone, "dvc", "pull")
    run(clone, "dvc", "freeze", "survey", "ingest")
    set_params(clone, train__seeds=[1, 2], train__arms=["raw"], **QUICK)
    output = run(clone, "dvc", "repro", RENNET_CACHE=str(tmp_path / "other cache"))
    cells = [f"train@resnet18.a1_in1k-raw-{seed}" for seed in (1, 2)]
    assert stages_run(output) == [
        *("decisions", "cleanse", *cells, "baselines", "cross_validate"),
        *("evaluate", "truth", "report", "headline"),
    ]
    assert "Frozen, so changes to their inputs are not seen: survey, ingest" in output
    seeds = pl.read_csv((clone / "data/result_tables/seeds.csv").read_bytes())
    top1 = seeds.filter(model="resnet18.a1_in1k", label_space="raw")["top1"]
    assert metrics(clone, "summary")["top1"] == pytest.approx(top1.sum() / 2, abs=1e-5)
    run(clone, "rennet", "restore", tmp_path / "newer")
    assert read_files(tmp_path / "newer") == newer

    run(clone, "git", "checkout", "--quiet", "--force", old)
    run(clone, "dvc", "pull", "--force")
    run(clone, "rennet", "restore", tmp_path / "older")
    assert read_files(tmp_path / "older") == FILES


def test_repro_exp_run_and_exp_apply_lose_nothing_of_the_users(project):
    run(project, "dvc", "repro")
    assert ledger_of(project).filter(path="red/cut off.jpg")["reason"].item() == "damaged_image"
    assert read_files(project / "images") == FILES
    output = run(project, "dvc", "exp", "run", "--temp", "-n", "old", "-S", "label_space=rescored")
    assert stages_run(output) == ["survey", "decisions", "headline"]
    assert read_files(project / "images") == FILES

    grown = FILES | {"red/.DS_Store": b"new since the experiment"}
    write_files(project / "images", grown)
    assert not [stage for stage in stages_run(run(project, "dvc", "repro")) if "@" in stage]
    edit = b"raw,canonical\ngreen,cold\nblue,cold\n"
    (project / "curation/merges.csv").write_bytes(edit)
    run(project, "dvc", "repro", "decisions")
    run(project, "dvc", "exp", "apply", "old")
    assert metrics(project, "summary")["label_space"] == "rescored"
    assert read_files(project / "images") == grown
    assert edit in read_files(project / "curation/.history/merges").values()


def test_a_zip_with_a_wrapper_and_an_empty_cache_give_the_same_results(project, tmp_path):
    with zipfile.ZipFile(tmp_path / "scrape.zip", "w") as zipped:
        for path, data in reversed(FILES.items()):
            zipped.writestr(f"scrape/{path}", data)
            zipped.writestr(f"__MACOSX/scrape/{path}", b"resource fork")
    rennet.init(tmp_path / "zipped", tmp_path / "scrape.zip")
    run(project, "dvc", "repro")
    run(tmp_path / "zipped", "dvc", "exp", "run", RENNET_CACHE=str(tmp_path / "cache"))
    for folder in ("data/arms", "data/runs"):
        assert read_files(tmp_path / "zipped" / folder) == read_files(project / folder)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (None, "images does not exist"),
        ({}, "images is empty"),
        ({"a/1.jpg": b"<html>"}, "no readable image inside a class folder. Its files: 1 not_an_im"),
        (tinted_files(12, ["red"]), "a single class, 'red'"),
        (
            {
                f"{'test/unknown' if 'blue' in p else 'train'}/{p}": d
                for p, d in tinted_files(2).items()
            },
            "No label of the archive's test set is in its training set",
        ),
        (tinted_files(3), "No class has 10 distinct images"),
    ],
)
def test_an_unusable_archive_gives_a_clear_error(project, files, message):
    shutil.rmtree(project / "images")
    if files is not None:
        write_files(project / "images", files)
    assert message in run(project, "dvc", "repro", status=255)


def test_weights_that_cannot_be_downloaded_give_a_clear_error(project, tmp_path, empty_cache):
    offline = {"HF_HUB_CACHE": str(tmp_path / "no weights"), "HF_HUB_OFFLINE": "1"}
    output = run(project, "dvc", "repro", status=255, **offline)
    assert "error: The weights of ViT-B-32-quickgelu (openai) could not be downloaded" in output
    run(project, "dvc", "repro", "zero_shot")
    output = run(project, "dvc", "repro", status=255, **offline)
    assert "out of probe.more_encoders and cleanse.probes" in output
    set_params(project, probe__arms=[], probe__more_encoders=[], train__arms=["raw"], **QUICK)
    output = run(project, "dvc", "repro", status=255, **offline)
    assert "error: The weights of resnet18.a1_in1k could not be downloaded" in output


def test_a_bad_param_stops_the_first_stage(project):
    output = run(project, "dvc", "exp", "run", "-S", "label_space=merged", status=255)
    assert stages_run(output) == ["survey"]
    assert "label_space is 'merged'. It must be one of: raw, rescored, retrained." in output


@pytest.mark.parametrize("command", ["repro", "exp run"])
def test_an_archive_kept_in_data_raw_is_refused_and_not_wiped(project, command):
    write_files(project / "data/raw", FILES)
    set_params(project, archive="data/raw")
    assert "overlaps data/raw/snapshot" in run(project, "dvc", *command.split(), status=255)
    assert read_files(project / "data/raw") == FILES


def test_an_archive_that_git_tracks_is_refused_until_it_is_not(project):
    run(project, "git", "add", "--force", "images")
    assert "git rm -r --cached images" in run(project, "dvc", "repro", "survey", status=255)
    run(project, "git", "rm", "-r", "--cached", "images")
    run(project, "dvc", "repro", "survey")


def test_a_changed_weights_file_is_seen(project, tmp_path):
    set_params(project, embed__pretrained=str(tmp_path / "own.safetensors"))
    seen = set()
    for content in (b"one", b"another"):
        (tmp_path / "own.safetensors").write_bytes(content)
        run(project, "python", "src/stage.py", "survey")
        seen.add((project / "data/weights.txt").read_text())
    assert len(seen) == 2
