import numpy as np
import polars as pl
import pytest

from rennet.numerics.logistic import fit_path
from rennet.numerics.temperature import calibration_error
from rennet.training.class_centres import RIDGE, ClassCentres
from rennet.training.confidence import features_by_fate, fit_confidence

CLASSES, WIDTH = 5, 24
CENTRES = np.random.default_rng(0).normal(size=(2 * CLASSES, WIDTH))


def draw(rng, count, first=0, spread=2.0):
    targets = np.arange(count) % CLASSES
    features = CENTRES[first + targets] + spread * rng.normal(size=(count, WIDTH))
    return features.astype(np.float32), targets


def fitted(train, val, c=1.0):
    """A probe on the (features, targets) of `train`, and its confidence."""

    def refit(features, targets):
        return next(fit_path(features, targets, CLASSES, [c]))

    fates = ["train"] * len(train[1]) + ["val"] * len(val[1])
    arm = pl.DataFrame({"fate": fates, "target": np.hstack([train[1], val[1]]).astype(str)})
    order = np.argsort(arm["target"].to_numpy(), kind="stable")
    arm, features, probe = arm[order], np.vstack([train[0], val[0]])[order], refit(*train)
    by_fate = features_by_fate(arm, features)
    return probe, fit_confidence(arm, by_fate, probe.probs(by_fate["val"]), refit)


@pytest.mark.parametrize("c", [1e-4, 100])
def test_a_timid_and_a_bold_probe_are_calibrated_from_a_small_val(c):
    rng = np.random.default_rng(1)
    probe, confidence = fitted(draw(rng, 400), draw(rng, 40), c)
    features, targets = draw(rng, 5000)
    assert calibration_error(probe.probs(features), targets) > 0.07
    assert calibration_error(confidence.calibrated(probe.probs(features)), targets) < 0.05


def test_new_classes_are_unknown_and_a_twentieth_of_the_known_ones():
    rng, alarms = np.random.default_rng(2), []
    for _ in range(10):
        _, confidence = fitted(draw(rng, 90, spread=0.6), draw(rng, 10, spread=0.6))
        alarms.append(confidence.unknown(draw(rng, 2000, spread=0.6)[0]).mean())
        assert confidence.unknown(draw(rng, 500, CLASSES, 0.6)[0]).mean() > 0.9
    assert 0.03 < np.mean(alarms) < 0.07


def test_folds_that_share_scenes_are_left_out():
    rng = np.random.default_rng(3)
    bursts = [np.repeat(part, 10, axis=0) for part in draw(rng, 30)]
    probe, confidence = fitted(bursts, draw(rng, 300))
    features, targets = draw(rng, 5000)
    assert 0.02 < confidence.unknown(features).mean() < 0.08
    assert calibration_error(confidence.calibrated(probe.probs(features)), targets) < 0.07


def test_the_distance_is_a_cosine_after_regularised_whitening():
    features, targets = draw(np.random.default_rng(4), 200)
    x = features / np.linalg.norm(features, axis=1, keepdims=True)
    means = np.stack([x[targets == c].mean(axis=0) for c in range(CLASSES)])
    scatter = np.cov((x - means[targets]).T)
    metric = np.linalg.inv(scatter + RIDGE * np.trace(scatter) * np.eye(WIDTH))
    lengths = [np.sqrt(np.diag(rows @ metric @ rows.T)) for rows in (x, means)]
    expected = 1 - (x @ metric @ means.T / np.outer(*lengths)).max(axis=1)
    found = ClassCentres.fit(features, targets).distances(features)
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("images", [1, 3, CLASSES])
def test_one_image_of_each_class_or_none_is_enough(images):
    rng = np.random.default_rng(5)
    probe, confidence = fitted(draw(rng, images), draw(rng, CLASSES))
    features, _ = draw(rng, 10)
    probs = confidence.calibrated(probe.probs(features))
    assert probs[:, :images].sum(axis=1) == pytest.approx(1) and np.isfinite(confidence.threshold)
    assert len(confidence.centres.centres) == images
