"""open_clip's models, such as CLIP and SigLIP, as encoders of images and text."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import open_clip
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rennet.base.errors import RennetError, first_line
from rennet.config import Embed
from rennet.encoders.device import PLAIN_CPU, Device
from rennet.encoders.engine import ImageSide, TextSide
from rennet.encoders.families import Encoder, Tower
from rennet.encoders.preparation import find_preparation, listed_preparation
from rennet.encoders.stored_weights import (
    OVERSAMPLING,
    EncoderName,
    EncoderWeights,
    Preparation,
    downloading,
)
from rennet.encoders.views import Inputs
from rennet.images.helper_tasks import square
from rennet.project.cache import file_digest

PRECISIONS = {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16"}
# Nearly every prompt fits in this many tokens, a third of the length that CLIP pads it to.
SHORT_PROMPT = 24


@dataclass(frozen=True)
class ClipEncoder(Encoder):
    file: Path
    params: Embed
    preparation: Preparation

    has_text = True

    @staticmethod
    def models(name: EncoderName) -> list[str]:
        return list(open_clip.list_models()) if name.pretrained else []

    @classmethod
    def find(cls, name: EncoderName, stored: EncoderWeights | None) -> Self:
        params = Embed.model_validate({"model": name.model, "pretrained": name.pretrained})
        file = weights_file(params)
        if stored is None:
            preparation = find_preparation(params)
        else:
            preparation = stored.preparation or listed_preparation(params.model, params.pretrained)
        weights = EncoderWeights(sha256=file_digest(file), preparation=preparation)
        width = int(open_clip.get_model_config(params.model)["embed_dim"])
        return cls(name, weights, file, width, params, preparation)

    def load_images(self, device: Device) -> ImageSide[Tensor]:
        tower = self._load(device, device.dtype).visual
        side, preparation = int(np.max(tower.image_size)), self.preparation
        mean = torch.tensor(preparation.mean, device=device.where)
        std = torch.tensor(preparation.std, device=device.where)

        def encode(pixels: Tensor) -> Tensor:
            x = device.send(pixels).div(255).sub_(mean).div_(std)
            features: Tensor = tower(device.as_images(x).to(device.dtype))
            return features

        return ImageSide(side, square, preparation.square_arguments(side), encode)

    def load_tower(self) -> Tower:
        visual, how = self._load(PLAIN_CPU, torch.float32).visual, self.preparation
        side = int(np.max(visual.image_size))
        mode = "squash" if how.resize_mode == "squash" else "center"
        inputs = Inputs(side, 1, how.interpolation, how.mean, how.std, mode)
        return Tower(visual, inputs, OVERSAMPLING * side, in_one_step=True)

    def check_text(self) -> None:
        if "hf_tokenizer_name" in open_clip.get_model_config(self.name.model).get("text_cfg", {}):
            load_tokenizer(self.name.model)

    def load_text(self, device: Device) -> TextSide[Tensor]:
        tokenize = load_tokenizer(self.name.model)
        # open_clip casts all of a model that wraps timm's, which would round the logit scale too.
        model = self._load(device, torch.float32 if self._wraps_timm else device.dtype)
        # Rounding undoes the error of storing a logarithm: OpenAI's scale is exactly 100.
        scale = round(model.logit_scale.double().exp().item(), 3)
        if self._wraps_timm or not _ignores_padding(model):
            return TextSide(
                lambda texts: list(tokenize(texts)),
                lambda tokens: model.encode_text(tokens.to(device.where)),
                scale,
            )

        def tokenize_and_trim(texts: list[str]) -> list[Tensor]:
            return [
                ids if ids[SHORT_PROMPT:].any() else ids[:SHORT_PROMPT] for ids in tokenize(texts)
            ]

        def encode(tokens: Tensor) -> Tensor:
            """open_clip's `encode_text`, for any number of tokens."""
            tokens, length = tokens.to(device.where), tokens.shape[1]
            x = model.token_embedding(tokens) + model.positional_embedding[:length]
            x = model.transformer(x.to(device.dtype), attn_mask=model.attn_mask[:length, :length])
            ends: Tensor = model.ln_final(x[torch.arange(len(x)), tokens.argmax(dim=1)])
            return torch.matmul(ends, model.text_projection)

        return TextSide(tokenize_and_trim, encode, scale)

    @property
    def _wraps_timm(self) -> bool:
        return "timm_model_name" in open_clip.get_model_config(self.name.model)["vision_cfg"]

    def _load(self, device: Device, dtype: torch.dtype) -> Any:
        # A cluster's node may keep the download in another folder.
        file = self.file if self.file.is_file() else weights_file(self.params)
        self.weights.require_same(file_digest(file), self.name)
        try:
            with torch.random.fork_rng(devices=[]), _SkipInitialisation():
                model = open_clip.create_model(
                    self.name.model,
                    pretrained=str(file),
                    precision=PRECISIONS[dtype],
                    device=device.where,
                    quick_gelu=self.preparation.quick_gelu,
                )
        except Exception as error:  # torch and safetensors raise many kinds on a damaged file.
            raise RennetError(
                f"{file} does not load as weights of {self.name.model}: {first_line(error)}",
                "Check embed.model and embed.pretrained. If the file is a download, delete it.",
            ) from None
        return model.eval()


