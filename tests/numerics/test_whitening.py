import numpy as np
import pytest
from sklearn.decomposition import PCA

from rennet.numerics.whitening import BLOCK, Whitening


def test_whitening_matches_scikit_learns_across_several_blocks():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2 * BLOCK + 7, 6)) @ rng.normal(size=(6, 6)) + 5
    whitening, pca = Whitening.fit(rows, divisor=len(rows) - 1), PCA(whiten=True).fit(rows)
    assert whitening.eigenvalues[::-1] == pytest.approx(pca.explained_variance_)
    # An axis may point either way.
    white = whitening.apply(rows, ridge=0)[:, ::-1]
    assert np.abs(white) == pytest.approx(np.abs(pca.transform(rows)), abs=1e-4)


def test_a_ridge_keeps_axes_with_no_variance_finite():
    rows = np.random.default_rng(0).normal(size=(3, 50)).astype(np.float32)
    assert np.isfinite(Whitening.fit(rows).apply(rows + 1, ridge=1e-12)).all()
