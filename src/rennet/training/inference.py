"""Running a stored cell on new images."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from scipy.special import softmax

from rennet.base.arrays import Floats
from rennet.base.progress import track
from rennet.config import Embed
from rennet.encoders.backbones import build_backbone
from rennet.encoders.device import best_device
from rennet.encoders.encoder import embed_images, frozen_features
from rennet.encoders.feature_table import MORE_KEY, WEIGHTS_KEY
from rennet.encoders.stored_weights import EncoderName, EncoderWeights
from rennet.encoders.views import Inputs
from rennet.encoders.zero_shot import likeness
from rennet.images.reading import Source
from rennet.numerics.logistic import Linear
from rennet.project.cache import file_digest
from rennet.project.formats import damaged
from rennet.training.batches import in_order, load_batches
from rennet.training.cells import DESCRIPTION, read_description, read_weights


def cell_probs(folder: Path, images: Mapping[str, Source], moved_to: Path | None = None) -> Floats:
    """Class probabilities for `images`, which are keyed by MD5, preprocessed as the test set was.

    `moved_to` is where the encoder's weights file may be now. It is used if its checksum matches.
    """
    description, weights = read_description(folder), read_weights(folder)
    if "encoder" in description:
        params, stored = _encoder_of(folder, description)
        if moved_to and moved_to.is_file() and file_digest(moved_to) == stored.sha256:
            params = Embed(model=params.model, pretrained=str(moved_to))
        features = embed_images(images, params, stored).astype(np.float32)
        for more in description.get(MORE_KEY, []):
            name, stored = EncoderName(**more["name"]), EncoderWeights(**more["weights"])
            features = np.hstack([features, frozen_features(name, images, stored=stored)[0]])
        if description["model"] == "probe":
            return Linear(description["c"], **weights).probs(features)
        return np.asarray(softmax(likeness(features, weights["weight"]), axis=1))

    inputs, device = Inputs(**description["inputs"]), best_device()
    with torch.random.fork_rng(devices=[]):  # Building draws initial weights.
        network, _ = build_backbone(
            description["model"], len(description["classes"]), False, inputs.size
        )
    if hasattr(network, "transform_input"):  # torchvision's pretrained Inceptions rescale inputs.
        network.transform_input = description["recipe"]["pretrained"]
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    device.place(network.eval())
    rows = in_order(np.arange(len(images)), device.batch)
    batches = load_batches(list(images.values()), rows, inputs, device)
    with torch.inference_mode():
        probs = [network(x).softmax(dim=1) for x in track(batches, len(rows), "Predicting")]
    return torch.cat(probs).cpu().numpy()


def _encoder_of(folder: Path, description: dict[str, Any]) -> tuple[Embed, EncoderWeights]:
    try:
        stored = EncoderWeights.model_validate(description.get(WEIGHTS_KEY, {}))
        return Embed.model_validate(description["encoder"]), stored
    except ValidationError:
        raise damaged(folder / DESCRIPTION, "its encoder entries are invalid") from None
