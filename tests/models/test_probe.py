import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rennet.models.probe import fit_probe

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
