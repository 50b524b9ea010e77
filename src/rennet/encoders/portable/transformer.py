"""A pre-norm transformer's weights, in a form that does not depend on who published them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Floats


@dataclass(frozen=True)
class Linear:
    """`x @ weight.T + bias`. A layer norm's scale and shift are one too, with a 1-D weight."""

    weight: Floats
    bias: Floats

    def after(self, norm: "Linear") -> "Linear":
        """This layer with the scale and shift of the layer norm before it."""
        return Linear(self.weight * norm.weight, self.bias + self.weight @ norm.bias)

    def scaled(self, by: Floats) -> "Linear":
        return Linear(self.weight * by[:, None], self.bias * by)

    def thirds(self) -> list["Linear"]:
        """The query, key and value layers of a layer that gives all three."""
        return list(map(Linear, np.split(self.weight, 3), np.split(self.bias, 3)))


@dataclass(frozen=True)
class Block:
    """Attention, then an MLP. `qkv` and `up` take tokens that are normalised, but not scaled."""

    qkv: Linear
    out: Linear
    up: Linear
    down: Linear


@dataclass(frozen=True)
class Transformer:
    """Blocks, and the `head` that makes features of one normalised token.

    `blocks` can be read once: each is loaded when its turn comes, which saves memory.
    """

    blocks: Iterable[Block]
    depth: int
    head: Linear
    eps: float
    quick_gelu: bool


@dataclass(frozen=True)
class Patches:
    """How pixels become tokens: `tiles` of each patch, plus `positions`, then perhaps a `norm`.

    `tiles` takes a patch's pixels from 0 to 255, row by row. The first of the `positions` is the
    whole class token.
    """

    side: int
    patch: int
    tiles: Linear
    positions: Floats
    norm: Linear | None = None
