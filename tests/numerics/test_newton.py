import numpy as np
import pytest
from scipy.optimize import lsq_linear

from rennet.numerics.newton import minimize_in_box


@pytest.mark.parametrize("seed", range(40))
def test_it_reaches_scipys_minimum_from_just_inside_a_bound(seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(9, 1)) + 0.2 * rng.normal(size=(9, 4))  # Correlated columns.
    wanted, low, high = 3 * rng.normal(size=9), np.zeros(4), np.full(4, 3.0)

    def squares(point):
        errors = matrix @ point - wanted
        return errors @ errors / 2, lambda: (matrix.T @ errors, matrix.T @ matrix)

    found = minimize_in_box(squares, np.array([1e-7, 1e-7, 1, 1]), low, high, 1e-6)
    best = lsq_linear(matrix, wanted, (low, high), "bvls")
    assert squares(found)[0] == pytest.approx(best.cost, abs=1e-3)
