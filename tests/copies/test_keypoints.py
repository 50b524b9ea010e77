"""Keypoints against planted blobs and OpenCV's SIFT, and votes against brute force."""

import cv2
import numpy as np
import pytest

from rennet.copies.keypoints import find_keypoints
from rennet.copies.outlines import OUTLINE, POINTS, make_outline, may_be_related
from rennet.copies.voting import LEAST_VOTES, VOTE_BITS, voted_pairs
from scenery import photograph

GREY = np.asarray(photograph(0).convert("L").resize((168, 128)))


def outline(grey, layout=0):
    return np.frombuffer(make_outline(np.eye(64)[layout], *find_keypoints(grey)), OUTLINE)


@pytest.mark.parametrize("radius", [2, 3, 5, 9])
def test_a_blob_is_found_at_its_place_and_size(radius):
    y, x = np.indices((128, 160))
    blob = 20 + 200 * np.exp(-((x - 70.3) ** 2 + (y - 61.6) ** 2) / (2 * radius**2))
    x, y, size, _ = find_keypoints(blob.round().astype(np.uint8))[0][0]
    assert (x, y) == pytest.approx((70.3, 61.6), abs=0.2)
    assert size == pytest.approx(2 * radius, rel=0.15)


def test_a_flat_picture_has_no_keypoints():
    assert [part.shape for part in find_keypoints(0 * GREY)] == [(0, 4), (0, 128)]


def test_most_keypoints_are_those_of_opencv():
    sift = cv2.SIFT.create(contrastThreshold=0.012, enable_precise_upscale=True)
    theirs = np.array([(*point.pt, np.radians(point.angle)) for point in sift.detect(GREY)])
    ours = find_keypoints(GREY)[0][:POINTS]
    near = np.linalg.norm(ours[:, None, :2] - theirs[:, :2], axis=2) < 1
    aligned = np.cos(ours[:, None, 3] - theirs[:, 2]) > np.cos(np.radians(15))
    assert (near & aligned).any(axis=1).mean() > 0.6


@pytest.mark.parametrize(("move", "mirrored"), [(np.rot90, 0), (np.fliplr, 1)])
def test_signatures_survive_a_turn_and_tell_of_a_mirror(move, mirrored):
    before, after = outline(GREY), outline(move(GREY), layout=1)
    differences = before["signatures"].T ^ after["signatures"]
    same = differences[np.bitwise_count(differences) <= 5]
    assert len(same) > POINTS / 2 and np.mean(same % 2 == mirrored) > 0.95
    other = outline(np.asarray(photograph(1).convert("L").resize((168, 128))), layout=1)
    assert may_be_related(before, after) and not may_be_related(before, other)


def test_votes_agree_with_brute_force_and_keep_to_their_rules():
    rng, count = np.random.default_rng(0), 40
    outlines = np.zeros(count, OUTLINE)
    outlines["places"][:, :100] = 1  # The rest are no keypoints, though their signatures are equal.
    outlines["signatures"][:, :100] = rng.integers(2**64, size=(count, 100), dtype=np.uint64)
    for row, giver in enumerate(rng.permutation(count)):  # Five keypoints, with one bit changed.
        shared = outlines["signatures"][giver, 5:10]
        outlines["signatures"][row, :5] = shared ^ np.uint64(1 << int(rng.integers(64)))
    rows, sets, eligible = np.arange(2, count), np.arange(count) // 4, np.arange(count) % 5 > 0

    expected, signatures = set(), outlines["signatures"][:, :100]
    for row in rows:
        others = rows[eligible[rows] & (sets[rows] != sets[row])]
        distances = np.bitwise_count(signatures[row, :, None, None] ^ signatures[others]).min(2)
        votes = np.bincount(others[distances.argmin(1)][distances.min(1) <= VOTE_BITS])
        expected |= {(row, other) for other in np.flatnonzero(votes >= LEAST_VOTES)}
    found = set(map(tuple, voted_pairs(outlines, rows, sets, eligible, count).tolist()))
    assert len(expected) > 20 and found == expected
    assert np.bincount(voted_pairs(outlines, rows, sets, eligible, 1)[:, 0]).max() == 1
