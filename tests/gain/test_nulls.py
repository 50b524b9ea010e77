import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rennet.gain.null_kernel import Maps, always_right, count_hits
from rennet.gain.nulls import compare_merges, greedy_recovery
from rennet.gain.outputs import Outputs


def dense_hits(probs, labels, groups):
    """Rescored and argmax-mapped hits, by one product. A group takes its lowest member's place."""
    g = np.arange(probs.shape[1])
    for members in groups:
        g[members] = min(members)
    sums = np.where(np.bincount(g, minlength=len(g)) > 0, probs @ np.eye(len(g))[g], -1)
    return (sums.argmax(1) == g[labels]).sum(), (g[probs.argmax(1)] == g[labels]).sum()


def model(rng, images, classes):
    labels = rng.integers(classes, size=images)
    logits = rng.normal(size=(images, classes)) + 1.5 * np.eye(classes)[labels]
    return np.exp(logits) / np.exp(logits).sum(1, keepdims=True), labels


@given(st.integers(0, 2**32), st.integers(1, 300), st.integers(9, 300))
def test_the_kernel_equals_a_dense_product_even_with_ties(seed, images, classes):
    rng = np.random.default_rng(seed)
    probs = (
        rng.integers(0, 4, (images, classes)) * (rng.random((images, classes)) < 5 / classes) / 16
    )
    labels, starts = rng.integers(classes, size=images), np.array([0, 4, 6, 9])
    members = np.array([rng.permutation(classes)[:9] for _ in range(5)], dtype=np.uint16)
    merged = rng.random((5, 3)) < 0.8
    settled = always_right(Outputs(probs), labels)
    hits = count_hits(Outputs(probs), labels, Maps(members, starts, merged), settled)
    for m in range(5):
        groups = [
            group
            for group, on in zip(np.split(members[m], starts[1:-1]), merged[m], strict=True)
            if on
        ]
        assert (hits["rescored"][m], hits["argmax_mapped"][m]) == dense_hits(probs, labels, groups)


def test_every_comparison_equals_its_slow_definition():
    rng = np.random.default_rng(0)
    probs, labels = model(rng, 600, 20)
    labels[:200] = rng.integers(4, size=200)  # So that the merged entries are the frequent ones.
    groups = [np.array([0, 5, 9]), np.array([1, 2]), np.array([3, 7])]
    found = compare_merges(
        Outputs(probs), labels, groups, ["alias", "coarsening", "alias"], 4000, 0
    )

    def gain(groups):
        return (
            np.array(dense_hits(probs, labels, groups)) - dense_hits(probs, labels, [])[0]
        ) / 600

    assert list(found.observed.values()) == pytest.approx(gain(groups))
    assert list(found.by_kind.values()) == pytest.approx(
        [gain(groups[::2])[0], gain(groups[1:2])[0]]
    )
    without = [gain(groups[:i] + groups[i + 1 :])[0] for i in range(3)]
    assert found.by_group == pytest.approx(gain(groups)[0] - without)
    assert sum(found.three_way.values()) == pytest.approx(found.observed["argmax_mapped"])
    for nulls, pool in (
        (found.matched, np.concatenate(groups)),
        (found.permute_all, np.arange(20)),
    ):
        slow = np.array([gain(np.split(rng.permutation(pool)[:7], [3, 5])) for _ in range(2000)])
        for rule, gains, observed in zip(nulls, slow.T, gain(groups), strict=True):
            assert nulls[rule].mean == pytest.approx(gains.mean(), abs=gains.std() / 9)
            assert nulls[rule].sd == pytest.approx(gains.std(), rel=0.1)
            assert nulls[rule].p == pytest.approx(np.mean(gains >= observed - 1e-9), abs=0.05)


def test_a_random_map_gives_uniform_p_values():
    rng = np.random.default_rng(0)
    probs, labels = model(rng, 4000, 30)
    values = []
    for seed in range(200):
        groups = np.split(rng.permutation(30)[:24], 4)
        found = compare_merges(Outputs(probs), labels, groups, ["alias"] * 4, 99, seed)
        values.append([found.matched["rescored"].p, found.permute_all["rescored"].p])
    for p in np.transpose(values):
        assert stats.kstest(p, "uniform").pvalue > 0.01


def test_the_greedy_merge_finds_planted_confusions():
    errors = (
        [(0, 1)] * 9 + [(2, 1)] * 5 + [(2, 0)] * 2 + [(4, 5)] * 7 + [(3, 4)] * 1 + [(3, 3)] * 50
    )
    top, labels = np.transpose(errors)
    assert greedy_recovery(top, labels, 7, np.array([2, 3])) == 9 + 5 + 2 + 7
