"""A project with no merges and no fine-tuning, whose archive's own split leaks."""

import pytest

import rennet
from helpers import ledger_of, set_params, tinted_files, write_files
from rennet.stages import run_stage
from reporting import captions, drawn_plots, open_report, section

STAGES = (
    "survey, decisions, ingest, fingerprint, embed, embed_more, off_topic, filter, group, "
    "canonicalize, split, cleanse, zero_shot, probe raw, probe canonical, probe cleansed, "
    "baselines, cross_validate, mistakes, audit, evaluate, truth, report, headline"
)


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    """Of its 12 test images, 6 are in train too, and one of those twice."""
    folder, files = tmp_path_factory.mktemp("leaky"), {}
    for path, data in tinted_files(16).items():
        number = int(path[-6:-4])
        if number < 4:
            files[f"test/{path}"] = data
        if number > 1:
            files[f"train/{path}"] = data
    files["train/red/again.jpg"] = files["test/red/02.jpg"]
    rennet.init(folder / "project", write_files(folder / "images", files))
    set_params(folder / "project", probe__more_encoders=[], cleanse__probes=["embed"])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder / "project")
        for stage in STAGES.split(", "):
            run_stage(*stage.split())
    return folder / "project"


def test_leaks_that_were_removed_are_the_largest_problem(leaky, page, tmp_path):
    assert len(ledger_of(leaky).filter(reason="copy_of_test")) == 7
    report = open_report(page, leaky / "data/report.html", tmp_path)
    problem = "Leaks. 6 of the archive's own 12 test images had a copy in another split."
    assert report.locator(".panel li").first.inner_text().startswith(problem)
    assert f"1. {problem}" in (leaky / "data/summary.txt").read_text("utf-8")
    assert "leaked 6 of 12 test images" in report.locator(".banner").inner_text()
    assert "merge" not in report.locator("section").first.inner_text()

    leaks = section(report, "Leaks")
    pairs = [captions(box) for box in leaks.locator(".set").all()]
    assert len(pairs) == 6 and leaks.locator("table").count() == 0
    for (kept, tested), (dropped, trained) in pairs:
        assert (kept, dropped) == ("kept in test", "dropped: copy of test")
        assert trained == tested.replace("test", "train")


def test_no_plot_is_empty(leaky):
    classes = drawn_plots(leaky)["data/plots/classes.csv"]
    assert classes["panel"].n_unique() == 2 and set(classes["name"]) == {"red", "green", "blue"}
