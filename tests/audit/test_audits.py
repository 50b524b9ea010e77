from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats

from helpers import encode, picture, write_files
from rennet.audit.archive_statistics import retention_spread
from rennet.audit.correlations import pixel_correlations
from rennet.audit.filename_split import audit_filename_split
from rennet.audit.hash_audit import audit_copies, radius_sweep
from rennet.config import Audit, Split

FAR = 0xFFFF_0000_FFFF_0000
# md5, hash, group, fate, and the picture that the file really shows.
PLANTED = [
    ("a", 0, "a", "train", 0),
    ("b", 0b11, "a", "dropped", 0),
    ("c", 0b1100, "a", "dropped", 1),  # A false merge.
    ("d", FAR, "d", "train", 2),
    ("e", FAR ^ 0b1111, "e", "test", 2),  # A leak at four bits.
    ("f", FAR ^ 0b111 << 8, "f", "test", 3),  # Near in its hashes alone.
]
IMAGES = pl.DataFrame(
    [(md5, value, value, group, fate) for md5, value, group, fate, _ in PLANTED],
    {
        "md5": pl.String,
        "dhash": pl.UInt64,
        "ahash": pl.UInt64,
        "group": pl.String,
        "fate": pl.String,
    },
    orient="row",
)


def test_the_audit_finds_a_planted_false_merge_and_a_planted_leak(tmp_path, empty_cache):
    write_files(tmp_path, {row[0]: encode(picture(row[-1])) for row in PLANTED})
    correlate = partial(pixel_correlations, {row[0]: tmp_path / row[0] for row in PLANTED})
    found = audit_copies(IMAGES, 2, correlate, 0)
    (tmp_path / "a").unlink()  # The second time, no file is read.
    assert audit_copies(IMAGES, 2, correlate, 0) == found
    assert (found["merges"]["sampled"], found["merges"]["false_merge_rate"]) == (2, 0.5)
    assert found["added_at_4_bits"]["sampled"] == 2
    assert found["train_test_at_4_bits"] == {
        "pairs": 2,
        "same_picture": 1,
        "leaking_test_images": 1,
    }


def test_the_radius_sweep_counts_groups():
    assert radius_sweep(IMAGES)["groups"].to_list() == [6, 6, 4, 3, 2, 2, 2]


def test_a_filename_split_is_seen_to_reward_memory():
    """The features say nothing of the label, so only a twin in train can help."""
    rng = np.random.default_rng(0)
    photograph = np.concatenate([np.repeat(np.arange(100), 6), np.arange(100, 500)])
    images = pl.DataFrame(
        {"path": f"{i}", "label": f"{p % 5}", "md5": f"{p} {i % 2}", "group": f"{p}"}
        for i, p in enumerate(photograph)
    )
    features = rng.normal(size=(500, 512))[photograph]
    found = audit_filename_split(images, features, Split(), Audit())
    assert found["identical_twin_share"] < found["twin_share"] == pytest.approx(0.6, abs=0.1)
    assert found["top1_with_twin"] > 0.95 and found["top1_without_twin"] < 0.35


def test_the_tests_of_retention_agree_with_scipy():
    sizes, kept = np.array([9, 14, 20, 11, 30, 17, 25]), np.array([8, 7, 19, 4, 21, 17, 9])
    images = pl.DataFrame(
        {"label": f"{k}", "canonical": f"{max(k, 2)}", "keep": bool(i < kept[k]), "fate": "train"}
        for k, size in enumerate(sizes)
        for i in range(size)
    )
    found, shares = retention_spread(images), kept / sizes
    welch = stats.ttest_ind(shares[:3], shares[3:], equal_var=False)
    assert [found["size_correlation"], found["size_p"], found["merged_p"]] == pytest.approx(
        [*stats.pearsonr(sizes, shares), welch.pvalue]
    )
