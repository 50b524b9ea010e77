"""A faster forward pass of open_clip's vision transformer on an x86 CPU.

It computes the same function, to within rounding. Layer norms' scales are folded into the linear
layers, activations are fused with them, and weights are packed once for oneDNN's kernels.
"""

from functools import cache, partial
from typing import Any, Literal

import torch
from open_clip.transformer import QuickGELU, ResidualAttentionBlock, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from rennet.base.workers import thread_map

# QuickGELU(x) is swish(QUICK·x) / QUICK, and both factors fold into the weights.
QUICK = 1.702

# The activation that is fused with a linear layer. GELU is not approximated.
Activation = Literal["none", "swish", "gelu"]
VARIANT = {"none": "", "swish": "", "gelu": "none"}

# The size of the Hadamard matrix: a rotation mixes this many neighbouring inputs.
MIXED = 64
# After a rotation, hardly any of a normalised row's values lie further than this from zero.
WIDEST_NORMALISED = 4.5
# A hint to oneDNN, when it packs weights, of how many rows an input will have.
USUAL_ROWS = 800


class Packed:
    """A linear layer, activation(x @ weight.T + bias), computed in `dtype`."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        dtype: torch.dtype,
        activation: Activation = "none",
    ) -> None:
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), USUAL_ROWS)
        self.bias = None if bias is None else bias.to(dtype)
        self.activation = activation

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        y: Tensor = torch.ops.mkldnn._linear_pointwise(
            x, self.weight, self.bias, self.activation, [], VARIANT[self.activation]
        )
        return y

    def add_to(self, total: Tensor, x: Tensor) -> None:
        total += self(x)


class EightBit:
    """A linear layer quantised to 8-bit integers, which multiply twice as fast as bf16.

    A few of CLIP's channels are far larger than the rest, which would all round to zero. So inputs
    and weights get the same Hadamard rotation. That spreads the large channels over the others, and
    leaves the product unchanged.
    """

    LARGEST_WEIGHT = 126

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        dtype: torch.dtype,
        activation: Activation = "none",
    ) -> None:
        levels, steps = _quantise(_rotate(weight, torch.float32), self.LARGEST_WEIGHT)
        self.weight = torch.ops.onednn.qlinear_prepack(levels, [USUAL_ROWS, weight.shape[1]])
        self.steps, self.zeros = steps.ravel(), torch.zeros(len(weight), dtype=torch.int64)
        self.bias, self.dtype, self.activation = bias, dtype, activation

    def __call__(self, x: Tensor) -> Tensor:
        """Each row of `x` must have a mean square of 1, so that one scale quantises them all."""
        step = WIDEST_NORMALISED / 127
        levels = _rotate(x, self.dtype).float().mul_(1 / step).add_(128.5).clamp_(0, 255)
        return self._matmul(levels.to(torch.uint8), step, self.bias, self.dtype)

    def add_to(self, total: Tensor, x: Tensor) -> None:
        levels, steps = _quantise(_rotate(x, self.dtype))
        unsigned = levels.view(torch.uint8).bitwise_xor_(128)
        total.addcmul_(self._matmul(unsigned, 1.0, None, torch.float32), steps)
        if self.bias is not None:
            total += self.bias

    def _matmul(
        self, levels: Tensor, step: float, bias: Tensor | None, dtype: torch.dtype
    ) -> Tensor:
        weight = self.weight, self.steps, self.zeros
        fused: Any = self.activation, [], VARIANT[self.activation]
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, step, 128, *weight, bias, 1.0, 0, dtype, *fused
        )
        return y


class SevenBit(EightBit):
    """`EightBit` for a CPU without VNNI, which adds pairs of products in 16 bits.

    With weights of 7 bits, such a sum can't overflow.
    """

    LARGEST_WEIGHT = 63


def _quantise(rows: Tensor, largest: int = 126) -> tuple[Tensor, Tensor]:
    """Each row as int8, and the scale that converts it back. `rows` is overwritten."""
    steps = rows.abs().amax(dim=-1, keepdim=True).float().clamp_(1e-12) / largest
    return rows.div_(steps.to(rows.dtype)).round_().to(torch.int8), steps


def _rotate(x: Tensor, dtype: torch.dtype) -> Tensor:
    return _hadamard(dtype)(x.reshape(-1, MIXED)).view(x.shape)


@cache
def _hadamard(dtype: torch.dtype) -> Packed:
    matrix = torch.ones(1, 1)
    while len(matrix) < MIXED:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return Packed(matrix / MIXED**0.5, None, dtype)


Layer = type[Packed] | type[EightBit]


def can_fuse(visual: Any) -> bool:
    """True if `visual` has the layout of OpenAI's vision transformer, the only one supported."""
    if type(visual) is not VisionTransformer or visual.attn_pool or visual.pool_type != "tok":
        return False
    return all(
        type(block) is ResidualAttentionBlock
        and isinstance(block.ls_1, nn.Identity)
        and (isinstance(act := block.mlp.gelu, QuickGELU) or str(act) == str(nn.GELU()))
        for block in visual.transformer.resblocks
    )


