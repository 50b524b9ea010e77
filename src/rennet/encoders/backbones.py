"""Any timm or torchvision classifier, with a new head."""

import difflib
import hashlib
import math
from typing import Any

import timm
import torch
import torchvision
from safetensors.numpy import save
from torch import nn

from rennet.base.arrays import Floats
from rennet.base.errors import RennetError, first_line, some
from rennet.encoders.downloads import downloading
from rennet.encoders.views import Inputs

TORCHVISION = "torchvision."


def build_backbone(
    name: str, classes: int, pretrained: bool, size: int | None
) -> tuple[nn.Module, Inputs]:
    """`name` is timm's, or `torchvision.` and torchvision's. `size` defaults to the network's.

    With no `classes` there is no head, and the outputs are features.
    """
    if name.startswith(TORCHVISION):
        return _from_torchvision(name, classes, pretrained, size)
    return _from_timm(name, classes, pretrained, size)


def backbone_libraries() -> dict[str, str]:
    """The versions of what builds and runs a backbone, for a cache's recipe."""
    return {library.__name__: library.__version__ for library in (timm, torch, torchvision)}


def check_size(network: nn.Module, inputs: Inputs, name: str, fix: str) -> None:
    try:
        with torch.no_grad():
            network.eval()(torch.zeros(1, 3, inputs.size, inputs.size))
    except (AssertionError, RuntimeError) as error:
        cause = f"{name} can't take images of {inputs.size} pixels: {first_line(error)}"
        raise RennetError(cause, fix) from None


def weights_of(network: nn.Module) -> dict[str, Floats]:
    return {key: value.cpu().contiguous().numpy() for key, value in network.state_dict().items()}


def weights_digest(network: nn.Module) -> str:
    return hashlib.sha256(save(weights_of(network))).hexdigest()


def _from_timm(
    name: str, classes: int, pretrained: bool, size: int | None
) -> tuple[nn.Module, Inputs]:
    published = timm.list_pretrained()
    if name not in published and name not in timm.list_models():
        raise _unknown(name, published)
    config = timm.get_pretrained_cfg(name)
    if config is None or (pretrained and not config.has_weights):
        raise RennetError(
            f"params.yaml names the backbone {name!r}, for which timm has no pretrained weights.",
            "Choose another backbone, or set train.pretrained to false.",
        )
    size = size or config.input_size[-1]
    resized: dict[str, Any] = {"img_size": size} if config.fixed_input_size else {}
    with downloading(name):
        network = timm.create_model(name, pretrained=pretrained, num_classes=classes, **resized)
    share = size / math.floor(size / config.crop_pct)  # timm rounds the resized side down.
    return network, Inputs(
        size, share, config.interpolation, config.mean, config.std, config.crop_mode
    )


def _from_torchvision(
    name: str, classes: int, pretrained: bool, size: int | None
) -> tuple[nn.Module, Inputs]:
    known = torchvision.models.list_models(torchvision.models)
    short = name.removeprefix(TORCHVISION)
    if short not in known:
        raise _unknown(name, [TORCHVISION + model for model in known])
    choices = torchvision.models.get_model_weights(short)
    weights = choices.__members__.get("IMAGENET1K_V1", choices.DEFAULT)  # V1 is the paper's.
    with downloading(name):
        network = torchvision.models.get_model(short, weights=weights if pretrained else None)
    _replace_head(network, classes)
    usual = weights.transforms()
    return network, Inputs(
        size or usual.crop_size[0],
        usual.crop_size[0] / usual.resize_size[0],
        usual.interpolation.value,
        tuple(usual.mean),
        tuple(usual.std),
    )


def _replace_head(network: Any, classes: int) -> None:
    """torchvision has no common name for the head, but it is always the last layer with weights."""
    if getattr(network, "aux_logits", False):  # Inception's side heads: the recipe has one loss.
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


def _unknown(name: str, known: list[str]) -> RennetError:
    return RennetError(
        f"params.yaml names the backbone {name!r}, which neither timm nor torchvision has.",
        f"The nearest names are {some(difflib.get_close_matches(name, known, cutoff=0))}.",
    )
