"""Score how foreign each image is to its archive."""

import numpy as np
import polars as pl

from rennet.base.arrays import Floats
from rennet.config import Embed
from rennet.numerics.neighbours import nearest


def score_off_topic(images: pl.DataFrame, features: Floats, params: Embed) -> Floats:
    """Score each row of `images` from 0 to 1. It has `md5`, and `label`, which may be null."""
    vectors = features.astype(np.float32)
    near = nearest(vectors, vectors, 10)
    return np.asarray(1 - np.einsum("ij,ij->i", vectors, vectors[near[:, -1]])).clip(0, 1)
