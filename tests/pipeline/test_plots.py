"""`dvc plots` with merges, a filter and fine-tuning. test_leaky_archive.py has none of those."""

import shutil

import polars as pl

from rennet.accuracy.cross_validation import CV_SCHEMA, without_folds
from rennet.project.paths import CV_PREDICTIONS, Project
from rennet.stages import run_stage
from reporting import drawn_plots


def test_every_spec_draws_its_rows_with_the_papers_figures_among_them(finished):
    plots = drawn_plots(finished)
    curves, gains = plots["data/plots/curves.csv"], plots["data/plots/gains.csv"]
    epochs = pl.read_csv(finished / "data/result_tables/figure4.csv")
    by_epoch = curves.filter(pl.col("panel").str.contains("epoch"))
    assert len(epochs) and by_epoch["line"].to_list() == epochs["cell"].to_list()
    assert "../x" in gains["name"] and "filter" in plots["data/plots/scores.csv"]["line"]
    assert "‹img src=x>" in plots["data/plots/classes.csv"]["name"]


def test_with_nothing_cross_validated_no_plot_is_empty(finished, tmp_path, monkeypatch):
    project = Project(shutil.copytree(finished, tmp_path / "copy", symlinks=True))
    monkeypatch.chdir(project.root)
    project.write(CV_PREDICTIONS, CV_SCHEMA.to_frame())
    project.write_metrics("cross_validation", without_folds("It is too small."))
    for stage in ("mistakes", "report"):
        run_stage(stage)
    assert all(len(pl.read_csv(file)) for file in (project / "data/plots").iterdir())
    assert "nothing was cross-validated" in (project / "data/report.html").read_text("utf-8")
