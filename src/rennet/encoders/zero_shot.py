"""Zero-shot CLIP: each image goes to the class whose prompts it is most like."""

from collections.abc import Mapping

import numpy as np
from scipy.special import logsumexp

from rennet.base.arrays import Floats
from rennet.config import Embed
from rennet.encoders.encoder import embed_texts
from rennet.encoders.prompts import LOGIT_SCALE
from rennet.numerics.slicing import on_one_core


def class_vectors(prompts: Mapping[str, list[list[str]]], params: Embed) -> dict[str, Floats]:
    """For each protocol, a unit vector per class: the mean direction of its prompts."""
    texts = sorted({text for classes in prompts.values() for own in classes for text in own})
    features = dict(zip(texts, embed_texts(texts, params).astype(np.float32), strict=True))
    means = {
        protocol: np.array([np.mean([features[text] for text in own], axis=0) for own in classes])
        for protocol, classes in prompts.items()
    }
    return {
        name: mean / np.linalg.norm(mean, axis=1, keepdims=True) for name, mean in means.items()
    }


@on_one_core
def likeness(features: Floats, vectors: Floats) -> Floats:
    """Each image's product with each vector, rounded the same on any number of cores."""
    return features.astype(np.float32, copy=False) @ vectors.T


def prompt_odds(features: Floats, keep: list[str], drop: list[str], params: Embed) -> Floats:
    """The log-odds that an image shows one of `keep` and not one of `drop`, at even prior odds."""
    sides = {"keep": keep, "drop": drop}
    texts = {side: [[one, f"a photo of {one}"] for one in own] for side, own in sides.items()}
    wanted, unwanted = (
        logsumexp(likeness(features, LOGIT_SCALE * own), axis=1, b=1 / len(own))
        for own in class_vectors(texts, params).values()
    )
    return np.asarray(wanted - unwanted, np.float32)
