"""How the search for neighbours grows: `python benchmarks/neighbours.py [COUNT...]`

The features are synthetic: classes of 100 inside 50 broad themes, with a spectrum that falls as
CLIP's does. One in ten is a twin of another, as far from it as an edited copy typically is.
"""

import resource
import sys

import numpy as np

from rennet.copies.similar import NEIGHBOURS
from rennet.numerics.neighbours import nearest, whiten
from timing import clocked

WIDTH, SAMPLED = 512, 1000


def synthetic(count):
    rng = np.random.default_rng(0)
    spectrum = np.arange(1, WIDTH + 1, dtype=np.float32) ** -0.5

    def noise(rows):
        return rng.standard_normal((rows, WIDTH), dtype=np.float32) * spectrum

    classes = noise(50)[rng.integers(50, size=count // 100)] * 0.6 + noise(count // 100) * 0.6
    features = np.empty((count, WIDTH), np.float16)
    for start in range(0, count, 10_000):
        block = classes[rng.integers(len(classes), size=10_000)] + noise(10_000)
        block[1::10] = block[::10] + noise(1000)
        features[start : start + 10_000] = block
    return features


def search(features):
    white = whiten(features)
    return white, nearest(white, white, NEIGHBOURS + 1)


if __name__ == "__main__":
    search(synthetic(10_000))
    print(f"| features | time | per feature | of the {NEIGHBOURS} nearest | of twins | memory |")
    print("|---|---|---|---|---|---|")
    for count in map(int, sys.argv[1:] or (20_000, 200_000, 2_000_000)):
        (white, found), seconds = clocked(search, synthetic(count))
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        rows = np.random.default_rng(1).choice(count, SAMPLED, replace=False)
        exact = (np.argpartition(white @ -white[row], NEIGHBOURS)[: NEIGHBOURS + 1] for row in rows)
        shared = [
            len(set(best) & set(found[row]) - {row}) for row, best in zip(rows, exact, strict=True)
        ]
        first = np.arange(0, count, 10)
        met = (found[first] == first[:, None] + 1).any(1) | (
            found[first + 1] == first[:, None]
        ).any(1)
        cost = f"{seconds:.1f} s | {seconds / count * 1e6:.0f} µs"
        recall = f"{np.mean(shared) / NEIGHBOURS:.1%} | {met.mean():.1%}"
        print(f"| {count:,} | {cost} | {recall} | {memory:.1f} GB |", flush=True)
