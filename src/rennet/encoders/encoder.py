"""CLIP features of images and of text, cached by content. A full cache needs no torch."""

import json
import os
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from rennet.base.arrays import STORED, Floats
from rennet.base.workers import LOCAL, Workers
from rennet.config import Embed
from rennet.encoders.stored_weights import EncoderWeights, config_beside
from rennet.images.reading import READER, Source
from rennet.project.cache import cached, file_digest, open_cache

# Raise it with any change to the code that alters a feature.
REVISION = 4


def embed_images(
    images: Mapping[str, Source], params: Embed, stored: EncoderWeights | None = None
) -> Floats:
    """L2-normalised float16 features, a row for each of `images`, which are keyed by MD5.

    With a cell's `stored` weights they are run as they were for it, and other weights are an error.
    """
    return _embed("features", images, params, LOCAL, stored)[0]


def embed_for_training(
    images: Mapping[str, Source], params: Embed, workers: Workers
) -> tuple[Floats, EncoderWeights]:
    """The features of `embed_images`, and the weights that made them, for cells to store."""
    return _embed("features", images, params, workers)


def embed_texts(texts: Sequence[str], params: Embed) -> Floats:
    """L2-normalised float16 features, a row for each of the distinct `texts`."""
    return _embed("prompts", {text: text for text in texts}, params, LOCAL)[0]


def _embed(
    kind: str,
    items: Mapping[str, Any],
    params: Embed,
    workers: Workers,
    stored: EncoderWeights | None = None,
) -> tuple[Floats, EncoderWeights]:
    """torch is not imported if all are cached for the device and weights that were last used."""
    libraries = {name: version(name) for name in ("open_clip_torch", "timm", "torch")}
    asked = READER | libraries | params.model_dump() | {"encoder": REVISION}
    gpus, config = os.environ.get("CUDA_VISIBLE_DEVICES"), config_beside(params.pretrained)
    machine = [platform.node(), round(psutil.boot_time()), gpus, workers.address]
    key = json.dumps([*machine, config and file_digest(config), stored and stored.model_dump()])
    with open_cache("encoders", asked) as known:
        last = known.get([key]).get(key)
    if last:
        path, setup = json.loads(last)
        if (features := _if_all_cached(kind, items, asked, Path(path), setup)) is not None:
            return features, EncoderWeights(**setup["weights"])

    from rennet.encoders.towers import Towers

    towers = Towers.of(params, workers, stored)
    weights = EncoderWeights(sha256=towers.digest, preparation=towers.preparation)
    setup = {"weights": weights.model_dump(), "device": repr(towers.device), "width": towers.width}
    with open_cache("encoders", asked) as known:
        known.put(key, json.dumps([str(towers.weights), setup]).encode())
    encode: Any = towers.texts if kind == "prompts" else towers.images
    doing = "Embedding prompts" if kind == "prompts" else "Embedding images"
    return _matrix(cached(kind, asked | setup, items, encode, doing), towers.width), weights


def _if_all_cached(
    kind: str, items: Mapping[str, Any], asked: dict[str, Any], path: Path, setup: dict[str, Any]
) -> Floats | None:
    if not path.is_file() or file_digest(path) != setup["weights"]["sha256"]:
        return None
    with open_cache(kind, asked | setup) as cache:
        # The keys come first, or one new image would have all the others read twice.
        rows = cache.get(items) if len(cache.has(items)) == len(items) else {}
    if len(rows) < len(items):
        return None
    return _matrix([rows[key] for key in items], setup["width"])


def _matrix(rows: Sequence[bytes], width: int) -> Floats:
    return np.frombuffer(b"".join(rows), dtype=STORED).reshape(len(rows), width)
