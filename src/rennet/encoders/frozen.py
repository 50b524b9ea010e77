"""Features from any frozen encoder: an open_clip model, or a backbone without its head."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict

import numpy as np
import torch

from rennet.base.arrays import STORED, Floats
from rennet.base.workers import batched, thread_map
from rennet.config import Embed
from rennet.encoders.backbones import backbone_libraries, build_backbone, check_size, weights_digest
from rennet.encoders.batching import encode_batch, side_by_side
from rennet.encoders.device import best_device
from rennet.encoders.encoder import embed_images
from rennet.encoders.views import normaliser, plain_view
from rennet.images.reading import READER, Source
from rennet.project.cache import cached

# Raise it with any change to the code that alters a backbone's features.
REVISION = 1


def frozen_features(name: str, images: Mapping[str, Source], side: int) -> Floats:
    """L2-normalised float16 features, a row for each of `images`, which are keyed by MD5.

    `name` is a backbone's, which sees `side` pixels, or open_clip's `MODEL/TAG`.
    """
    if "/" in name:
        model, tag = name.split("/", 1)
        return embed_images(images, Embed(model=model, pretrained=tag))
    device = best_device()
    network, inputs = build_backbone(name, 0, pretrained=True, size=side)
    check_size(network, inputs, name, "Set cleanse.image_size to the size that it takes.")
    recipe = READER | {
        "model": name,
        "weights": weights_digest(network),
        "inputs": asdict(inputs),
        "code": [REVISION, backbone_libraries()],
        "device": repr(device),
    }
    device.place(network.eval())
    normalise = normaliser(inputs, device)

    def forward(batch: torch.Tensor) -> torch.Tensor:
        with device.autocast():
            features: torch.Tensor = network(normalise(batch))
        return features

    def work(files: list[Source]) -> list[bytes]:
        views = [torch.from_numpy(np.array(plain_view(file, inputs))) for file in files]
        return encode_batch(forward, device, views)

    def encode(missing: list[Source]) -> Iterator[bytes]:
        return side_by_side(thread_map(work, batched(missing, device.batch)))

    rows = cached("frozen", recipe, images, encode, f"Embedding with {name}")
    return np.frombuffer(b"".join(rows), dtype=STORED).reshape(len(rows), -1)
