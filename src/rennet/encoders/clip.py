"""Loading an open_clip model, and its two towers as functions of a batch."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rennet.base.errors import RennetError, first_line, some
from rennet.config import Embed
from rennet.encoders.device import Device
from rennet.encoders.downloads import downloading
from rennet.encoders.fused import FusedVision, can_fuse
from rennet.encoders.layers import EightBit, Packed
from rennet.encoders.stored_weights import Preparation

PRECISIONS = {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16"}
# The weights whose features were measured to survive 8-bit products.
EIGHT_BIT = {("ViT-B-32-quickgelu", "openai"), ("ViT-B-32", "openai")}


@dataclass(frozen=True)
class Vision:
    """`encode` takes squares of RGB bytes: the centre of each picture, or all of it squashed."""

    side: int
    squash: bool
    interpolation: str
    encode: Callable[[Tensor], Tensor]


def weights_file(params: Embed) -> Path:
    if params.model not in open_clip.list_models():
        near = difflib.get_close_matches(params.model, open_clip.list_models(), cutoff=0)
        raise RennetError(
            f"embed.model is {params.model!r}, which open_clip does not have.",
            f"The nearest names are {some(near)}. open_clip.list_models() gives them all.",
        )
    if "vision_cfg" not in open_clip.get_model_config(params.model):
        raise RennetError(
            f"embed.model is {params.model!r}, which takes no images.", "Choose another."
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


@torch.no_grad()
def load_vision(params: Embed, weights: Path, preparation: Preparation, device: Device) -> Vision:
    model = _load(
        params, weights, preparation, device, torch.float32 if device.x86 else device.dtype
    )
    if device.x86 and can_fuse(model.visual):
        in_8_bits = device.eight_bit and (params.model, params.pretrained) in EIGHT_BIT
        tower: Any = FusedVision(model.visual, EightBit if in_8_bits else Packed, device.dtype)
    elif device.x86 and device.dtype != torch.float32:  # Only open_clip knows what stays float32.
        tower = _load(params, weights, preparation, device, device.dtype).encode_image
    else:
        tower = model.encode_image
    mean, std = (torch.tensor(v, device=device.where) for v in (preparation.mean, preparation.std))

    def encode(pixels: Tensor) -> Tensor:
        x = device.send(pixels).div(255).sub_(mean).div_(std)
        features: Tensor = tower(device.as_images(x).to(device.dtype))
        return features

    side = int(np.max(model.visual.image_size))
    return Vision(side, preparation.resize_mode == "squash", preparation.interpolation, encode)


def load_text(
    params: Embed, weights: Path, preparation: Preparation, device: Device
) -> tuple[Callable[..., Tensor], bool]:
    """The encoder of tokens, and whether they may come without the padding that ends them."""
    model = _load(params, weights, preparation, device, device.dtype)
    causal = type(model) is open_clip.CLIP and model.attn_mask is not None
    if not (causal and model.text_pool_type == "argmax" and torch.is_tensor(model.text_projection)):
        return lambda tokens: model.encode_text(tokens.to(device.where)), False

    def encode(tokens: Tensor) -> Tensor:
        tokens, length = tokens.to(device.where), tokens.shape[1]
        x = (model.token_embedding(tokens) + model.positional_embedding[:length]).to(device.dtype)
        x = model.transformer(x, attn_mask=model.attn_mask[:length, :length])
        ends: Tensor = model.ln_final(x[torch.arange(len(x)), tokens.argmax(dim=1)])
        return torch.matmul(ends, model.text_projection)

    return encode, True


def _load(
    params: Embed, weights: Path, preparation: Preparation, device: Device, dtype: torch.dtype
) -> Any:
    try:
        with _Undrawn():
            model = open_clip.create_model(
                params.model,
                pretrained=str(weights),
                precision=PRECISIONS[dtype],
                device=device.where,
                quick_gelu=preparation.quick_gelu,
            )
    except Exception as error:  # torch and safetensors raise many kinds on a wrong or damaged file.
        raise RennetError(
            f"{weights} does not load as weights of {params.model}: {first_line(error)}",
            "Check embed.model and embed.pretrained. If the file is a download, delete it.",
        ) from None
    return model.eval()


class _Undrawn(TorchFunctionMode):
    """Skips drawing the random weights that the file replaces, which is slower than reading it."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("uniform_", "normal_", "kaiming_uniform_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})
