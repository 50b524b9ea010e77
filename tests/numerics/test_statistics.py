import numpy as np
import pytest
from scipy import stats

import rennet
from rennet.numerics.statistics import across_seeds, bootstrap, paired_gain, sign_flips, wilson


@pytest.mark.parametrize(
    ("lost", "won", "p"),
    [
        (322, 363, 0.126),
        (317, 328, 0.694),
        (302, 354, 0.0464),
        (279, 333, 0.0321),
        (319, 307, 0.660),
        (429, 213, 1.06e-17),
        (32, 259, 2.59e-45),
        (32, 98, 5.61e-09),
        (0, 0, 1.0),
    ],
)
def test_mcnemar_gives_the_papers_values(lost, won, p):
    assert float(f"{rennet.mcnemar(lost, won):.3g}") == p


@pytest.mark.parametrize(("lost", "won"), [(0, 1), (7, 7), (3, 70), (322, 363)])
def test_mcnemar_is_scipys_binomial_test(lost, won):
    assert rennet.mcnemar(lost, won) == pytest.approx(stats.binomtest(lost, lost + won).pvalue)


def test_seeds_that_all_change_nothing_have_a_p_value_of_one():
    assert across_seeds(np.zeros(3)).p == 1


def test_the_seed_test_is_scipys():
    differences = np.random.default_rng(0).normal(0.3, 1, 6)
    found, expected = across_seeds(differences), stats.ttest_1samp(differences, 0)
    assert (found.p, found.low, found.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )
    assert across_seeds(differences[:1]) is None


def clustered_changes(rng, count=400):
    """Images of one scene share their outcome. The planted gain is 0.12 - 0.04."""
    scenes = np.repeat(np.arange(count), rng.integers(1, 8, count))
    return rng.choice([1.0, -1.0, 0.0], count, p=[0.12, 0.04, 0.84])[scenes], scenes


def test_the_bootstrap_equals_resampling_the_scenes_one_by_one():
    rng = np.random.default_rng(0)
    values, scenes = clustered_changes(rng)
    sums, sizes = np.bincount(scenes, values), np.bincount(scenes)
    drawn = rng.integers(400, size=(20_000, 400))
    expected = np.quantile(sums[drawn].sum(1) / sizes[drawn].sum(1), [0.025, 0.975])
    assert bootstrap(values, scenes, 20_000, 0) == pytest.approx(expected, abs=0.002)


def test_the_bootstrap_covers_a_planted_gain_at_its_stated_rate():
    rng = np.random.default_rng(0)
    by_scene = by_image = 0
    for seed in range(1000):
        values, scenes = clustered_changes(rng)
        low, high = bootstrap(values, scenes, 1000, seed)
        by_scene += low <= 0.08 <= high
        low, high = bootstrap(values, np.arange(len(values)), 1000, seed)
        by_image += low <= 0.08 <= high
    assert 930 <= by_scene <= 970  # Three standard errors.
    assert by_image < 800


def gain_of(*wins):
    after = np.arange(500) < np.array(wins)[:, None]
    return paired_gain(np.zeros_like(after), after, np.arange(500), 2000, 0)


def test_a_gain_is_clear_only_when_every_test_agrees():
    assert gain_of(5).low > 0 and not gain_of(5).clear
    assert gain_of(30).clear
    assert gain_of(60, 5).low > 0 and not gain_of(60, 5).clear
    assert gain_of(30, 32, 28).clear
    assert not gain_of(4, 4).clear


def test_the_sign_flip_test_is_mcnemars_on_lone_images_and_counts_a_scene_once():
    changes = np.repeat([1.0, -1.0, 0.0], [30, 18, 52])
    assert sign_flips(changes, np.arange(100), 0) == pytest.approx(rennet.mcnemar(18, 30), abs=0.01)
    assert sign_flips(np.ones(99), np.arange(99) % 3, 0) == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(
    ("right", "count"), [(0, 1), (1, 1), (0, 70), (3, 70), (70, 70), (94, 104)]
)
def test_wilson_is_scipys(right, count):
    expected = stats.binomtest(right, count).proportion_ci(method="wilson")
    assert wilson(right, count) == pytest.approx(tuple(expected), abs=1e-12)
