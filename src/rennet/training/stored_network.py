"""Loading and running a fine-tuned cell's network."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from rennet.base.arrays import Floats
from rennet.base.progress import track
from rennet.encoders.backbones import build_backbone
from rennet.encoders.device import best_device
from rennet.encoders.views import Inputs
from rennet.images.reading import Source
from rennet.training.batches import in_order, load_batches
from rennet.training.cells import read_weights
from rennet.training.heads import logits_and_features


def run_network(
    folder: Path, description: dict[str, Any], images: Mapping[str, Source]
) -> tuple[Floats, Floats]:
    """The uncalibrated probabilities of `images`, and the inputs of the network's head."""
    network, inputs = stored_network(folder, description)
    (device := best_device()).place(network)
    rows = in_order(np.arange(len(images)), device.batch)
    batches = track(
        load_batches(list(images.values()), rows, inputs, device), len(rows), "Predicting"
    )
    with torch.inference_mode():
        outputs = [[part.cpu() for part in logits_and_features(network, x)] for x in batches]
        logits, seen = map(torch.cat, zip(*outputs, strict=True))
        return logits.softmax(dim=1).numpy(), seen.numpy()


def stored_network(folder: Path, description: dict[str, Any]) -> tuple[nn.Module, Inputs]:
    """A fine-tuned cell's network, on the CPU, and its preprocessing."""
    weights, inputs = read_weights(folder), Inputs(**description["inputs"])
    with torch.random.fork_rng(devices=[]):  # Building draws initial weights.
        network, _ = build_backbone(
            description["model"], len(description["classes"]), False, inputs.size
        )
    if hasattr(network, "transform_input"):  # torchvision's pretrained Inceptions rescale inputs.
        network.transform_input = description["recipe"]["pretrained"]
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return network.eval(), inputs
