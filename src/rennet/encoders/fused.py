"""open_clip's vision transformer, arranged for speed on an x86 CPU. The function is the same."""

from functools import partial
from typing import Any

import torch
from open_clip.transformer import QuickGELU, ResidualAttentionBlock, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from rennet.base.workers import thread_map
from rennet.encoders.layers import EightBit, Packed

# QuickGELU(x) is swish(QUICK·x) / QUICK, and both factors fold into the weights.
QUICK = 1.702

Layer = type[Packed] | type[EightBit]


def can_fuse(visual: Any) -> bool:
    """True for the plain kind, which has OpenAI's layout."""
    if type(visual) is not VisionTransformer or visual.attn_pool or visual.pool_type != "tok":
        return False
    return all(
        type(block) is ResidualAttentionBlock
        and isinstance(block.ls_1, nn.Identity)
        and (isinstance(act := block.mlp.gelu, QuickGELU) or str(act) == str(nn.GELU()))
        for block in visual.transformer.resblocks
    )


class FusedVision:
    """Products are in `dtype` or in 8 bits. The sum through the blocks stays in float32."""

    def __init__(self, visual: Any, layer: Layer, dtype: torch.dtype) -> None:
        self.patch_size = visual.conv1.kernel_size
        self.patches = Packed(visual.conv1.weight.flatten(1), visual.conv1.bias, dtype)
        self.first, self.places = visual.class_embedding, visual.positional_embedding
        self.before, self.after, self.project = visual.ln_pre, visual.ln_post, visual.proj
        self.blocks = list(thread_map(partial(_Block, layer, dtype), visual.transformer.resblocks))

    def __call__(self, images: Tensor) -> Tensor:
        down, across = self.patch_size
        tiles = images.unfold(2, down, down).unfold(3, across, across).permute(0, 2, 3, 1, 4, 5)
        x = self.patches(tiles.flatten(3).flatten(1, 2)).float()
        x = self.before(torch.cat([self.first.expand(len(x), 1, -1), x], dim=1) + self.places)
        for block in self.blocks:
            # Only the first token is read at the end, so the last block updates no other.
            x = block(x, 1 if block is self.blocks[-1] else x.shape[1])
        features: Tensor = self.after(x[:, 0]) @ self.project
        return features


class _Block:
    @torch.no_grad()
    def __init__(self, layer: Layer, dtype: torch.dtype, block: Any) -> None:
        attention, up, down = block.attn, block.mlp.c_fc, block.mlp.c_proj
        quick = isinstance(block.mlp.gelu, QuickGELU)
        factor = QUICK if quick else 1
        self.heads, self.eps = attention.num_heads, block.ln_1.eps
        self.qkv = layer(
            *_after(block.ln_1, attention.in_proj_weight, attention.in_proj_bias), dtype
        )
        self.out = layer(attention.out_proj.weight, attention.out_proj.bias, dtype)
        widening = _after(block.ln_2, up.weight * factor, up.bias * factor)
        self.up = layer(*widening, dtype, "swish" if quick else "gelu")
        self.down = layer(down.weight / factor, down.bias, dtype)

    def __call__(self, x: Tensor, tokens: int) -> Tensor:
        q, k, v = (
            self.qkv(self._normalised(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        seen = functional.scaled_dot_product_attention(q[:, :, :tokens], k, v)
        x = x[:, :tokens].contiguous()
        self.out.add_to(x, seen.transpose(1, 2).flatten(2))
        self.down.add_to(x, self.up(self._normalised(x)))
        return x

    def _normalised(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], eps=self.eps)


def _after(norm: nn.LayerNorm, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """A linear layer that also applies the scale and shift of the norm before it."""
    return weight * norm.weight, bias + weight @ norm.bias
