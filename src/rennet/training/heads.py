"""A network's head: the linear layer that turns its features into logits."""

from functools import partial

import torch
from torch import Tensor, nn


def head_layers(network: nn.Module) -> list[nn.Linear | nn.Conv2d]:
    """The layers that give the logits: one, or the two whose mean a distilled network takes.

    timm names them. In any other network it is the last layer with a weight matrix.
    """
    layers = {n: m for n, m in network.named_modules() if isinstance(m, nn.Linear | nn.Conv2d)}
    named = getattr(network, "pretrained_cfg", {}).get("classifier") or ()
    names = [named] if isinstance(named, str) else named
    return [layers[name] for name in names if name in layers] or [list(layers.values())[-1]]


def logits_and_features(network: nn.Module, images: Tensor) -> tuple[Tensor, Tensor]:
    """Run the network once. Returns its logits, and its head's inputs as (images, width).

    A head that sees several positions gives their mean, and two heads' inputs are concatenated.
    It can be traced, as for ONNX.
    """
    seen: dict[int, Tensor] = {}

    def record(number: int, layer: nn.Module, inputs: tuple[Tensor]) -> None:
        x = inputs[0] if isinstance(layer, nn.Conv2d) else inputs[0].transpose(1, -1)
        seen[number] = x.flatten(2).mean(dim=2) if x.dim() > 2 else x

    layers = enumerate(head_layers(network))
    hooks = [layer.register_forward_pre_hook(partial(record, number)) for number, layer in layers]
    try:
        logits = network(images)
    finally:
        for hook in hooks:
            hook.remove()
    return logits, torch.cat([seen[number] for number in sorted(seen)], dim=1)
