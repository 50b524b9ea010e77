import numpy as np
import pytest

from rennet.searching import layout


def test_images_outside_the_sample_are_placed_among_their_own_kind():
    rng = np.random.default_rng(0)
    kinds = rng.integers(4, size=400)
    places = layout.lay_out(
        np.eye(20, dtype="f4")[kinds] + rng.normal(0, 0.1, (400, 20)), sample=80
    )
    distances = np.linalg.norm(places[:, None] - places, axis=2) + 9 * np.eye(400)
    assert (kinds[distances.argmin(axis=1)] == kinds).all()
    assert (places.min(), places.max()) == (0, 1)


@pytest.mark.parametrize("features", [np.ones((0, 8)), np.eye(3), np.ones((9, 8)), np.eye(4)])
def test_few_or_identical_images_still_get_places(features):
    places = layout.lay_out(features.astype("f4"))
    assert places.shape == (len(features), 2)
    assert np.isfinite(places).all()


def test_a_layout_is_made_once_for_the_same_features(empty_cache, monkeypatch):
    first = layout.cached_layout(np.eye(3, dtype="f4"))
    monkeypatch.setattr(layout, "lay_out", lambda features: np.zeros((len(features), 2), "f4"))
    assert (layout.cached_layout(np.eye(3, dtype="f4")) == first).all()
    assert not layout.cached_layout(2 * np.eye(3, dtype="f4")).any()
