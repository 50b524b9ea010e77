import numpy as np
import pytest

from rennet.numerics.statistics import clustered_error, paired_gain, share_interval, wilson

SIZES = 120 // np.arange(1, 31)
UNITS = np.repeat(np.arange(len(SIZES)), SIZES)


def test_with_one_value_per_unit_the_error_is_the_usual_one():
    values = np.random.default_rng(0).normal(size=50)
    assert clustered_error(values, np.arange(50)) == pytest.approx(values.std(ddof=1) / 50**0.5)


def test_the_interval_by_group_covers_the_truth_where_wilsons_does_not():
    rng, by_group, by_image = np.random.default_rng(0), [], []
    for _ in range(1000):
        right = rng.random(len(UNITS)) < rng.beta(4, 1, len(SIZES))[UNITS]
        for covered, units in ((by_group, UNITS), (by_image, None)):
            low, high = share_interval(right, units)
            covered.append(low <= 0.8 <= high)
    assert 0.9 < np.mean(by_group) < 0.99 and np.mean(by_image) < 0.7


def test_few_groups_give_a_wide_interval_even_if_every_image_is_right():
    right = np.ones(300, bool)
    assert share_interval(right, np.zeros(300, int)) == (0, 1)
    assert share_interval(right, np.arange(300) % 3)[0] < wilson(3, 3)[0]


def test_a_gain_in_two_groups_is_not_clear():
    before, images = np.zeros((1, len(UNITS)), bool), np.arange(len(UNITS))
    after = (UNITS < 2)[None]
    assert paired_gain(before, after, images, 500, 0).p < 1e-9
    gain = paired_gain(before, after, images, 500, 0, UNITS)
    # Of the four ways to flip two groups, two are as extreme.
    assert gain.p == pytest.approx(0.5, abs=0.02) and not gain.clear
