"""Zero-shot CLIP: each image goes to the class whose prompts it is most like."""

from collections.abc import Mapping

import numpy as np

from rennet.base.arrays import Floats
from rennet.config import Embed
from rennet.models.encoder import embed_texts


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
