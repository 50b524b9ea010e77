"""Wide depthwise convolutions, such as ConvNeXt's, with a faster weight gradient on x86."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d


def speed_up_depthwise(network: nn.Module) -> None:
    """The layers keep their weights and their function."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.groups == layer.in_channels == layer.out_channels:
            side = layer.kernel_size[0]
            shape = layer.kernel_size, layer.padding, layer.stride, layer.dilation
            plain = shape == ((side, side), (side // 2, side // 2), (1, 1), (1, 1))
            if plain and side >= 5 and side % 2 and layer.padding_mode == "zeros":
                layer.forward = partial(_forward, layer)  # type: ignore[method-assign]


def _forward(layer: nn.Conv2d, x: Tensor) -> Tensor:
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
    bias = None if layer.bias is None else layer.bias.to(dtype)
    y: Tensor = _Depthwise.apply(x.to(dtype), layer.weight.to(dtype), bias)
    return y


class _Depthwise(torch.autograd.Function):
    """Both gradients are convolutions too, and oneDNN runs those ten times as fast as its own."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return conv2d(x, weight, bias, padding=weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (x, weight), (after,) = context.saved_tensors, gradients
        slide = partial(conv2d, padding=weight.shape[-1] // 2, groups=len(weight))
        each = [slide(x[i : i + 1], own[:, None].contiguous()) for i, own in enumerate(after)]
        of_bias = after.sum(dim=(0, 2, 3)) if context.needs_input_grad[2] else None
        return slide(after, weight.flip(2, 3)), torch.cat(each).sum(dim=0)[:, None], of_bias
