import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from rennet.base import workers
from rennet.numerics.logistic import fit_path
from rennet.training.probe import fit_probe

CS = [0.0001, 0.01, 1.0]


def blobs(targets, classes, spread):
    rng = np.random.default_rng(0)
    return rng.normal(size=(classes, 30))[targets] + spread * rng.normal(size=(len(targets), 30))


def test_the_probe_is_scikit_learns_best_on_val():
    targets = np.random.default_rng(1).choice(5, 600, p=[0.4, 0.3, 0.1, 0.1, 0.1])
    features = blobs(targets, 5, spread=3)
    train, val = np.arange(200), np.arange(200, 600)
    model = fit_probe(features, targets, {"train": train, "val": val}, 5, CS)
    plain = [make_pipeline(StandardScaler(), LogisticRegression(C=c)) for c in CS]
    best = max(
        (one.fit(features[train], targets[train]) for one in plain),
        key=lambda one: one.score(features[val], targets[val]),
    )
    assert model.c == best[-1].C
    assert model.probs(features) == pytest.approx(best.predict_proba(features), abs=0.01)


@pytest.mark.parametrize("trained", [[0, 2, 4], [1, 3], [2]])
def test_columns_stay_aligned_when_classes_have_no_training_image(trained):
    targets = np.arange(100) % 5
    features, seen = blobs(targets, 5, spread=0.1), np.flatnonzero(np.isin(targets, trained))
    probs = fit_probe(features, targets, {"train": seen, "val": seen}, 5, CS).probs(features)
    assert (probs[seen].argmax(axis=1) == targets[seen]).all()
    assert np.flatnonzero(probs.sum(axis=0)).tolist() == trained


@pytest.mark.parametrize(("classes", "balanced"), [(2, False), (2, True), (6, True)])
def test_each_model_of_the_path_is_scikit_learns(classes, balanced):
    targets = np.random.default_rng(1).geometric(0.6, 2500).clip(1, classes) - 1
    features = blobs(targets, classes, spread=4) @ np.random.default_rng(2).random((30, 30))
    features[:, 3] = 7
    for model in fit_path(features, targets, classes, CS, balanced):
        weight = "balanced" if balanced else None
        exact = LogisticRegression(C=model.c, class_weight=weight, solver="newton-cholesky")
        plain = make_pipeline(StandardScaler(), exact).fit(features, targets)
        assert model.probs(features) == pytest.approx(plain.predict_proba(features), abs=0.01)


def test_the_number_of_cores_changes_no_bit(monkeypatch):
    targets = np.arange(5000) % 40
    features, found = blobs(targets, 40, spread=3), set()
    for cores in (1, 3):
        monkeypatch.setattr(workers, "core_count", lambda cores=cores: cores)
        with threadpool_limits(cores):
            found.add(list(fit_path(features, targets, 40, CS))[-1].probs(features).tobytes())
    assert len(found) == 1
