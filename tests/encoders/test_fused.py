import pytest
import torch
from open_clip.transformer import QuickGELU, VisionTransformer
from torch import nn

from rennet.encoders.device import best_device
from rennet.encoders.fused import EightBit, FusedVision, Packed, SevenBit, can_fuse

pytestmark = pytest.mark.skipif(not best_device().x86, reason="The fused kernels are x86's")


def transformer(**options):
    torch.manual_seed(0)
    visual = VisionTransformer(44, 14, 128, 2, 2, 4.0, output_dim=16, **options).eval()
    for weight in visual.parameters():  # Norms and biases start as ones and zeros.
        weight.data += 0.05 * torch.randn_like(weight)
    return visual


@torch.no_grad()
@pytest.mark.parametrize("activation", [QuickGELU, nn.GELU])
def test_the_fused_transformer_is_open_clips(activation):
    visual, images = transformer(act_layer=activation), torch.randn(3, 3, 44, 44)
    assert can_fuse(visual)
    torch.testing.assert_close(FusedVision(visual, Packed, torch.float32)(images), visual(images))


@pytest.mark.parametrize(
    "options", [{"ls_init_value": 0.1}, {"pool_type": "avg"}, {"act_layer": nn.ReLU}]
)
def test_other_layouts_are_left_to_open_clip(options):
    assert not can_fuse(transformer(**options))


@pytest.mark.skipif(not best_device().eight_bit, reason="This CPU has no fast 8-bit products")
def test_eight_bits_keep_the_small_channels_beside_a_huge_one():
    torch.manual_seed(0)
    x, weight, bias = torch.randn(50, 256), torch.randn(32, 256), torch.randn(32)
    x[:, 7], weight[:, 7] = 100, 0
    total, expected = torch.zeros(50, 32), x @ weight.T + bias
    # A weight with one bit less has twice the rounding error.
    layer, error = (EightBit, 0.06) if best_device().vnni else (SevenBit, 0.12)
    layer(weight, bias, torch.float32).add_to(total, x)
    assert (total - expected).norm() < error * expected.norm()
