"""`rennet init` and `dvc repro`, with no other setting, against other people's figures."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import StratifiedKFold

import rennet
from helpers import ledger_of, metrics, run
from rennet.numerics.logistic import fit_path

NO_LEAKS = {"exact": 0, "copy": 0, "scene": 0}


def probe(features, targets, train, test, c):
    [model] = fit_path(features[train], targets[train], targets.max() + 1, [c])
    return model.probs(features[test])


def labelled(paths):
    return rennet.embed(paths), *np.unique([p.parent.name for p in paths], return_inverse=True)


def on_test(cell):
    """A cell's probabilities on the test set, its classes, and the images' raw labels."""
    rows = pl.read_parquet(cell / "predictions.parquet").filter(fate="test")
    classes = json.loads((cell / "model.json").read_bytes())["classes"]
    return rows["probs"].to_numpy(), np.array(classes), rows["label"].to_numpy()


def test_cheese(shared, tmp_path):
    run(tmp_path, "rennet", "init", ".", "--archive", shared / "cheese")
    run(tmp_path, "dvc", "repro")
    summary = metrics(tmp_path, "summary")
    assert (len(ledger_of(tmp_path)), summary["classes"], summary["synthetic"]) == (772, 37, False)
    assert summary["top1"] == pytest.approx(0.64, abs=0.095)  # Two standard errors on 111 images.
    merges = pl.read_csv(tmp_path / "data/merge_map.csv")
    assert merges["canonical"].equals(merges["raw"]) and merges["proposed"].n_unique() == 36
    assert metrics(tmp_path, "audit")["leaks"] == {"test": NO_LEAKS, "val": NO_LEAKS}
    assert "errors" not in json.loads(run(tmp_path, "dvc", "plots", "show", "--json"))


def test_grocery(shared, tmp_path):
    grocery = shared / "grocery"
    run(tmp_path, "rennet", "init", ".", "--archive", grocery, "--map", grocery / "merge_map.csv")
    run(tmp_path, "dvc", "repro")
    test = {path.relative_to(grocery).as_posix() for path in grocery.glob("test/*/*")}
    assert set(ledger_of(tmp_path).filter(fate="test")["path"]) == test
    assert metrics(tmp_path, "audit")["leaks"]["val"] == NO_LEAKS

    # The last three lie within a point of each other, so each is also counted again, exactly.
    coarse = dict(pl.read_csv(grocery / "merge_map.csv").rows())
    probs, classes, labels = on_test(tmp_path / "data/runs/probe-raw")
    truth, mapped = (np.array([coarse[name] for name in names]) for names in (labels, classes))
    sums = probs @ (mapped[:, None] == np.unique(mapped))
    again, merged, _ = on_test(tmp_path / "data/runs/probe-canonical")
    counted = {
        "raw": np.mean(classes[probs.argmax(1)] == labels),
        "argmax_mapped": np.mean(mapped[probs.argmax(1)] == truth),
        "rescored": np.mean(np.unique(mapped)[sums.argmax(1)] == truth),
        "retrained": np.mean(merged[again.argmax(1)] == truth),
    }
    scores = metrics(tmp_path, "evaluation")["probe"]
    assert {space: scores[space]["top1"] for space in counted} == pytest.approx(counted)
    # The published reference is CLIP alone, which the test with all of train checks.
    assert counted["raw"] > 0.84 - 0.01  # The target, less what a CPU's precision can move it.
    assert min(counted["rescored"], counted["retrained"]) > 0.903
    assert counted["rescored"] > counted["argmax_mapped"] - 0.01
    assert scores["one_encoder"]["top1"] < counted["raw"]


def test_cheese_in_six_folds(shared):
    features, _, y = labelled(sorted(shared.glob("cheese/*/*")))
    folds = StratifiedKFold(6, shuffle=True, random_state=0).split(features, y)
    top1 = [np.mean(probe(features, y, a, b, 0.1).argmax(1) == y[b]) for a, b in folds]
    assert np.mean(top1) == pytest.approx(0.56, abs=0.02)


def test_grocery_with_all_of_train_and_split_by_filename(shared):
    paths = sorted(shared.glob("grocery/t*/*/*"))
    features, names, y = labelled(paths)
    train = np.array([path.parts[-3] == "train" for path in paths])
    coarse = dict(pl.read_csv(shared / "grocery/merge_map.csv").rows())
    canonical, g = np.unique([coarse[name] for name in names], return_inverse=True)
    raw, again = (probe(features, targets, train, ~train, 0.1) for targets in (y, g[y]))
    found = rennet.decompose(
        raw, y[~train], coarse, classes=names, retrained=again, retrained_classes=canonical
    )
    figures = [found.raw, found.argmax_mapped, found.rescored, found.retrained]
    assert figures == pytest.approx([0.820, 0.894, 0.897, 0.903], abs=0.01)

    half = np.random.default_rng(0).permutation(len(y)) < len(y) // 2
    leaky = np.mean(probe(features, y, half, ~half, 1.0).argmax(1) == y[~half])
    assert leaky == pytest.approx(0.956, abs=0.015)
