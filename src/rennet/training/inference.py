"""Running a stored cell on new images, in float32 on every device."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from rennet.base.arrays import Floats
from rennet.config import Embed
from rennet.encoders.encoder import embed_images, frozen_features
from rennet.encoders.feature_table import MORE_KEY, WEIGHTS_KEY
from rennet.encoders.stored_weights import EncoderName, EncoderWeights
from rennet.images.reading import Source
from rennet.numerics.logistic import Linear
from rennet.project.cache import file_digest
from rennet.project.formats import damaged
from rennet.training.cells import DESCRIPTION, read_description, read_weights


def run_cell(
    folder: Path, images: Mapping[str, Source], moved_to: Path | None = None
) -> tuple[Floats, Floats]:
    """The uncalibrated probabilities of `images`, which are keyed by MD5, and the head's inputs.

    The images are preprocessed as the test set was. `moved_to` is as for `stored_encoders`.
    """
    description = read_description(folder)
    if "encoder" in description:
        (first, stored), *more = stored_encoders(folder, description, moved_to)
        params = Embed.model_validate({"model": first.model, "pretrained": first.pretrained})
        parts = [embed_images(images, params, stored)]
        parts += [frozen_features(name, images, stored=weights)[0] for name, weights in more]
        features = np.hstack(parts)
        return stored_head(folder, description).probs(features), features

    from rennet.training.stored_network import run_network  # torch takes seconds to import.

    return run_network(folder, description, images)


def stored_encoders(
    folder: Path, description: dict[str, Any], moved_to: Path | None
) -> list[tuple[EncoderName, EncoderWeights]]:
    """The encoders of a probe or a zero-shot cell, in the order of their features.

    `moved_to` is where the first one's weights file may be now. It is used if its checksum matches.
    """
    try:
        params = Embed.model_validate(description["encoder"])
        stored = EncoderWeights.model_validate(description.get(WEIGHTS_KEY, {}))
        more = [
            (EncoderName(**entry["name"]), EncoderWeights(**entry["weights"]))
            for entry in description.get(MORE_KEY, [])
        ]
    except (ValidationError, TypeError):
        raise damaged(folder / DESCRIPTION, "its encoder entries are invalid") from None
    moved = moved_to and moved_to.is_file() and file_digest(moved_to) == stored.sha256
    return [
        (EncoderName(params.model, str(moved_to) if moved else params.pretrained), stored),
        *more,
    ]


def stored_head(folder: Path, description: dict[str, Any]) -> Linear:
    """The linear layer of a probe, or of a zero-shot cell, which has only its `weight`."""
    weights = read_weights(folder)
    if description["model"] == "probe":
        return Linear(description["c"], **weights)
    weight = weights["weight"]
    return Linear(0, 0 * weight[0], 0 * weight[0] + 1, weight, 0 * weight[:, 0])
