import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import recall_score

from rennet.gain.outputs import Outputs
from rennet.gain.rescoring import Accuracy, rank_spaces


def scores(probs, labels, g):
    ranks = rank_spaces(Outputs(probs), None, labels, g)
    return {
        space: Accuracy.of(ranks[space], labels if space == "raw" else g[labels]) for space in ranks
    }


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
        assert getattr(scores(probs, labels, g)["raw"], name) == np.mean(raw)
        assert getattr(scores(probs, labels, g)["argmax_mapped"], name) == np.mean(mapped)
        assert getattr(scores(probs, labels, g)["rescored"], name) == np.mean(summed)
    recall = recall_score(labels, probs.argmax(1), labels=np.unique(labels), average="macro")
    assert scores(probs, labels, g)["raw"].macro_recall == pytest.approx(recall)
