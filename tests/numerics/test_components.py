import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from rennet.numerics.components import component_roots


@pytest.mark.parametrize("edges", [0, 1, 30, 60, 300])
def test_each_row_gets_the_lowest_row_of_scipys_component(edges):
    pairs = np.random.default_rng(edges).integers(100, size=(edges, 2))
    graph = np.zeros((100, 100), bool)
    graph[pairs[:, 0], pairs[:, 1]] = True
    ids = connected_components(graph, directed=False)[1].tolist()
    assert component_roots(100, pairs).tolist() == [ids.index(id) for id in ids]


@pytest.mark.parametrize("row", [-1, 3])
def test_a_row_outside_the_graph_is_refused(row):
    with pytest.raises(IndexError):
        component_roots(3, np.array([[0, row]]))
