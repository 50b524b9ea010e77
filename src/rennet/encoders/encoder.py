"""Features of images and texts from any encoder, cached by content.

All features are L2-normalised float16. A runtime is imported only if some have to be computed.
"""

import json
import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil

from rennet.base.arrays import STORED, Floats
from rennet.base.errors import RennetError
from rennet.base.workers import LOCAL, Workers
from rennet.config import Embed
from rennet.encoders.stored_weights import EncoderName, EncoderWeights, config_beside
from rennet.images.reading import READER, Source
from rennet.project.cache import cached, file_digest, open_cache

if TYPE_CHECKING:
    from rennet.encoders.running import Runner

# Raise it with any change to the code that alters a feature.
REVISION = 7
LIBRARIES = ("onnxruntime", "open_clip_torch", "timm", "torch")


class NoTextError(RennetError):
    """Text was to be embedded with an encoder that takes only images."""


def embed_images(
    images: Mapping[str, Source], params: Embed, stored: EncoderWeights | None = None
) -> Floats:
    """A row of features for each of `images`, which are keyed by MD5.

    Given a cell's `stored` weights, it uses their preprocessing, refuses any other weights, and
    computes in float32.
    """
    return _Request(EncoderName(params.model, params.pretrained), stored=stored).images(images)[0]


def embed_for_training(
    images: Mapping[str, Source], params: Embed, workers: Workers
) -> tuple[Floats, EncoderWeights]:
    """The features of `embed_images`, and the weights that made them, for cells to store.

    Later stages need the text side, so anything that it lacks is an error before the work begins.
    """
    request = _Request(EncoderName(params.model, params.pretrained), workers)
    return request.images(images, check_text=True)


def frozen_encoder(name: str, side: int) -> EncoderName:
    """The encoder that `name` stands for in `probe.more_encoders` or `cleanse.probes`.

    `name` is open_clip's `MODEL/TAG`, or that of a backbone, which is shown `side` pixels.
    """
    model, _, tag = name.partition("/")
    return EncoderName(model, tag) if tag else EncoderName(model, size=side)


def frozen_features(
    encoder: EncoderName,
    images: Mapping[str, Source],
    workers: Workers = LOCAL,
    stored: EncoderWeights | None = None,
) -> tuple[Floats, EncoderWeights]:
    """The features of `embed_images` for any encoder, and the weights that made them."""
    return _Request(encoder, workers, stored).images(images, f"Embedding with {encoder.model}")


def embed_texts(texts: Sequence[str], params: Embed) -> tuple[Floats, float]:
    """A row of features for each of one or more distinct `texts`, and the model's logit scale."""
    return _Request(EncoderName(params.model, params.pretrained)).texts(texts)


@dataclass(frozen=True)
class _Request:
    """An encoder as the caller asks for it. It is answered from the cache where possible.

    The cache's key includes a `setup`: the weights' checksum, the device and so on. Finding those
    out takes seconds, so the setup is remembered until the machine restarts, and is tried first.
    """

    name: EncoderName
    workers: Workers = LOCAL
    stored: EncoderWeights | None = None

    def images(
        self,
        images: Mapping[str, Source],
        doing: str = "Embedding images",
        check_text: bool = False,
    ) -> tuple[Floats, EncoderWeights]:
        if hit := self._all_cached("features", images):
            rows, setup = hit
        else:
            runner, setup = self._start()
            if check_text:
                runner.engine.check_text()
            rows = cached("features", self._recipe | setup, images, runner.images, doing)
        features = np.frombuffer(b"".join(rows), STORED).reshape(len(rows), setup["width"])
        return features, EncoderWeights(**setup["weights"])

    def texts(self, texts: Sequence[str]) -> tuple[Floats, float]:
        items = {text: text for text in texts}
        if hit := self._all_cached("texts", items):
            rows, setup = hit
        else:
            runner, setup = self._start()
            if not runner.engine.encoder.has_text:
                raise NoTextError(
                    f"embed.model is {self.name.model}, which can't embed text such as prompts.",
                    "Choose an open_clip model, or leave filter.keep and filter.drop empty.",
                )
            rows = cached("texts", self._recipe | setup, items, runner.texts, "Embedding prompts")
        layout = [("features", STORED, (setup["width"],)), ("logit_scale", np.float64)]
        table = np.frombuffer(b"".join(rows), layout)
        return table["features"], float(table["logit_scale"][0])

    @property
    def _recipe(self) -> dict[str, Any]:
        """The part of the cache's key that is known without loading a runtime."""
        libraries = {name: version(name) for name in LIBRARIES}
        name = {key: value for key, value in asdict(self.name).items() if value is not None}
        return READER | libraries | name | {"encoder": REVISION}

    @property
    def _setup_key(self) -> str:
        """Everything besides the recipe and the weights file that could change the setup."""
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
        machine = [platform.node(), round(psutil.boot_time()), gpus, self.workers.address]
        config = config_beside(self.name.pretrained or "")
        stored = self.stored and self.stored.model_dump()
        return json.dumps([*machine, config and file_digest(config), stored])

    def _start(self) -> tuple["Runner", dict[str, Any]]:
        """Import a runtime, find the encoder and the device, and remember them as the setup."""
        from rennet.encoders.running import Runner

        runner = Runner.of(self.name, self.workers, self.stored)
        encoder = runner.engine.encoder
        setup = runner.engine.settings() | {
            "weights": encoder.weights.model_dump(),
            "width": encoder.width,
        }
        file = encoder.file and str(encoder.file)
        with open_cache("encoders", self._recipe) as setups:
            setups.put(self._setup_key, json.dumps([file, setup]).encode())
        return runner, setup

    def _all_cached(
        self, kind: str, items: Mapping[str, Any]
    ) -> tuple[list[bytes], dict[str, Any]] | None:
        """The items' rows and the remembered setup, if every item is cached for that setup."""
        key = self._setup_key
        with open_cache("encoders", self._recipe) as setups:
            remembered = setups.get([key]).get(key)
        if not remembered:
            return None
        file, setup = json.loads(remembered)
        digest = setup["weights"]["sha256"]
        if file and not (Path(file).is_file() and file_digest(Path(file)) == digest):
            return None
        with open_cache(kind, self._recipe | setup) as cache:
            # Check the keys first, or one new image would have all the others read twice.
            rows = cache.get(items) if len(cache.has(items)) == len(items) else {}
        return ([rows[item] for item in items], setup) if len(rows) == len(items) else None
