"""An encoder's text side, kept loaded, for texts that come one at a time and can't wait."""

from collections.abc import Callable

from rennet.base.arrays import Floats
from rennet.base.workers import LOCAL
from rennet.config import Embed
from rennet.encoders.encoder import NoTextError
from rennet.encoders.running import Runner
from rennet.encoders.stored_weights import EncoderName, EncoderWeights


def load_text_tower(params: Embed, weights: EncoderWeights) -> Callable[[str], Floats]:
    """A function from a text to its features, which are neither normalised nor cached."""
    engine = Runner.of(EncoderName(params.model, params.pretrained), LOCAL, weights).engine
    if not engine.encoder.has_text:
        raise NoTextError(
            f"embed.model is {params.model}, which takes no text.",
            "Search by example, or set embed.model to an open_clip model and run `dvc repro`.",
        )
    tower = engine.load_text()
    return lambda text: tower.encode(tower.tokenize([text])[0][None])[0]
