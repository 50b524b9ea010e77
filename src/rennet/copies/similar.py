"""Candidates from an encoder's features: each picture's nearest neighbours that pass the screen.

They find the frames of a scene that share too few keypoints to win a vote. The list does not
depend on labels or on a split, so it is cached whole, and the leak audit reuses that of `group`.
"""

from collections.abc import Callable

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.base.progress import track
from rennet.numerics.neighbours import nearest, whiten
from rennet.numerics.slicing import slices

NEIGHBOURS = 128
ROWS_AT_ONCE = 256


def similar_pairs(features: Floats, screen: Callable[[Ints], Ints]) -> Ints:
    """Pair each row with its nearest by whitened features, and keep what `screen` keeps."""
    white = whiten(features)
    neighbours = nearest(white, white, NEIGHBOURS + 1)  # One is the picture itself.
    del white
    blocks, kept = slices(len(neighbours), ROWS_AT_ONCE), []
    for block in track(blocks, len(blocks), "Screening neighbours"):
        rows, others = np.arange(len(neighbours))[block, None], neighbours[block]
        # Two pictures that list each other are paired once, by the first.
        mutual = (neighbours[others] == rows[..., None].astype(others.dtype)).any(axis=2)
        query, rank = np.nonzero((others > rows) | ((others >= 0) & ~mutual))
        kept.append(screen(np.stack([rows[query, 0], others[query, rank]], axis=1)))
    return np.concatenate(kept)
