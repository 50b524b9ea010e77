import numpy as np
import pytest
from scipy.stats import false_discovery_control

from rennet.numerics.paired import discoveries, paired_difference


def test_with_independent_images_it_is_bonett_and_prices_interval():
    won, lost, images = 40, 22, 600
    changes = np.repeat([1.0, -1.0, 0.0], [won, lost, images - won - lost])
    up, down = (won + 1) / (images + 2), (lost + 1) / (images + 2)
    half = 1.96 * np.sqrt((up + down - (up - down) ** 2) / (images + 2))
    found = paired_difference(changes, np.arange(images))
    assert found.value == pytest.approx(18 / 600)
    assert (found.low, found.high) == pytest.approx((up - down - half, up - down + half), abs=1e-4)
    assert found.p < 0.05


@pytest.mark.parametrize(("scenes", "frames"), [(15, 1), (200, 1), (40, 8)])
def test_the_interval_covers_the_truth_when_a_scenes_images_change_together(scenes, frames):
    random, covered = np.random.default_rng(0), []
    for _ in range(500):
        changes = random.choice([1.0, -1.0, 0.0], scenes, p=[0.15, 0.05, 0.8]).repeat(frames)
        found = paired_difference(changes, np.arange(scenes).repeat(frames))
        covered.append(found.low <= 0.1 <= found.high)
    assert np.mean(covered) > 0.92


def test_one_scene_says_nothing():
    found = paired_difference(np.ones(50), np.zeros(50, int))
    assert (found.value, found.low, found.high, found.p) == (1, -1, 1, 1)


def test_discoveries_are_scipys():
    for power in (1, 3, 6):
        p_values = np.random.default_rng(power).random(60) ** power
        assert (discoveries(p_values) == (false_discovery_control(p_values) <= 0.05)).all()
