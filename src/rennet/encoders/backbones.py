"""Building any timm or torchvision classifier by name, with a new head or with none."""

import difflib
import hashlib
import math
from collections.abc import Callable
from typing import Any

import timm
import torch
import torchvision
from safetensors.numpy import save
from torch import nn

from rennet.base.arrays import Floats
from rennet.base.errors import RennetError, first_line, some
from rennet.encoders.device import Device
from rennet.encoders.stored_weights import downloading
from rennet.encoders.views import Inputs

TORCHVISION = "torchvision."


def build_backbone(
    name: str, classes: int, pretrained: bool, size: int | None
) -> tuple[nn.Module, Inputs]:
    """The network, and its preprocessing. `size` defaults to the network's own input size.

    `name` is a timm name, or a torchvision name with the prefix `torchvision.`. If `classes` is 0
    there is no head, and the outputs are features.
    """
    if name not in (known := backbone_names()):
        raise RennetError(
            f"params.yaml names the backbone {name!r}, which neither timm nor torchvision has.",
            f"The nearest names are {some(difflib.get_close_matches(name, known, cutoff=0))}.",
        )
    if name.startswith(TORCHVISION):
        return _from_torchvision(name, classes, pretrained, size)
    return _from_timm(name, classes, pretrained, size)


def backbone_names() -> list[str]:
    in_torchvision = torchvision.models.list_models(torchvision.models)
    return [
        *timm.list_pretrained(),
        *timm.list_models(),
        *(TORCHVISION + n for n in in_torchvision),
    ]


def backbone_libraries() -> dict[str, str]:
    """The versions of the libraries that build and run a backbone, for a cache's key."""
    return {library.__name__: library.__version__ for library in (timm, torch, torchvision)}


def check_size(network: nn.Module, inputs: Inputs, name: str, fix: str) -> int:
    """Run a blank image through the network to check its input size. Returns its output width."""
    try:
        with torch.no_grad():
            return int(network.eval()(torch.zeros(1, 3, inputs.size, inputs.size)).shape[1])
    except (AssertionError, RuntimeError) as error:
        cause = f"{name} can't take images of {inputs.size} pixels: {first_line(error)}"
        raise RennetError(cause, fix) from None


def normaliser(inputs: Inputs, device: Device) -> Callable[[torch.Tensor], torch.Tensor]:
    """A function from uint8 pixels, (images, height, width, 3), to a backbone's input."""
    # Made once, since making a tensor on a GPU waits for all of its queued work.
    mean, std = (255 * torch.tensor(v, device=device.where) for v in (inputs.mean, inputs.std))
    return lambda pixels: device.as_images((device.send(pixels) - mean) / std)


def weights_of(network: nn.Module) -> dict[str, Floats]:
    return {key: value.cpu().contiguous().numpy() for key, value in network.state_dict().items()}


def weights_digest(network: nn.Module) -> str:
    return hashlib.sha256(save(weights_of(network))).hexdigest()


def _from_timm(
    name: str, classes: int, pretrained: bool, size: int | None
) -> tuple[nn.Module, Inputs]:
    config = timm.get_pretrained_cfg(name)
    if config is None or (pretrained and not config.has_weights):
        raise RennetError(
            f"params.yaml names the backbone {name!r}, for which timm has no pretrained weights.",
            "Choose another backbone, or set train.pretrained to false.",
        )
    size = size or config.input_size[-1]
    resized: dict[str, Any] = {"img_size": size} if config.fixed_input_size else {}
    with downloading(f"The weights of {name}"):
        network = timm.create_model(name, pretrained=pretrained, num_classes=classes, **resized)
    share = size / math.floor(size / config.crop_pct)  # timm rounds the resized side down.
    return network, Inputs(
        size, share, config.interpolation, config.mean, config.std, config.crop_mode
    )


def _from_torchvision(
    name: str, classes: int, pretrained: bool, size: int | None
) -> tuple[nn.Module, Inputs]:
    short = name.removeprefix(TORCHVISION)
    choices = torchvision.models.get_model_weights(short)
    weights = choices.__members__.get("IMAGENET1K_V1", choices.DEFAULT)  # V1 is the paper's.
    with downloading(f"The weights of {name}"):
        network = torchvision.models.get_model(short, weights=weights if pretrained else None)
    _replace_head(network, classes)
    transform = weights.transforms()
    return network, Inputs(
        size or transform.crop_size[0],
        transform.crop_size[0] / transform.resize_size[0],
        transform.interpolation.value,
        tuple(transform.mean),
        tuple(transform.std),
    )


def _replace_head(network: Any, classes: int) -> None:
    """Replace the last layer with weights, since torchvision has no common name for the head."""
    if getattr(network, "aux_logits", False):  # Drop Inception's auxiliary heads.
        network.aux_logits = False
        network.AuxLogits = network.aux1 = network.aux2 = None
    layers = [(n, m) for n, m in network.named_modules() if isinstance(m, nn.Linear | nn.Conv2d)]
    name, old = layers[-1]
    if not classes:
        network.set_submodule(name, nn.Identity())
    elif isinstance(old, nn.Linear):
        network.set_submodule(name, nn.Linear(old.in_features, classes))
    else:
        network.set_submodule(name, nn.Conv2d(old.in_channels, classes, kernel_size=1))
