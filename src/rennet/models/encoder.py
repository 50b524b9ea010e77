"""CLIP features, cached by content."""

import difflib
import hashlib
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch

from rennet.base.arrays import Floats
from rennet.base.errors import RennetError, first_line, some
from rennet.base.workers import thread_map
from rennet.config import Embed
from rennet.models.device import Device, best_device
from rennet.models.weights import downloading
from rennet.store.cache import cached
from rennet.store.images import READER, Source, open_image

# Every batch is padded to this size, since kernels round differently for different shapes.
BATCH = 32
# Fresh features are rounded to what the cache holds, so that the two can't be told apart.
STORED = np.float16
PRECISIONS = {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16"}


def embed_images(images: Mapping[str, Source], params: Embed) -> Floats:
    """L2-normalised float16 features, a row for each of `images`, which are keyed by MD5."""
    device = best_device()
    weights = _weights_file(params)
    recipe = READER | {
        "model": params.model,
        "pretrained": params.pretrained,
        "weights": _digest(weights),
        "open_clip": open_clip.__version__,
        "torch": torch.__version__,
        "device": [device.name, str(device.dtype), BATCH],
    }

    def encode_all(missing: list[Source]) -> Iterator[bytes]:
        return _encode(missing, *_load(params, weights, device), device)

    rows = cached("features", recipe, images, encode_all, "Embedding images")
    width = open_clip.get_model_config(params.model)["embed_dim"]
    return np.frombuffer(b"".join(rows), dtype=STORED).reshape(len(rows), width)


def _weights_file(params: Embed) -> Path:
    if params.model not in open_clip.list_models():
        near = difflib.get_close_matches(params.model, open_clip.list_models(), cutoff=0)
        raise RennetError(
            f"embed.model is {params.model!r}, which open_clip does not have.",
            f"The nearest names are {some(near)}. open_clip.list_models() gives them all.",
        )
    if published := open_clip.get_pretrained_cfg(params.model, params.pretrained):
        with downloading(f"{params.model} ({params.pretrained})"):
            return Path(open_clip.download_pretrained(published))
    if not Path(params.pretrained).is_file():
        tags = open_clip.list_pretrained_tags_by_model(params.model)
        raise RennetError(
            f"embed.pretrained is {params.pretrained!r}: no tag of {params.model}, and no file.",
            f"Give the path of a weights file, or one of: {', '.join(tags)}.",
        )
    return Path(params.pretrained)


def _digest(weights: Path) -> str:
    """The weights' SHA-256, read once for each version of the file."""

    def hash_all(paths: list[Path]) -> Iterator[bytes]:
        for path in paths:
            with path.open("rb") as file:
                yield hashlib.file_digest(file, "sha256").digest()

    status = weights.stat()
    key = f"{weights.resolve()!a} {status.st_size} {status.st_mtime_ns}"
    return cached("weights", {}, {key: weights}, hash_all, "Checking weights")[0].hex()


def _load(params: Embed, weights: Path, device: Device) -> tuple[Any, Any]:
    published = open_clip.get_pretrained_cfg(params.model, params.pretrained)
    try:
        model, _, preprocess = open_clip.create_model_and_transforms(
            params.model,
            pretrained=str(weights),
            precision=PRECISIONS[device.dtype],
            device=device.where,
            # OpenAI's weights also load into a model without QuickGELU, and give worse features.
            force_quick_gelu=published.get("quick_gelu", False),
            image_mean=published.get("mean"),
            image_std=published.get("std"),
            image_interpolation=published.get("interpolation"),
            image_resize_mode=published.get("resize_mode"),
        )
    except Exception as error:  # torch and safetensors raise many kinds on a wrong or damaged file.
        raise RennetError(
            f"{weights} does not load as weights of {params.model}: {first_line(error)}",
            "Check embed.model and embed.pretrained. If the file is a download, delete it.",
        ) from None
    return model.eval(), preprocess


def _encode(images: list[Source], model: Any, preprocess: Any, device: Device) -> Iterator[bytes]:
    side = int(np.max(model.visual.image_size))

    def prepare(image: Source) -> Any:
        return preprocess(open_image(image, at_least=side))

    prepared = thread_map(prepare, images)
    while tensors := list(islice(prepared, BATCH)):
        batch = torch.stack(tensors + tensors[:1] * (BATCH - len(tensors)))
        with torch.inference_mode():
            features = model.encode_image(batch.to(device.where, device.dtype)).float()
            features = torch.nn.functional.normalize(features)[: len(tensors)]
        yield from (row.tobytes() for row in features.cpu().numpy().astype(STORED))
