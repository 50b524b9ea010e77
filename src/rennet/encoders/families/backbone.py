"""A pretrained timm or torchvision backbone without its head, as an encoder with no text side."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from rennet.base.errors import RennetError
from rennet.config import Embed
from rennet.encoders.backbones import (
    backbone_libraries,
    backbone_names,
    build_backbone,
    check_size,
    normaliser,
    weights_digest,
)
from rennet.encoders.device import Device
from rennet.encoders.engine import ImageSide
from rennet.encoders.families import Encoder, Tower
from rennet.encoders.portable.models import Dinov2, portable_model, weights_file
from rennet.encoders.stored_weights import EncoderName, EncoderWeights
from rennet.encoders.views import Inputs, plain_pixels
from rennet.images.helper_tasks import square
from rennet.project.cache import file_digest


@dataclass(frozen=True)
class BackboneEncoder(Encoder):
    inputs: Inputs

    @staticmethod
    def models(name: EncoderName) -> list[str]:
        return backbone_names()

    @classmethod
    def find(cls, name: EncoderName, stored: EncoderWeights | None) -> Self:
        if name.pretrained not in (None, default := Embed().pretrained):
            raise RennetError(
                f"{name.model} is a backbone, whose name chooses its weights, so it can't take "
                f"the weights {name.pretrained!r}.",
                f"Leave embed.pretrained at its default, {default}, which a backbone ignores.",
            )
        network, inputs = _build(name)
        fix = "Set cleanse.image_size to the size that it takes."
        width = check_size(network, inputs, name.model, fix)
        return cls(name, EncoderWeights(sha256=_digest(name, network)), None, width, inputs)

    def settings(self) -> dict[str, Any]:
        return {"inputs": asdict(self.inputs), "libraries": backbone_libraries()}

    def load_images(self, device: Device) -> ImageSide[Tensor]:
        network = self.load_tower().network
        device.place(network)
        normalise = normaliser(self.inputs, device)

        def encode(pixels: Tensor) -> Tensor:
            with device.autocast():
                features: Tensor = network(normalise(pixels))
            return features

        if isinstance(model := portable_model(self.name), Dinov2):  # It is decoded as on a CPU.
            return ImageSide(model.side, square, model.square_arguments, encode)
        return ImageSide(self.inputs.size, plain_pixels, (asdict(self.inputs),), encode)

    def load_tower(self) -> Tower:
        network, _ = _build(self.name)
        self.weights.require_same(_digest(self.name, network), self.name)
        if isinstance(model := portable_model(self.name), Dinov2):
            return Tower(network.eval(), self.inputs, model.square_arguments[0], in_one_step=True)
        return Tower(network.eval(), self.inputs, self.inputs.resized)


def _build(name: EncoderName) -> tuple[nn.Module, Inputs]:
    with torch.random.fork_rng(devices=[]):  # Building draws initial weights.
        return build_backbone(name.model, 0, pretrained=True, size=name.size)


def _digest(name: EncoderName, network: nn.Module) -> str:
    """A model that also runs without torch is known by its file, so that both runtimes agree."""
    model = portable_model(name)
    return file_digest(weights_file(model)) if model else weights_digest(network)