def weights_file(params: Embed) -> Path:
    """The file that `params.pretrained` names. A tag's file is downloaded if necessary."""
    if "vision_cfg" not in open_clip.get_model_config(params.model):
        raise RennetError(
            f"embed.model is {params.model!r}, which takes no images.", "Choose another."
        )
    if published := open_clip.get_pretrained_cfg(params.model, params.pretrained):
        with downloading(f"The weights of {params.model} ({params.pretrained})"):
            return Path(open_clip.download_pretrained(published))
    if not Path(params.pretrained).is_file():
        tags = open_clip.list_pretrained_tags_by_model(params.model)
        raise RennetError(
            f"embed.pretrained is {params.pretrained!r}, which is neither a tag of {params.model} "
            "nor a file.",
            f"Give the path of a weights file, or one of: {', '.join(tags)}.",
        )
    return Path(params.pretrained)


def load_tokenizer(model: str) -> Callable[[list[str]], Tensor]:
    """A function from texts to their padded token ids, (texts, context length).

    open_clip reads SigLIP 2's tokenizer through `transformers`. Once that is installed, every
    import of open_clip imports it too, which adds 0.5 s. So `tokenizers` reads the file instead.
    """
    with downloading(f"The tokenizer of {model}"):
        config = open_clip.get_model_config(model).get("text_cfg", {})
        if "SigLIP2" not in config.get("hf_tokenizer_name", ""):
            tokenize: Callable[[list[str]], Tensor] = open_clip.get_tokenizer(model)
            return tokenize
        from tokenizers import Tokenizer

        file = open_clip.pretrained.download_pretrained_from_hf(
            config["hf_tokenizer_name"], "tokenizer.json"
        )
        tokenizer = Tokenizer.from_file(file)
    tokenizer.enable_truncation(config["context_length"])
    tokenizer.enable_padding(length=config["context_length"])
    clean = open_clip.tokenizer.get_clean_fn(config["tokenizer_kwargs"]["clean"])
    return lambda texts: torch.tensor([tokenizer.encode(clean(text)).ids for text in texts])


def _ignores_padding(model: Any) -> bool:
    """True for OpenAI's text tower: attention is causal, and it reads the end-of-text token."""
    causal = type(model) is open_clip.CLIP and model.attn_mask is not None
    return causal and model.text_pool_type == "argmax" and torch.is_tensor(model.text_projection)


class _SkipInitialisation(TorchFunctionMode):
    """Skips drawing the random weights that the file replaces, which is slower than reading it."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("uniform_", "normal_", "kaiming_uniform_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})
