"""CLIP features of images and of text, cached by content."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock

import numpy as np
import open_clip
import torch

from rennet.base.arrays import Floats
from rennet.base.errors import RennetError
from rennet.base.workers import LOCAL, Workers, batched
from rennet.config import Embed
from rennet.models.clip import Vision, load_text, load_vision, weights_file
from rennet.models.device import Device, best_device
from rennet.models.features import STORED, encode_batch, side_by_side
from rennet.models.weights import downloading
from rennet.store.cache import cached, file_digest
from rennet.store.images import READER, Source, open_image

# Nearly every prompt fits in this many tokens, a third of the length that CLIP pads it to.
SHORT = 24
# A JPEG is decoded at no less than this many times the model's side. CLIP sees the aliasing of
# coarser decoding: at 1, the mean cosine to full decoding is 0.985 on photographs of 512 pixels.
DETAIL = 3
LOADING = Lock()


def embed_images(images: Mapping[str, Source], params: Embed, workers: Workers = LOCAL) -> Floats:
    """L2-normalised float16 features, a row for each of `images`, which are keyed by MD5."""
    digest = file_digest(weights_file(params))
    [device] = workers.map(_device, [workers.address], per_task=1, gpu=True)

    def encode(missing: list[Source]) -> Iterator[bytes]:
        batches = batched(workers.reach(missing), device.batch)
        work = partial(_encode_images, params, digest, workers.address, device)
        per_task = 4 if device.where.type == "cpu" else 32
        return side_by_side(workers.map(work, batches, per_task, gpu=True))

    recipe = _recipe(params, digest, device)
    return _matrix(cached("features", recipe, images, encode, "Embedding images"), params)


def embed_texts(texts: Sequence[str], params: Embed) -> Floats:
    """L2-normalised float16 features, a row for each of the distinct `texts`."""
    device, weights = best_device(), weights_file(params)

    def encode(missing: list[str]) -> Iterator[bytes]:
        with downloading(f"{params.model}'s tokenizer"):
            tokens = open_clip.get_tokenizer(params.model)(missing)
        tower, trims = load_text(params, weights, device)
        short = (tokens[:, SHORT:] == 0).all(dim=1) & trims
        work: Callable[[list[torch.Tensor]], list[bytes]] = partial(encode_batch, tower, device)
        batches = [
            b for own in (tokens[short, :SHORT], tokens[~short]) for b in batched(own, device.batch)
        ]
        rows = list(side_by_side(LOCAL.map(work, batches, per_task=1)))
        return (rows[i] for i in (~short).int().argsort(stable=True).argsort().tolist())

    recipe = _recipe(params, file_digest(weights), device)
    named = {text: text for text in texts}
    return _matrix(cached("prompts", recipe, named, encode, "Embedding prompts"), params)


def _recipe(params: Embed, digest: str, device: Device) -> dict[str, object]:
    versions = {"encoder": 3, "open_clip": open_clip.__version__, "torch": torch.__version__}
    return READER | versions | params.model_dump() | {"weights": digest, "device": repr(device)}


def _matrix(rows: Sequence[bytes], params: Embed) -> Floats:
    width = open_clip.get_model_config(params.model)["embed_dim"]
    return np.frombuffer(b"".join(rows), dtype=STORED).reshape(len(rows), width)


def _device(cluster: str | None) -> Device:
    """A cluster's nodes may be of several models, but must compute in one way."""
    return replace(best_device(), name="a cluster") if cluster else best_device()


def _encode_images(
    params: Embed, digest: str, cluster: str | None, device: Device, images: list[Source]
) -> list[bytes]:
    if (own := _device(cluster)) != device:
        raise RennetError(
            f"The cluster's nodes would give different features: one has {device}, another {own}.",
            "Use nodes of one kind.",
        )
    with LOADING:
        vision = _vision(params, digest, device)
    prepared = [vision.prepare(open_image(image, DETAIL * vision.side)) for image in images]
    return encode_batch(vision.encode, device, prepared)


@lru_cache(maxsize=1)
def _vision(params: Embed, digest: str, device: Device) -> Vision:
    """Loaded once in each process, and only if the cache lacks something."""
    weights: Path = weights_file(params)
    if file_digest(weights) != digest:
        raise RennetError(
            f"{weights} holds other weights of {params.model} than this run began with.",
            "Give every node the same file, and run again.",
        )
    return load_vision(params, weights, device)
