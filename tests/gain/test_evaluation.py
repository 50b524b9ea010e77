import numpy as np

from rennet.gain.evaluation import rank_zero_shot, recall_by_tertile, score_zero_shot
from rennet.split.arms import Task


def test_the_canonical_zero_shot_protocol_takes_the_greatest_likeness_and_not_the_sum():
    raw = Task(list("abc"), np.array([2]), {"test": np.array([0])})
    cells = dict.fromkeys(["single", "cleaned"], np.array([[1.0, 0, 0]]))
    cells["ensemble"] = np.array([[0.3, 0.3, 0.4]])
    merged = np.array([0, 0, 1])
    found = score_zero_shot(rank_zero_shot(cells.get, raw, merged), raw, merged)
    assert (found["canonical"]["top1"], found["uniform_random"]["top1"]) == (1, 1 / 3)


def test_tertiles_go_by_training_count():
    right, labels = np.array([1, 1, 0, 1, 0, 0.0]), np.array([0, 0, 1, 1, 2, 2])
    assert recall_by_tertile(right, labels, [5, 90, 1]) == [0, 1, 0.5]
