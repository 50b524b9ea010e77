"""Zero-shot classification: comparing images' features with those of text prompts.

Logits are cosines times the model's own logit scale. SigLIP also has a bias, but it is the same for
every prompt, so it cancels in a softmax and in odds.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import logsumexp, softmax

from rennet.base.arrays import Floats
from rennet.config import Embed
from rennet.encoders.encoder import embed_texts
from rennet.numerics.slicing import stack_slices

# For each of several named classifiers, the prompts of each class.
Prompts = Mapping[str, list[list[str]]]
BLOCK = 2048


def class_vectors(prompts: Prompts, params: Embed) -> dict[str, Floats]:
    """For each classifier, a unit vector per class: the mean direction of its prompts."""
    return _vectors_and_scale(prompts, params)[0]


def zero_shot_weights(prompts: Prompts, params: Embed) -> dict[str, Floats]:
    """For each classifier, the (classes, width) weights that turn features into logits."""
    vectors, scale = _vectors_and_scale(prompts, params)
    return {name: scale * unit for name, unit in vectors.items()}


def likeness(features: Floats, vectors: Floats) -> Floats:
    """Each image's dot product with each vector, rounded the same on any number of cores."""
    return stack_slices(
        lambda rows: features[rows].astype(np.float32, copy=False) @ vectors.T, len(features), BLOCK
    )


def class_probs(features: Floats, weights: Floats) -> Floats:
    """Each image's probability of each class, under one of `zero_shot_weights`."""
    return stack_slices(
        lambda rows: softmax(likeness(features[rows], weights), axis=1), len(features), BLOCK
    )


def prompt_odds(features: Floats, keep: list[str], drop: list[str], params: Embed) -> Floats:
    """The log-odds that an image shows one of `keep` and not one of `drop`, at even prior odds."""
    prompts = {
        side: [[phrase, f"a photo of {phrase}"] for phrase in phrases]
        for side, phrases in {"keep": keep, "drop": drop}.items()
    }
    wanted, unwanted = (
        logsumexp(likeness(features, weights), axis=1, b=1 / len(weights))
        for weights in zero_shot_weights(prompts, params).values()
    )
    return np.asarray(wanted - unwanted, np.float32)


def _vectors_and_scale(prompts: Prompts, params: Embed) -> tuple[dict[str, Floats], float]:
    texts = sorted({text for classes in prompts.values() for texts in classes for text in texts})
    features, scale = embed_texts(texts, params)
    row_of = dict(zip(texts, features.astype(np.float32), strict=True))
    vectors = {}
    for name, classes in prompts.items():
        means = np.array([np.mean([row_of[text] for text in texts], axis=0) for texts in classes])
        vectors[name] = means / np.linalg.norm(means, axis=1, keepdims=True)
    return vectors, scale
