"""Nearest neighbours by cosine: exact in a small set, and in near-linear time in a large one.

faiss is not used, because it is slower on large sets. For 10,000 queries among 100,000 synthetic
vectors, its `IndexIVFFlat` with the same settings and recall took 9.8 CPU seconds, against 3.2
here, where each cell's queries are scored in one matrix product. Its exact search is about as fast
as this one (0.50 s against 0.57 s for 10,000 vectors).
"""

import numba
import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.numerics.slicing import map_slices, stack_slices
from rennet.numerics.whitening import Whitening

# How many vectors each query is compared with. A set no larger is searched exactly.
SEEN = 20_000
# How many principal components `whiten` keeps. A search's cost grows with this number.
DIRECTIONS = 256
# The most rows, and the most scores, that one core takes at a time.
ROWS_AT_ONCE, SCORES_AT_ONCE = 2048, 1 << 22


def whiten(features: Floats) -> Floats:
    """Prepare features for `nearest`: PCA-whiten them, and scale them to float32 unit vectors.

    CLIP's strongest components encode things like "greyscale" or "has text". Without whitening,
    unrelated pictures that had the same edit would be neighbours. The weakest components are noise,
    so the mean variance is added to each variance to keep them from being amplified.
    """
    sample = features[:: max(1, len(features) // 50_000)].astype(np.float64)
    whitening = Whitening.fit(sample, divisor=len(sample))
    mean_variance = whitening.eigenvalues.sum() / min(sample.shape)
    projection = whitening.matrix(mean_variance + 1e-12)[:, -DIRECTIONS:].astype(np.float32)
    mean = whitening.mean.astype(np.float32)
    return stack_slices(
        lambda rows: unit((features[rows] - mean) @ projection), len(features), ROWS_AT_ONCE
    )


def nearest(queries: Floats, among: Floats, count: int, seen: int = SEEN) -> Ints:
    """Return each query's `count` rows of `among` with the largest dot products, best first.

    Both hold float32 unit vectors. A large set is searched through an inverted file (IVF) index:
    its vectors are assigned to k-means cells, and each query is compared only with its nearest
    cells, about `seen` vectors in all. If those hold too few, the remaining places are -1.
    """
    count = min(count, len(among))
    scores = np.full((len(queries), count), -np.inf, np.float32)
    neighbours = np.full((len(queries), count), -1, np.int32)

    def search(query_rows: Ints, members: Ints) -> None:
        vectors = among if len(members) == len(among) else among[members]

        def score(batch: slice) -> None:
            _keep_best(
                queries[query_rows[batch]] @ vectors.T,
                query_rows[batch],
                members,
                scores,
                neighbours,
            )

        size = min(ROWS_AT_ONCE, max(64, SCORES_AT_ONCE // max(1, len(members))))
        list(map_slices(score, len(query_rows), size))

    if len(among) <= seen or len(queries) <= seen // 10:
        if count:
            search(np.arange(len(queries)), np.arange(len(among)))
        return neighbours
    centres = _centres(among, int(2 * len(among) ** 0.5))
    probes = -(-seen * len(centres) // len(among))
    probed_cells = nearest(queries, centres, probes, len(centres))
    cell_of = probed_cells[:, :1] if queries is among else nearest(among, centres, 1, len(centres))
    cells = zip(_by_cell(probed_cells, len(centres)), _by_cell(cell_of, len(centres)), strict=True)
    for query_rows, members in cells:
        search(query_rows, members)
    return neighbours


def _centres(vectors: Floats, count: int) -> Floats:
    """Run a few rounds of spherical k-means on a sample, enough for cells of similar size."""
    rng = np.random.default_rng(0)
    sample = vectors[rng.permutation(len(vectors))[: 40 * count]]
    centres = sample[:count]
    for _ in range(5):
        cells = _by_cell(nearest(sample, centres, 1, count), count)
        centres = unit(np.stack([sample[rows].sum(axis=0) for rows in cells]))
    return centres


def _by_cell(cells: Ints, count: int) -> list[Ints]:
    """Invert `cells`, which lists cells for each row, into the rows for each cell."""
    # NumPy sorts 16-bit numbers by radix, which is several times as fast.
    order = np.argsort(cells.astype(np.min_scalar_type(count)), axis=None, kind="stable")
    order //= cells.shape[1]
    return np.split(order, np.bincount(cells.ravel(), minlength=count).cumsum()[:-1])


def unit(vectors: Floats) -> Floats:
    """Scale each row to length 1. A row of zeros stays as it is."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))


@numba.njit(cache=True, nogil=True)
def _keep_best(
    block: Floats, query_rows: Ints, members: Ints, scores: Floats, neighbours: Ints
) -> None:
    """Merge `block`, the scores of `query_rows` against `members`, into each query's top k."""
    last = scores.shape[1] - 1
    for i in range(len(query_rows)):
        best, rows, row = scores[query_rows[i]], neighbours[query_rows[i]], block[i]
        worst = best[last]
        for j in range(len(members)):
            if row[j] > worst:
                at = last
                while at and best[at - 1] < row[j]:
                    best[at], rows[at] = best[at - 1], rows[at - 1]
                    at -= 1
                best[at], rows[at] = row[j], members[j]
                worst = best[last]
