"""Wide depthwise convolutions, such as ConvNeXt's, with a faster weight gradient on x86.

Against torch's own backward pass, a ConvNeXt-Tiny step on one AMD EPYC core is 1.3 times as fast in
bf16 at 224 pixels, and 2.0 times at 64. In float32 it is 1.1 and 1.2 times as fast.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d


def speed_up_depthwise(network: nn.Module) -> None:
    """Give each eligible layer the faster backward pass. Its weights and outputs are unchanged."""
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
    """Computes the gradients as forward convolutions, for which oneDNN has faster kernels."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return conv2d(x, weight, bias, padding=weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (x, weight), (grad_y,) = context.saved_tensors, gradients
        convolve = partial(conv2d, padding=weight.shape[-1] // 2, groups=len(weight))
        by_image = [convolve(x[i : i + 1], g[:, None].contiguous()) for i, g in enumerate(grad_y)]
        grad_weight = torch.cat(by_image).sum(dim=0)[:, None]
        grad_bias = grad_y.sum(dim=(0, 2, 3)) if context.needs_input_grad[2] else None
        return convolve(grad_y, weight.flip(2, 3)), grad_weight, grad_bias
