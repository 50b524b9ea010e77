"""The `Encoder` interface. Each module in this folder implements it for one family of models.

To add a family, add a module with a frozen dataclass that subclasses `Encoder`. It is found without
being listed anywhere, and `running` does its decoding, batching and work on a cluster.
"""

import difflib
import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

from torch import Tensor, nn

from rennet.base.errors import RennetError, some
from rennet.encoders.device import Device
from rennet.encoders.engine import ImageSide, TextSide
from rennet.encoders.stored_weights import EncoderName, EncoderWeights
from rennet.encoders.views import Inputs


@dataclass(frozen=True)
class Tower:
    """An image encoder as a plain float32 network on the CPU, which can be exported.

    `network` takes normalised (images, 3, size, size) views, made as `inputs` says. A large JPEG is
    decoded at a reduced size that keeps `at_least` pixels on each side. With `in_one_step`, Pillow
    resizes only the part that is cropped, which rounds differently.
    """

    network: nn.Module
    inputs: Inputs
    at_least: int
    in_one_step: bool = False


@dataclass(frozen=True)
class Encoder(ABC):
    """A model and its weights, not yet loaded, so that it is cheap to send to a cluster's nodes.

    `file` holds the weights, or is None if their library keeps them. `width` is the number of
    features.
    """

    name: EncoderName
    weights: EncoderWeights
    file: Path | None
    width: int

    has_text: ClassVar[bool] = False

    @staticmethod
    @abstractmethod
    def models(name: EncoderName) -> list[str]:
        """The names of this family's models that `name.model` could stand for."""

    @classmethod
    @abstractmethod
    def find(cls, name: EncoderName, stored: EncoderWeights | None) -> Self:
        """Download or locate the weights. Use the `stored` preprocessing of a cell, if given."""

    @abstractmethod
    def load_images(self, device: Device) -> ImageSide[Tensor]: ...

    @abstractmethod
    def load_tower(self) -> Tower:
        """The function that `load_images` computes, from a normalised view."""

    def load_text(self, device: Device) -> TextSide[Tensor]:
        """Only a family that `has_text` implements it."""
        raise NotImplementedError

    def check_text(self) -> None:  # noqa: B027
        """Raise if the text side lacks a package or a file, without loading its weights."""

    def settings(self) -> dict[str, Any]:
        """Whatever affects the features besides the name and the weights, for the cache's key."""
        return {}


def family_of(name: EncoderName) -> type[Encoder]:
    """The family that has this model. If two do, as for `convnext_base`, the one with text wins."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    known: list[str] = []
    for family in sorted(Encoder.__subclasses__(), key=lambda family: not family.has_text):
        known += family.models(name)
        if name.model in known:
            return family
    raise RennetError(
        f"There is no encoder named {name.model!r}.",
        f"The nearest names are {some(difflib.get_close_matches(name.model, known, cutoff=0))}.",
    )
