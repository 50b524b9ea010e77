"""A stored project of an earlier release, upgraded and run through real DVC."""

import pytest
from ruamel.yaml import YAML

import rennet
from helpers import commit, give_identity, ledger_of, read_files, run, set_params
from rennet.config import read_yaml

OWN_STAGE = {"cmd": "wc -l data/merge_map.csv > mine.txt", "deps": ["data/merge_map.csv"]}


def edit_pipeline(root, change):
    yaml = YAML()
    change(pipeline := yaml.load(root / "dvc.yaml"))
    yaml.dump(pipeline, root / "dvc.yaml")


def test_an_upgrade_keeps_the_split_the_decisions_and_the_models(stored, tmp_path):
    root, images = stored.root, tmp_path / "images"
    rennet.restore(images, project=root)
    set_params(root, archive=str(images))
    run(root, "git", "init", "--quiet")
    give_identity(root)
    commit(root)
    split, decisions = ledger_of(root)["path", "label", "fate"], read_files(root / "curation")
    models, guesses = read_files(root / "data/runs"), rennet.predict(images / "red", project=root)

    output = run(root, "dvc", "repro", status=255)
    [told] = [line for line in output.splitlines() if "rennet" in line.lower()]
    assert "run `rennet upgrade`" in told
    assert "`rennet pin`" in run(root, "rennet", "upgrade") and rennet.upgrade(root) == []
    assert read_files(root / "data/runs") == models
    assert rennet.predict(images / "red", project=root).equals(guesses)

    run(root, "dvc", "repro")
    assert ledger_of(root)["path", "label", "fate"].equals(split)
    assert all((root / "curation" / name).read_bytes() == data for name, data in decisions.items())
    again = rennet.predict(images / "red", project=root)
    assert again.filter(rank=1)["label"].equals(guesses.filter(rank=1)["label"])


def test_an_upgrade_rewrites_rennets_own_stages_and_keeps_the_users(tmp_path, capsys):
    rennet.init(tmp_path, "synthetic-sample")
    fresh, script = read_yaml(tmp_path / "dvc.yaml"), (tmp_path / "src/stage.py").read_bytes()

    def age(pipeline):
        stages = pipeline["stages"]
        stages["split"]["cmd"] += " --old"
        stages["split"]["outs"].append("data/obsolete.csv")
        stages["ingest"]["frozen"] = stages["cleanse"]["frozen"] = True
        stages["cleanse"]["outs"].remove("data/val_doubts.parquet")
        stages["retired"] = {"cmd": "python src/stage.py retired", "params": ["retired"]}
        stages["mine"] = OWN_STAGE
        pipeline["plots"] += [{"data/result_tables/nulls.csv": {"x": "gain"}}, "mine.csv"]
        pipeline["artifacts"] = {"model": {"path": "data/runs"}}
        del stages["audit"], pipeline["vars"]

    edit_pipeline(tmp_path, age)
    (tmp_path / "src/stage.py").write_text("print('an old script')\n")
    set_params(tmp_path, split__seed=7, split__retired=1, retired={"x": 1})
    assert sorted(rennet.upgrade(tmp_path)) == ["dvc.yaml", "params.yaml", "src/stage.py"]
    said = capsys.readouterr().err
    assert "does not use: 'retired', 'split.retired'" in said
    assert "cleanse is no longer frozen" in said

    fresh["stages"]["ingest"]["frozen"], fresh["stages"]["mine"] = True, OWN_STAGE
    own = {"plots": [*fresh["plots"], "mine.csv"], "artifacts": {"model": {"path": "data/runs"}}}
    assert read_yaml(tmp_path / "dvc.yaml") == fresh | own
    assert read_yaml(tmp_path / "params.yaml")["split"]["seed"] == 7
    assert (tmp_path / "src/stage.py").read_bytes() == script
    assert b"print('an old script')\n" in read_files(tmp_path / "curation/.history").values()
    assert rennet.upgrade(tmp_path) == []


def test_a_newer_releases_pipeline_is_neither_run_nor_rewritten(tmp_path):
    rennet.init(tmp_path, "synthetic-sample")
    edit_pipeline(tmp_path, lambda pipeline: pipeline["vars"][0].update(rennet_pipeline=999))
    assert "newer Rennet" in run(tmp_path, "python", "src/stage.py", "survey", status=2)
    with pytest.raises(rennet.RennetError, match="newer Rennet"):
        rennet.upgrade(tmp_path)
