"""Linear layers for inference on x86, with weights packed once for oneDNN's kernels."""

from functools import cache
from typing import Literal

import torch
from torch import Tensor

# The activation that follows a product, and is computed with it. GELU is not approximated.
Activation = Literal["none", "swish", "gelu"]
VARIANT = {"none": "", "swish": "", "gelu": "none"}

# A rotation mixes this many neighbouring inputs.
MIXED = 64
# After a rotation, hardly any of a normalised row's values lie further than this from zero.
WIDEST_NORMALISED = 4.5
USUAL_ROWS = 800


class Packed:
    """activation(x @ weight.T + bias), in `dtype`."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, then: Activation = "none"
    ) -> None:
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), USUAL_ROWS)
        self.bias = None if bias is None else bias.to(dtype)
        self.then = then

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        y: Tensor = torch.ops.mkldnn._linear_pointwise(
            x, self.weight, self.bias, self.then, [], VARIANT[self.then]
        )
        return y

    def add_to(self, total: Tensor, x: Tensor) -> None:
        total += self(x)


class EightBit:
    """The same in 8-bit integers, which multiply twice as fast as bf16.

    A few of CLIP's channels are far larger than the rest, and would leave the others no levels. So
    inputs and weights are turned by one Hadamard rotation, which spreads those channels out and
    leaves the product as it was.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, then: Activation = "none"
    ) -> None:
        levels, steps = _in_levels(_rotate(weight, torch.float32))
        self.weight = torch.ops.onednn.qlinear_prepack(levels, [USUAL_ROWS, weight.shape[1]])
        self.steps, self.zeros = steps.ravel(), torch.zeros(len(weight), dtype=torch.int64)
        self.bias, self.dtype, self.then = bias, dtype, then

    def __call__(self, x: Tensor) -> Tensor:
        """Each row of `x` must have a mean square of 1, so that one step suits them all."""
        step = WIDEST_NORMALISED / 127
        levels = _rotate(x, self.dtype).float().mul_(1 / step).add_(128.5).clamp_(0, 255)
        return self._times(levels.to(torch.uint8), step, self.bias, self.dtype)

    def add_to(self, total: Tensor, x: Tensor) -> None:
        levels, steps = _in_levels(_rotate(x, self.dtype))
        unsigned = levels.view(torch.uint8).bitwise_xor_(128)
        total.addcmul_(self._times(unsigned, 1.0, None, torch.float32), steps)
        if self.bias is not None:
            total += self.bias

    def _times(
        self, levels: Tensor, step: float, bias: Tensor | None, dtype: torch.dtype
    ) -> Tensor:
        weight = self.weight, self.steps, self.zeros
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, step, 128, *weight, bias, 1.0, 0, dtype, self.then, [], VARIANT[self.then]
        )
        return y


def _in_levels(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each row as int8, and the step that turns it back."""
    steps = rows.abs().amax(dim=-1, keepdim=True).float().clamp_(1e-12) / 126
    return rows.div_(steps.to(rows.dtype)).round_().to(torch.int8), steps


def _rotate(x: Tensor, dtype: torch.dtype) -> Tensor:
    return _hadamard(dtype)(x.reshape(-1, MIXED)).view(x.shape)


@cache
def _hadamard(dtype: torch.dtype) -> Packed:
    matrix = torch.ones(1, 1)
    while len(matrix) < MIXED:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return Packed(matrix / MIXED**0.5, None, dtype)
