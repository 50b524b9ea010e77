import polars as pl

from helpers import ledger_of, metrics, run, tinted_files, write_files


def test_groups_from_a_pattern_stay_apart_through_a_whole_run(tmp_path):
    files = {
        f"{path.rpartition('/')[0]}/patient{number % 9}_{number}.jpg": data
        for number, (path, data) in enumerate(tinted_files().items())
    }
    write_files(tmp_path / "scans", files)
    run(tmp_path, "rennet", "init", "p", "--archive", "scans", "--group-pattern", r"patient(\d+)")
    output = run(project := tmp_path / "p", "dvc", "repro")

    kept = ledger_of(project).filter(pl.col("fate") != "dropped")
    assert kept["user_group"].equals(kept["path"].str.extract(r"patient(\d+)"))
    assert len(kept.unique(["user_group", "fate"])) == 9
    assert "Test images that share one with train: 0." in output
    assert metrics(project, "audit")["user_groups"]["ignored"]["sharing_with_train"] > 0
    assert "group_p" in pl.read_csv(project / "data/result_tables/table4.csv").columns
    assert "Ignoring your groups" in (project / "data/report.html").read_text(encoding="utf-8")
    path, name = kept["path", "user_group"].row(0)
    assert f"Your group: {name}." in run(project, "rennet", "explain", path)
