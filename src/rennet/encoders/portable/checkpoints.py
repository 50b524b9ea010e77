"""Reading OpenAI's CLIP and DINOv2 from their safetensors files, as `Transformer`s."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors import safe_open

from rennet.base.arrays import Floats
from rennet.encoders.portable.transformer import Block, Linear, Patches, Transformer


class Checkpoint:
    """A file's tensors by name, each read when it is asked for."""

    def __init__(self, file: Path) -> None:
        self._tensors = safe_open(file, "numpy")

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self._tensors.get_tensor(name), np.float32)

    def linear(self, prefix: str) -> Linear:
        return Linear(self[f"{prefix}weight"], self[f"{prefix}bias"])

    def layers(self, prefix: str) -> list[str]:
        """The prefixes of the numbered layers under `prefix`, in order."""
        names = [name for name in self._tensors.keys() if name.startswith(prefix)]  # noqa: SIM118
        count = len({name.removeprefix(prefix).split(".")[0] for name in names})
        return [f"{prefix}{number}." for number in range(count)]


def clip_images(
    stored: Checkpoint, side: int, mean: Sequence[float], std: Sequence[float]
) -> tuple[Patches, Transformer]:
    kernel, positions = stored["visual.conv1.weight"], stored["visual.positional_embedding"].copy()
    positions[0] += stored["visual.class_embedding"]
    tiles = _tiles(Linear(kernel, np.zeros(len(kernel), np.float32)), mean, std)
    patches = Patches(side, kernel.shape[-1], tiles, positions, stored.linear("visual.ln_pre."))
    return patches, _clip(stored, "visual.", "ln_post.", "proj")


def clip_text(stored: Checkpoint) -> Transformer:
    return _clip(stored, "", "ln_final.", "text_projection")


def dinov2_images(
    stored: Checkpoint, side: int, mean: Sequence[float], std: Sequence[float]
) -> tuple[Patches, Transformer]:
    convolution, layers = stored.linear("patch_embed.proj."), stored.layers("blocks.")
    patch, [positions] = convolution.weight.shape[-1], stored["pos_embed"]
    first = positions[:1] + stored["cls_token"][0]
    positions = np.vstack([first, _resampled(positions[1:], side // patch)])

    def blocks() -> Iterator[Block]:
        for at in layers:
            yield Block(
                stored.linear(f"{at}attn.qkv.").after(stored.linear(f"{at}norm1.")),
                stored.linear(f"{at}attn.proj.").scaled(stored[f"{at}ls1.gamma"]),
                stored.linear(f"{at}mlp.fc1.").after(stored.linear(f"{at}norm2.")),
                stored.linear(f"{at}mlp.fc2.").scaled(stored[f"{at}ls2.gamma"]),
            )

    norm = stored.linear("norm.")
    head = Linear(np.diag(norm.weight), norm.bias)
    transformer = Transformer(blocks(), len(layers), head, eps=1e-6, quick_gelu=False)
    return Patches(side, patch, _tiles(convolution, mean, std), positions), transformer


def _clip(stored: Checkpoint, tower: str, last_norm: str, projection: str) -> Transformer:
    layers = stored.layers(f"{tower}transformer.resblocks.")

    def blocks() -> Iterator[Block]:
        for at in layers:
            yield Block(
                stored.linear(f"{at}attn.in_proj_").after(stored.linear(f"{at}ln_1.")),
                stored.linear(f"{at}attn.out_proj."),
                stored.linear(f"{at}mlp.c_fc.").after(stored.linear(f"{at}ln_2.")),
                stored.linear(f"{at}mlp.c_proj."),
            )

    weight = stored[tower + projection].T
    head = Linear(weight, np.zeros(len(weight), np.float32)).after(stored.linear(tower + last_norm))
    return Transformer(blocks(), len(layers), head, eps=1e-5, quick_gelu=True)


def _tiles(convolution: Linear, mean: Sequence[float], std: Sequence[float]) -> Linear:
    """The convolution over normalised pixels, as a layer over a patch's bytes."""
    weight: Floats = np.divide(convolution.weight.transpose(0, 2, 3, 1), std, dtype=np.float32)
    bias: Floats = convolution.bias - np.multiply(weight, mean, dtype=np.float32).sum((1, 2, 3))
    return Linear(weight.reshape(len(weight), -1) / 255, bias)


def _resampled(positions: Floats, across: int) -> Floats:
    """A square grid of positions at another size, by timm's antialiased bicubic interpolation."""
    stored = round(len(positions) ** 0.5)
    channels = (Image.fromarray(channel) for channel in positions.T.reshape(-1, stored, stored))
    resized = [channel.resize((across, across), Image.Resampling.BICUBIC) for channel in channels]
    return np.array(resized).reshape(len(resized), -1).T