class FusedVision:
    """The image tower. Linear layers run in `dtype` or 8 bits, and the residual in float32."""

    def __init__(self, visual: Any, layer: Layer, dtype: torch.dtype) -> None:
        self.patch_size = visual.conv1.kernel_size
        self.patches = Packed(visual.conv1.weight.flatten(1), visual.conv1.bias, dtype)
        self.class_token, self.positions = visual.class_embedding, visual.positional_embedding
        self.ln_pre, self.ln_post, self.project = visual.ln_pre, visual.ln_post, visual.proj
        self.blocks = list(thread_map(partial(_Block, layer, dtype), visual.transformer.resblocks))

    def __call__(self, images: Tensor) -> Tensor:
        down, across = self.patch_size
        tiles = images.unfold(2, down, down).unfold(3, across, across).permute(0, 2, 3, 1, 4, 5)
        x = self.patches(tiles.flatten(3).flatten(1, 2)).float()
        x = torch.cat([self.class_token.expand(len(x), 1, -1), x], dim=1)
        x = self.ln_pre(x + self.positions)
        for block in self.blocks:
            # Only the class token is read at the end, so the last block updates no other.
            x = block(x, 1 if block is self.blocks[-1] else x.shape[1])
        features: Tensor = self.ln_post(x[:, 0]) @ self.project
        return features


class _Block:
    @torch.no_grad()
    def __init__(self, layer: Layer, dtype: torch.dtype, block: Any) -> None:
        attention, up, down = block.attn, block.mlp.c_fc, block.mlp.c_proj
        quick = isinstance(block.mlp.gelu, QuickGELU)
        factor = QUICK if quick else 1
        self.heads, self.eps = attention.num_heads, block.ln_1.eps
        self.qkv = layer(
            *_fold_norm(block.ln_1, attention.in_proj_weight, attention.in_proj_bias), dtype
        )
        self.out = layer(attention.out_proj.weight, attention.out_proj.bias, dtype)
        widening = _fold_norm(block.ln_2, up.weight * factor, up.bias * factor)
        self.up = layer(*widening, dtype, "swish" if quick else "gelu")
        self.down = layer(down.weight / factor, down.bias, dtype)

    def __call__(self, x: Tensor, tokens: int) -> Tensor:
        q, k, v = (
            self.qkv(self._normalised(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        attended = functional.scaled_dot_product_attention(q[:, :, :tokens], k, v)
        x = x[:, :tokens].contiguous()
        self.out.add_to(x, attended.transpose(1, 2).flatten(2))
        self.down.add_to(x, self.up(self._normalised(x)))
        return x

    def _normalised(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], eps=self.eps)


def _fold_norm(norm: nn.LayerNorm, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """The weight and bias of a linear layer, with the preceding norm's scale and shift in them."""
    return weight * norm.weight, bias + weight @ norm.bias
