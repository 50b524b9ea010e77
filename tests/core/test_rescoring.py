import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import recall_score

from rennet.core.rescoring import accuracy, argmax_mapped, rescored


def top(row, k):
    return sorted(range(len(row)), key=lambda c: (-row[c], c))[:k]


@given(st.integers(0, 2**32))
def test_every_score_equals_a_slow_count_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    probs = rng.integers(0, 4, (40, 14)) / 64
    labels, g = rng.integers(14, size=40), rng.permutation(np.arange(14) % 8)
    sums = [[row[g == group].sum() for group in range(8)] for row in probs]
    for name, k in (("top1", 1), ("top5", 5)):
        raw = [y in top(row, k) for row, y in zip(probs, labels, strict=True)]
        mapped = [g[y] in g[top(row, k)] for row, y in zip(probs, labels, strict=True)]
        summed = [g[y] in top(row, k) for row, y in zip(sums, labels, strict=True)]
        assert getattr(accuracy(probs, labels), name) == np.mean(raw)
        assert getattr(argmax_mapped(probs, labels, g), name) == np.mean(mapped)
        assert getattr(rescored(probs, labels, g), name) == np.mean(summed)
    recall = recall_score(labels, probs.argmax(1), labels=np.unique(labels), average="macro")
    assert accuracy(probs, labels).macro_recall == pytest.approx(recall)


def test_a_map_that_merges_nothing_gains_nothing():
    rng = np.random.default_rng(0)
    probs, labels = rng.dirichlet(np.ones(9), 50), rng.integers(9, size=50)
    assert rescored(probs, labels, np.arange(9)) == accuracy(probs, labels)


def test_cifar100_gives_the_reference_values(shared):
    folder = shared / "cifar100"
    probs, labels = np.load(folder / "probs.npy"), np.load(folder / "labels.npy")
    coarse = dict(csv.reader((folder / "merge_map.csv").read_text().splitlines()))
    names = [coarse[name] for name in (folder / "classes.txt").read_text().split()]
    g = np.unique(names, return_inverse=True)[1]
    raw, summed = accuracy(probs, labels), rescored(probs, labels, g)
    assert (raw.top1, argmax_mapped(probs, labels, g).top1, summed.top1) == (0.6930, 0.7986, 0.7997)
    assert (round(raw.top5, 3), round(summed.top5, 3)) == (0.898, 0.960)
