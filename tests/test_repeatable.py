"""The same inputs give the same bits, whatever their order and the number of threads."""

import random

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_limits

from rennet.base import workers
from rennet.cleansing.selection import Training, assess
from rennet.config import Cleanse, Filter
from rennet.filtering.filter_probe import run_filter
from rennet.numerics.neighbours import nearest, whiten
from rennet.split.arms import arm_tables
from rennet.split.draw import draw_scenes

FEATURES = np.random.default_rng(0).normal(size=(2203, 512)).astype(np.float32)
NAMES = [f"{row:04}" for row in range(len(FEATURES))]
IMAGES = pl.DataFrame({"md5": NAMES, "path": NAMES, "scene": NAMES}).with_columns(
    label=pl.col("md5").str.tail(1), target=pl.col("md5").str.tail(1), fate=pl.lit("train")
)


def doubt():
    training = Training.of(IMAGES[:1203], Cleanse(folds=2))
    return assess(training, {"one": FEATURES[:1203]}, FEATURES[:1203, :10], {}).doubt


def filter_scores():
    labels = dict(zip(NAMES[:30], FEATURES[:30, 0] > 0, strict=True))
    filtered = run_filter(IMAGES[:300], FEATURES[:300], FEATURES[:300, 1], labels, Filter(c=[0.1]))
    return np.concatenate([filtered.scores, filtered.to_label["md5"].cast(float)])


def neighbours():
    white = whiten(FEATURES)
    return np.hstack([white, nearest(white, white[:500], 5)])


@pytest.mark.parametrize("work", [doubt, filter_scores, neighbours])
def test_the_number_of_cores_changes_no_bit(work, monkeypatch):
    def on(cores):
        monkeypatch.setattr(workers, "core_count", lambda: cores)
        with threadpool_limits(cores):
            return work().tobytes()

    assert on(1) == on(2)


def test_classes_that_share_their_scenes_are_drawn_alike_in_any_order():
    for seed in range(300):
        rng = random.Random(seed)
        images = [(f"s{scene}", label) for label in "abcde" for scene in rng.sample(range(8), 3)]
        shares = {"val": 0.15, "test": 0.15}
        assert draw_scenes(images, shares, seed) == draw_scenes(images[::-1], shares, seed), seed


def test_identical_files_pinned_in_two_splits_have_one_order_in_an_arm():
    ledger = pl.DataFrame({"md5": "m", "label": "a", "fate": ["train", "test"]})
    merge_map = pl.DataFrame({"raw": ["a"], "canonical": ["a"]})
    first, second = (arm_tables(one, merge_map, 0)["raw"] for one in (ledger, ledger.reverse()))
    assert first.equals(second)
