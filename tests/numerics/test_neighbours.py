import numpy as np
import pytest

from rennet.numerics import neighbours
from rennet.numerics.neighbours import nearest, whiten


def clustered(count, width=32):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(count // 30, width))[rng.integers(count // 30, size=count)]
    vectors += 0.5 * rng.normal(size=vectors.shape)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def test_a_small_set_is_searched_exactly_whatever_the_batch(monkeypatch):
    vectors = clustered(600)
    expected = np.argsort(-vectors[:200] @ vectors[200:].T, axis=1)[:, :7]
    assert (nearest(vectors[:200], vectors[200:], 7) == expected).all()
    monkeypatch.setattr(neighbours, "SCORES_AT_ONCE", 1)
    assert (nearest(vectors[:200], vectors[200:], 7) == expected).all()
    assert nearest(vectors[:2], vectors[:3], 7).shape == (2, 3)


def test_a_large_set_is_searched_in_part_and_loses_few(monkeypatch):
    vectors, scored, keep_best = clustered(6000), [], neighbours._keep_best

    def counting(block, *rest):
        scored.append(block.size)
        keep_best(block, *rest)

    monkeypatch.setattr(neighbours, "_keep_best", counting)
    found = nearest(vectors, vectors, 10, seen=500)
    expected = np.argpartition(-vectors @ vectors.T, 10, axis=1)[:, :10]
    assert np.mean((found[:, :, None] == expected[:, None]).any(axis=2)) > 0.98
    assert sum(scored) < 6000**2 / 3


def test_whitening_stops_one_strong_direction_from_hiding_twins():
    rng = np.random.default_rng(0)
    originals = rng.normal(size=(1000, 64))
    features = np.concatenate([originals, originals + 0.3 * rng.normal(size=originals.shape)])
    features[1000:, 0] += 12  # All the twins had one edit.
    white = whiten(features)
    plain = (features / np.linalg.norm(features, axis=1, keepdims=True)).astype(np.float32)
    found = [np.mean(nearest(v[1000:], v, 2)[:, 1] == np.arange(1000)) for v in (plain, white)]
    assert found[0] < 0.5 and found[1] > 0.99
    assert np.linalg.norm(white, axis=1) == pytest.approx(1, abs=1e-5)
