"""Features from any frozen encoder: an open_clip model, or a backbone without its head."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict

import numpy as np
import torch
from safetensors.numpy import save

from rennet.base.arrays import Floats
from rennet.base.workers import thread_map
from rennet.config import Embed
from rennet.models.backbones import build_backbone, weights_of
from rennet.models.batches import Views, normalised
from rennet.models.device import best_device
from rennet.models.encoder import BATCH, STORED, embed_images, in_batches
from rennet.store.cache import cached
from rennet.store.images import READER, Source


def frozen_features(name: str, images: Mapping[str, Source], side: int) -> Floats:
    """L2-normalised float16 features, a row for each of `images`, which are keyed by MD5.

    `name` is a backbone's, which sees `side` pixels, or open_clip's `MODEL/TAG`.
    """
    if "/" in name:
        model, tag = name.split("/", 1)
        return embed_images(images, Embed(model=model, pretrained=tag))
    device = best_device()
    network, inputs = build_backbone(name, 0, pretrained=True, size=side)
    recipe = READER | {
        "model": name,
        "weights": hashlib.sha256(save(weights_of(network))).hexdigest(),
        "inputs": asdict(inputs),
        "torch": torch.__version__,
        "device": [device.name, str(device.dtype), BATCH],
    }
    network.eval().to(device.where, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def encode(missing: list[Source]) -> Iterator[bytes]:
        views = Views(missing, inputs)
        pictures = thread_map(lambda row: views[row, None], range(len(missing)))
        return in_batches(pictures, lambda batch: forward(normalised(batch, inputs, device)))

    forward = device.autocast()(network.forward)
    rows = cached("frozen", recipe, images, encode, f"Embedding with {name}")
    return np.frombuffer(b"".join(rows), dtype=STORED).reshape(len(rows), -1)
