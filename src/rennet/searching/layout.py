"""Lay images out in two dimensions, by t-SNE, so that look-alikes lie together."""

import hashlib
from importlib.metadata import version

import numpy as np

from rennet.base.arrays import Floats
from rennet.numerics.slicing import map_slices
from rennet.project.cache import open_cache

# t-SNE lays out at most SAMPLE images, in DIMENSIONS principal components.
SAMPLE, DIMENSIONS, ITERATIONS = 4000, 50, 500
# Each other image goes among this many of the sample.
NEIGHBOURS, BLOCK = 5, 2048
# Raise it with any change that moves a point.
REVISION = 1


def cached_layout(features: Floats) -> Floats:
    """`lay_out`, from the cache if these features were laid out before."""
    key = hashlib.sha256(np.ascontiguousarray(features).data).hexdigest()
    with open_cache("layouts", {"layout": REVISION, "sklearn": version("scikit-learn")}) as cache:
        if not (stored := cache.get([key]).get(key)):
            cache.put(key, stored := lay_out(features).tobytes())
    return np.frombuffer(stored, np.float32).reshape(-1, 2)


def lay_out(features: Floats, sample: int = SAMPLE) -> Floats:
    """Each image's place in the unit square, as float32. Only nearness means anything.

    In a large set, t-SNE places a random `sample`, and the others go beside their neighbours in it.
    """
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    rng = np.random.default_rng(0)
    chosen = np.sort(rng.permutation(len(features))[:sample])
    if len(features) < 4 or not np.ptp(features[chosen], axis=0).any():
        return rng.random((len(features), 2), np.float32)
    pca = PCA(min(DIMENSIONS, len(chosen), features.shape[1]), random_state=0)
    anchors = pca.fit_transform(features[chosen])
    perplexity = min(30, (len(chosen) - 1) / 3)
    placed = TSNE(perplexity=perplexity, max_iter=ITERATIONS, random_state=0).fit_transform(anchors)
    places = np.empty((len(features), 2), np.float32)
    if len(chosen) < len(features):
        blocks = map_slices(
            lambda rows: _beside(pca.transform(features[rows]), anchors, placed),
            len(features),
            BLOCK,
        )
        places[:] = np.concatenate(list(blocks))
        # Without jitter, the images that share their neighbours would hide each other.
        places += rng.normal(0, np.ptp(placed, axis=0) / 250, places.shape)
    places[chosen] = placed
    return np.asarray((places - places.min(axis=0)) / np.ptp(places, axis=0).clip(1e-9))


def _beside(points: Floats, anchors: Floats, placed: Floats) -> Floats:
    """The median place of each point's nearest anchors. A mean could fall between two islands."""
    distances = np.square(anchors).sum(axis=1) - 2 * points @ anchors.T
    nearest = np.argpartition(distances, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
    return np.asarray(np.median(placed[nearest], axis=1))
