"""An encoder's text side, kept loaded, for texts that come one at a time and can't wait."""

from collections.abc import Callable

import numpy as np
import torch

from rennet.base.arrays import Floats
from rennet.base.workers import LOCAL
from rennet.config import Embed
from rennet.encoders.encoder import NoTextError
from rennet.encoders.running import Runner
from rennet.encoders.stored_weights import EncoderName, EncoderWeights


def load_text_tower(params: Embed, weights: EncoderWeights) -> Callable[[str], Floats]:
    """A function from a text to its features, which are neither normalised nor cached."""
    runner = Runner.of(EncoderName(params.model, params.pretrained), LOCAL, weights)
    if not runner.encoder.has_text:
        raise NoTextError(
            f"embed.model is {params.model}, which takes no text.",
            "Search by example, or set embed.model to an open_clip model and run `dvc repro`.",
        )
    tower = runner.encoder.load_text(runner.device)

    def encode(text: str) -> Floats:
        with torch.inference_mode():
            [tokens] = tower.tokenize([text])
            return np.asarray(tower.encode(tokens[None])[0].float().cpu())

    return encode
