"""Hashing a folder, timed as whole commands, and grouping hashes.

`peers.py` runs both. `python benchmarks/peer_hashes.py FOLDER` times hashing beside imgdd alone.
"""

import itertools
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import rennet
from comparing import best_of, report, some_images
from rennet.archive.in_place import open_folder
from rennet.images.fingerprints import fingerprint_files
from timing import clocked, empty_cache

PEERS = {
    "imgdd": "import imgdd, sys; imgdd.dupes(sys.argv[1])",
    "cleanvision": "import cleanvision, sys; "
    "cleanvision.Imagelab(sys.argv[1]).find_issues({'near_duplicates': {}})",
}


def pairs_of_copies(table):
    table = table.drop_nulls("dhash")
    ids = rennet.group_hashes(table["dhash"].to_numpy(), table["ahash"].to_numpy())
    groups = (np.flatnonzero(ids == i) for i in np.flatnonzero(np.bincount(ids) > 1))
    return {pair for rows in groups for pair in itertools.combinations(rows, 2)}


def hashing(folder, names=tuple(PEERS)):
    """The peers stop at, or skip, broken and misnamed files, so all get a copy that has none."""
    with tempfile.TemporaryDirectory() as scratch:
        (clean := Path(scratch, "clean")).mkdir()
        for number, path in enumerate(some_images(folder)):
            if (kind := Image.open(path).format) in ("JPEG", "PNG", "GIF", "WEBP"):
                shutil.copyfile(path, clean / f"{number}.{kind.lower()}")
        ours = best_of(3, "rennet", "dupes", clean, "--method=hash", f"--out={scratch}/out.csv")
        peers = {
            name: best_of(3 if name == "imgdd" else 1, sys.executable, "-c", PEERS[name], clean)
            for name in names
        }
        count = len(list(clean.iterdir()))

        # A scrape has few copies that differ in their bytes, so some are added for the check.
        for path in sorted(clean.glob("*.jpeg"))[:1000]:
            image = Image.open(path).convert("RGB")
            image.resize([1 + 3 * side // 5 for side in image.size]).save(f"{path}.jpg")
        with empty_cache(), open_folder(clean) as opened:
            files = list(opened.sources.values())
            full, reduced = (pairs_of_copies(fingerprint_files(files, r)) for r in (False, True))
    check = (
        f"{len(reduced)} pairs of copies, and {len(full & reduced)} of full decoding's {len(full)}"
    )
    report(f"`rennet dupes --method hash`, {count:,} files", ours, peers, check)


def like_real(folder, count, rng):
    """The scrape's own hashes, each moved by about three bits, so many lie within the radius."""
    with empty_cache(), open_folder(folder) as opened:
        real = opened.images["dhash", "ahash"].to_numpy()
    flips = np.packbits(rng.integers(20, size=(count, 128), dtype=np.uint8) == 0, axis=1)
    return (real[rng.integers(len(real), size=count)] ^ flips.view(np.uint64)).T.copy()


def with_faiss(dhash, ahash):
    import faiss

    codes = dhash.view(np.uint8).reshape(-1, 8)
    index = faiss.IndexBinaryMultiHash(64, 3, 21)
    index.add(codes)
    limits, _, b = index.range_search(codes, 3)
    a = np.repeat(np.arange(len(codes)), np.diff(limits).astype(np.int64))
    near = np.bitwise_count(ahash[a] ^ ahash[b]) <= 2
    return connected_components(coo_array((near[near], (a[near], b[near]))))[1]


def faiss_flat(dhash):
    """Extrapolated from 2,000 queries."""
    import faiss

    codes, index = dhash.view(np.uint8).reshape(-1, 8), faiss.IndexBinaryFlat(64)
    index.add(codes)
    return clocked(index.range_search, codes[:2000], 3)[1] * len(codes) / 2000


def grouping(folder):
    rng, count, twins = np.random.default_rng(0), 1_000_000, 100_000
    uniform = rng.integers(0, 2**64, (2, count), dtype=np.uint64)
    for kind, (dhash, ahash) in (
        ("uniform", uniform),
        ("clustered", like_real(folder, count, rng)),
    ):
        bit = np.uint64(1) << rng.integers(64, size=twins, dtype=np.uint64)
        dhash[:twins], ahash[:twins] = dhash[-twins:] ^ bit, ahash[-twins:]
        rennet.group_hashes(dhash[:9], ahash[:9])
        with_faiss(dhash[:9], ahash[:9])
        ids, ours = clocked(rennet.group_hashes, dhash, ahash)
        expected, theirs = clocked(with_faiss, dhash, ahash)
        peers = {"faiss multi-index": theirs, "flat": faiss_flat(dhash)}
        check = "the same groups" if (ids == expected).all() else "OTHER GROUPS"
        report(f"`group_hashes`, a million {kind} synthetic hashes", ours, peers, check)


if __name__ == "__main__":
    hashing(Path(sys.argv[1]).resolve(), ["imgdd"])
