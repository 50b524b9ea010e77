"""A finished project through real DVC, as a colleague has it: frozen, or on another system."""

import json
import shutil

import polars as pl

from helpers import read_files, run, stages_run, write_files


def test_with_survey_frozen_one_run_after_an_apply_uses_the_users_decisions(finished, tmp_path):
    project = shutil.copytree(finished, tmp_path / "project", symlinks=True)
    run(project, "dvc", "freeze", "survey", "ingest")
    run(project, "dvc", "exp", "save", "--name", "old")
    write_files(project, {"curation/merges.csv": (own := b"raw,canonical\n007,mine\n")})
    run(project, "dvc", "exp", "apply", "old")
    output = run(project, "dvc", "repro", "canonicalize")
    assert stages_run(output) == ["decisions", "canonicalize"]
    assert (project / "curation/merges.csv").read_bytes() == own
    assert pl.read_csv(project / "data/merge_map.csv").filter(raw="007")["canonical"][0] == "mine"


def test_windows_line_ends_and_a_file_browsers_files_outdate_nothing(finished, tmp_path):
    clone = tmp_path / "clone"
    run(tmp_path, "git", "clone", "--quiet", "--config", "core.autocrlf=true", finished, clone)
    assert b"\r\n" in (clone / "params.yaml").read_bytes()
    run(clone, "dvc", "cache", "dir", "--local", finished / ".dvc/cache")
    run(clone, "dvc", "config", "--local", "cache.type", "copy")
    run(clone, "dvc", "checkout")
    assert read_files(clone / "metrics") == read_files(finished / "metrics")
    for folder in (".", "curation", "data/raw/snapshot", "data/runs", "data/audit_tables"):
        write_files(clone / folder, dict.fromkeys([".DS_Store", "Thumbs.db", "._a"], b"1"))
    assert run(clone, "git", "status", "--porcelain") == ""
    always = ["always changed"]
    assert json.loads(run(clone, "dvc", "status", "--json")) == {
        "survey": always,
        "decisions": always,
    }
