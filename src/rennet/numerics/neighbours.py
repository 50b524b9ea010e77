"""Nearest neighbours by cosine: exact in a small set, and in near-linear time in a large one."""

import numba
import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.base.workers import one_blas_thread
from rennet.numerics.slicing import map_slices

# How many vectors each query is compared with. A set no larger is searched exactly.
SEEN = 20_000
# A search's cost grows with the directions that are kept.
DIRECTIONS = 256
# The most rows, and the most scores, that one core takes at a time.
ROWS_AT_ONCE, SCORES_AT_ONCE = 2048, 1 << 22


def whiten(features: Floats) -> Floats:
    """Unit float32 vectors in which no few directions dominate.

    CLIP's strongest directions say "greyscale" or "has text", and would gather the pictures that
    had one edit. The weakest are noise, so they are raised no further than the average one.
    """
    sample = features[:: max(1, len(features) // 50_000)].astype(np.float64)
    mean = sample.mean(axis=0)
    with one_blas_thread():
        variances, axes = np.linalg.eigh((sample - mean).T @ (sample - mean) / len(sample))
    floor = variances.sum() / min(sample.shape) + 1e-12
    project = (axes / np.sqrt(variances.clip(0) + floor))[:, -DIRECTIONS:].astype(np.float32)
    white = np.empty((len(features), project.shape[1]), np.float32)

    def fill(rows: slice) -> None:
        white[rows] = unit((features[rows] - mean.astype(np.float32)) @ project)

    list(map_slices(fill, len(features), ROWS_AT_ONCE))
    return white


def nearest(queries: Floats, among: Floats, count: int, seen: int = SEEN) -> Ints:
    """For each query the rows of `among` with the largest dot products, best first.

    Both hold unit float32 vectors. A large set is dealt into cells around k-means centres, and a
    query meets only the nearest cells, about `seen` vectors in all. A place left unfilled holds -1.
    """
    count = min(count, len(among))
    scores = np.full((len(queries), count), -np.inf, np.float32)
    found = np.full((len(queries), count), -1, np.int32)

    def search(asking: Ints, members: Ints) -> None:
        vectors = among[members]

        def score(batch: slice) -> None:
            _keep_best(queries[asking[batch]] @ vectors.T, asking[batch], members, scores, found)

        size = min(ROWS_AT_ONCE, max(64, SCORES_AT_ONCE // max(1, len(members))))
        list(map_slices(score, len(asking), size))

    if len(among) <= seen or len(queries) <= seen // 10:
        if count:
            search(np.arange(len(queries)), np.arange(len(among)))
        return found
    centres = _centres(among, int(2 * len(among) ** 0.5))
    probes = -(-seen * len(centres) // len(among))
    homes, visits = (
        nearest(v, centres, n, len(centres)) for v, n in ((among, 1), (queries, probes))
    )
    cells = zip(_by_cell(visits, len(centres)), _by_cell(homes, len(centres)), strict=True)
    for asking, members in cells:
        search(asking, members)
    return found


def _centres(vectors: Floats, count: int) -> Floats:
    """A few rounds of spherical k-means on a sample. Cells need to be even, not perfect."""
    rng = np.random.default_rng(0)
    sample = vectors[rng.permutation(len(vectors))[: 40 * count]]
    centres = sample[:count]
    for _ in range(5):
        cells = _by_cell(nearest(sample, centres, 1, count), count)
        centres = unit(np.stack([sample[rows].sum(axis=0) for rows in cells]))
    return centres


def _by_cell(cells: Ints, count: int) -> list[Ints]:
    """For each cell, the rows of `cells` that name it."""
    order = np.argsort(cells, axis=None, kind="stable") // cells.shape[1]
    return np.split(order, np.bincount(cells.ravel(), minlength=count).cumsum()[:-1])


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))


@numba.njit(cache=True, nogil=True)
def _keep_best(block: Floats, asking: Ints, members: Ints, scores: Floats, found: Ints) -> None:
    """Insert `block`, the scores of `asking` against `members`, into each query's sorted list."""
    last = scores.shape[1] - 1
    for i in range(len(asking)):
        best, rows, row = scores[asking[i]], found[asking[i]], block[i]
        worst = best[last]
        for j in range(len(members)):
            if row[j] > worst:
                at = last
                while at and best[at - 1] < row[j]:
                    best[at], rows[at] = best[at - 1], rows[at - 1]
                    at -= 1
                best[at], rows[at] = row[j], members[j]
                worst = best[last]
