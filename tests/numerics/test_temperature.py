import numpy as np
import pytest
from scipy.special import softmax
from sklearn.calibration import calibration_curve

from rennet.numerics.temperature import calibration_error, fit_temperature, log_probs, tempered


def calibrated_draw(images, classes=10, seed=0):
    """Logits, and labels that are drawn from their softmax."""
    rng = np.random.default_rng(seed)
    logits = 3 * rng.normal(size=(images, classes))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("planted", [0.005, 1, 6])
def test_a_planted_temperature_is_found(planted):
    logits, labels = calibrated_draw(4000)
    assert fit_temperature(planted * logits, labels) == pytest.approx(planted, rel=0.08)


def test_wrong_labels_and_a_class_that_was_never_seen_leave_it_calibrated():
    logits, labels = calibrated_draw(6000)
    labels[::10] = np.arange(600) % 11
    logits = log_probs(np.pad(softmax(3 * logits, axis=1), [(0, 0), (0, 1)]))
    probs = tempered(logits[3000:], fit_temperature(logits[:3000], labels[:3000]))
    assert calibration_error(probs, labels[3000:]) < 0.05 and not probs[:, 10].any()
    assert calibration_error(tempered(logits[3000:], 1), labels[3000:]) > 0.2


def test_a_few_images_that_are_all_right_do_not_make_the_model_certain():
    logits, labels = 50 * np.eye(8), np.arange(8)
    assert tempered(logits, fit_temperature(logits, labels)).max() == pytest.approx(0.9, abs=0.005)
    assert fit_temperature(logits[:0], labels[:0]) == 1


def test_the_calibration_error_weighs_scikit_learns_curve_by_its_bins():
    logits, labels = calibrated_draw(500)
    probs = softmax(2 * logits, axis=1)
    right, said = calibration_curve(probs.argmax(axis=1) == labels, probs.max(axis=1), n_bins=10)
    counts = np.histogram(probs.max(axis=1), 10, (0, 1))[0]
    expected = np.average(abs(right - said), weights=counts[counts > 0])
    assert calibration_error(probs, labels) == pytest.approx(expected)
