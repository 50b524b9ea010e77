"""A stored cell's probabilities for any images."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax

from rennet.base.arrays import Floats
from rennet.base.progress import track
from rennet.config import Embed
from rennet.core.logistic import Linear
from rennet.models.backbones import Inputs, build_backbone
from rennet.models.batches import Views, in_order, load_batches
from rennet.models.device import best_device
from rennet.models.encoder import embed_images
from rennet.models.zero_shot import likeness
from rennet.store.cells import read_description, read_weights
from rennet.store.images import Source


def cell_probs(folder: Path, images: Mapping[str, Source]) -> Floats:
    """A row for each of `images`, which are keyed by MD5, prepared as the test set was."""
    about, weights = read_description(folder), read_weights(folder)
    if "encoder" in about:
        features = embed_images(images, Embed(**about["encoder"])).astype(np.float32)
        if about["model"] == "probe":
            return Linear(about["c"], **weights).probs(features)
        return np.asarray(softmax(likeness(features, weights["weight"]), axis=1))

    inputs, device = Inputs(**about["inputs"]), best_device()
    network, _ = build_backbone(about["model"], len(about["classes"]), False, inputs.size)
    if hasattr(network, "transform_input"):  # torchvision's pretrained Inceptions rescale inputs.
        network.transform_input = about["recipe"]["pretrained"]
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    network.eval().to(device.where, memory_format=torch.channels_last)  # type: ignore[call-overload]
    rows = in_order(np.arange(len(images)), device.batch)
    batches = load_batches(Views(list(images.values()), inputs), rows, inputs, device)
    with torch.inference_mode():
        probs = [network(one).softmax(dim=1) for one in track(batches, len(rows), "Predicting")]
    return torch.cat(probs).cpu().numpy()
