"""CLIP features of images and of text, cached by content."""

import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import open_clip
import torch

from rennet.base.arrays import Floats
from rennet.base.errors import RennetError, first_line, some
from rennet.base.workers import thread_map
from rennet.config import Embed
from rennet.models.device import Device, best_device
from rennet.models.weights import downloading
from rennet.store.cache import cached, file_digest
from rennet.store.images import READER, Source, open_image

T = TypeVar("T")

# Every batch is padded to this size, since kernels round differently for different shapes.
BATCH = 32
# Fresh features are rounded to what the cache holds, so that the two can't be told apart.
STORED = np.float16
PRECISIONS = {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16"}


def embed_images(images: Mapping[str, Source], params: Embed) -> Floats:
    """L2-normalised float16 features, a row for each of `images`, which are keyed by MD5."""

    def encode(
        missing: list[Source], model: Any, preprocess: Any, device: Device
    ) -> Iterator[bytes]:
        side = int(np.max(model.visual.image_size))
        prepared = thread_map(lambda image: preprocess(open_image(image, side)), missing)
        return in_batches(prepared, lambda x: model.encode_image(x.to(device.where, device.dtype)))

    return _embed("features", images, encode, params, "Embedding images")


def embed_texts(texts: Sequence[str], params: Embed) -> Floats:
    """L2-normalised float16 features, a row for each of the distinct `texts`."""

    def encode(missing: list[str], model: Any, _: Any, device: Device) -> Iterator[bytes]:
        with downloading(f"{params.model}'s tokenizer"):
            tokens = open_clip.get_tokenizer(params.model)(missing)
        return in_batches(iter(tokens), lambda x: model.encode_text(x.to(device.where)))

    return _embed("prompts", {text: text for text in texts}, encode, params, "Embedding prompts")


def _embed(
    kind: str,
    items: Mapping[str, T],
    encode: Callable[[list[T], Any, Any, Device], Iterator[bytes]],
    params: Embed,
    doing: str,
) -> Floats:
    """The model is loaded only if the cache lacks something."""
    device = best_device()
    weights = _weights_file(params)
    recipe = READER | {
        "model": params.model,
        "pretrained": params.pretrained,
        "weights": file_digest(weights),
        "open_clip": open_clip.__version__,
        "torch": torch.__version__,
        "device": [device.name, str(device.dtype), BATCH],
    }

    rows = cached(
        kind, recipe, items, lambda new: encode(new, *_load(params, weights, device), device), doing
    )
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


def in_batches(
    inputs: Iterator[torch.Tensor], encode: Callable[[torch.Tensor], torch.Tensor]
) -> Iterator[bytes]:
    while tensors := list(islice(inputs, BATCH)):
        batch = torch.stack(tensors + tensors[:1] * (BATCH - len(tensors)))
        with torch.inference_mode():
            features = torch.nn.functional.normalize(encode(batch).float())[: len(tensors)]
        yield from (row.tobytes() for row in features.cpu().numpy().astype(STORED))
