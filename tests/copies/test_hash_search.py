import imagehash
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.sparse.csgraph import connected_components

from helpers import encode, picture
from rennet import RennetError, group_hashes
from rennet.images.hashes import hash_image, hash_shrunk, shrink_for_hashes
from rennet.images.reading import read_image


def brute_force(dhash, ahash, radius):
    near = np.bitwise_count(dhash[:, None] ^ dhash) <= radius
    near &= np.bitwise_count(ahash[:, None] ^ ahash) <= radius
    return connected_components(near)[1]


def families(rng, count, flips):
    """Hashes a few bits from shared ancestors, so that pairs lie on both sides of the radius."""
    hashes = rng.integers(0, 2**64, (8, 2), dtype=np.uint64)[rng.integers(8, size=count)]
    for _ in range(flips):
        bits = np.uint64(1) << rng.integers(64, size=(count, 2), dtype=np.uint64)
        hashes ^= bits * rng.integers(2, size=(count, 2), dtype=np.uint64)
    return hashes[:, 0], hashes[:, 1]


@given(seed=st.integers(0, 2**32), radius=st.integers(0, 10), count=st.integers(1, 400))
def test_the_banded_search_equals_brute_force(seed, radius, count):
    dhash, ahash = families(np.random.default_rng(seed), count, radius + 1)
    assert (group_hashes(dhash, ahash, radius) == brute_force(dhash, ahash, radius)).all()


def test_every_pair_of_flipped_bits_is_found():
    pairs = [(1 << a) | (1 << b) for a in range(64) for b in range(a)]
    bases = np.random.default_rng(0).integers(0, 2**64, len(pairs), dtype=np.uint64)
    dhash = np.concatenate([bases, bases ^ np.array(pairs, dtype=np.uint64)])
    assert group_hashes(dhash, np.tile(bases, 2)).tolist() == 2 * list(range(len(pairs)))


def test_both_hashes_must_agree():
    assert group_hashes([0, 0, 0b111], [0, 0b111, 0]).tolist() == [0, 1, 2]


def test_a_crowd_of_identical_files_is_one_group():
    """A quadratic search would need half a trillion comparisons."""
    crowd = np.full(1_000_000, 12345, dtype=np.uint64)
    assert not group_hashes(crowd, crowd).any()


def test_a_crowd_of_near_hashes_has_the_groups_of_brute_force():
    """It has far more near pairs than rows, so they are merged on the way."""
    dhash, ahash = np.random.default_rng(0).integers(2**11, size=(2, 2000), dtype=np.uint64)
    dhash &= np.uint64(0b1001001)
    ahash[::2] |= np.uint64(0b111 << 20)
    assert (group_hashes(dhash, ahash) == brute_force(dhash, ahash, 2)).all()


def test_no_hashes_give_no_groups():
    assert group_hashes([], []).tolist() == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(([1, 2], [1]), "2 rows"), ((["ff"], [1]), "np.uint64"), (([1], [1], -1), "radius is -1")],
)
def test_bad_hashes_are_refused(arguments, message):
    with pytest.raises(RennetError, match=message):
        group_hashes(*arguments)


@pytest.mark.parametrize("seed", range(5))
def test_hashes_equal_imagehash_bit_for_bit(seed):
    image = picture(seed, (301, 177))
    expected = (imagehash.dhash(image), imagehash.average_hash(image))
    assert hash_image(image) == tuple(int(str(value), 16) for value in expected)


def test_the_quick_hashes_are_imagehashs_unless_the_picture_is_tall():
    sizes = [(w, h) for w, h in np.random.default_rng(0).integers(3, 900, (200, 2)) if h < 1.8 * w]
    greys = [picture(i, size).convert("L").point(lambda v: 2 * v) for i, size in enumerate(sizes)]
    quick = np.array(hash_shrunk([shrink_for_hashes(g, (0, 0, *g.size)) for g in greys]), np.uint64)
    bits = np.bitwise_count(quick ^ np.array([hash_image(grey) for grey in greys], np.uint64))
    assert bits.max() <= 1 and bits.mean() < 0.02


def test_a_very_long_strip_has_imagehashs_hashes():
    grey = picture(0, (17_000, 12)).convert("L")
    assert hash_shrunk([shrink_for_hashes(grey, (0, 0, *grey.size))]) == [list(hash_image(grey))]


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_part_pixel_at_a_reduced_jpegs_edge_counts_only_for_its_part(orientation):
    (exif := Image.Exif())[274] = orientation
    ramp = np.add.outer(np.arange(513), np.arange(521)) % 300 // 2
    data = encode(Image.fromarray(ramp.astype(np.uint8)).convert("RGB"), exif=exif, quality=95)
    whole, eighth = (read_image(data, at_least, grey=True) for at_least in (None, 64))
    assert sorted(eighth.image.size) == [65, 66]
    expected, found = (shrink_for_hashes(read.image, read.box) for read in (whole, eighth))
    assert np.abs(found - expected).max() < 1
