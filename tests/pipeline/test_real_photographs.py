"""`rennet init` and `dvc repro`, with no other setting, against other people's figures."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import StratifiedKFold

import rennet
from helpers import ledger_of, metrics, run
from rennet.numerics.logistic import fit_path


def probe(features, targets, train, test, c):
    [model] = fit_path(features[train], targets[train], targets.max() + 1, [c])
    return model.probs(features[test])


def labelled(paths):
    return rennet.embed(paths), *np.unique([p.parent.name for p in paths], return_inverse=True)


def test_cheese(shared, tmp_path):
    run(tmp_path, "rennet", "init", ".", "--archive", shared / "cheese")
    run(tmp_path, "dvc", "repro")
    summary = metrics(tmp_path, "summary")
    assert (len(ledger_of(tmp_path)), summary["classes"], summary["synthetic"]) == (772, 37, False)
    assert summary["top1"] == pytest.approx(0.56, abs=0.095)  # Two standard errors on 111 images.
    assert "errors" not in json.loads(run(tmp_path, "dvc", "plots", "show", "--json"))


def test_grocery(shared, tmp_path):
    grocery = shared / "grocery"
    run(tmp_path, "rennet", "init", ".", "--archive", grocery, "--map", grocery / "merge_map.csv")
    run(tmp_path, "dvc", "repro")
    test = {path.relative_to(grocery).as_posix() for path in grocery.glob("test/*/*")}
    assert set(ledger_of(tmp_path).filter(fate="test")["path"]) == test
    scores = metrics(tmp_path, "evaluation")["probe"]
    reference = {"raw": 0.820, "argmax_mapped": 0.894, "rescored": 0.897, "retrained": 0.903}
    assert {space: scores[space]["top1"] for space in reference} == pytest.approx(
        reference, abs=0.03
    )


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
