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
from rennet.store.cache import cached, file_digest, open_cache
from rennet.store.images import READER, Source

# Raise it with any change to the code that alters a feature.
REVISION = 4


def embed_images(images: Mapping[str, Source], params: Embed, workers: Workers = LOCAL) -> Floats:
    """L2-normalised float16 features, a row for each of `images`, which are keyed by MD5."""
    return _embed("features", images, params, workers)


def embed_texts(texts: Sequence[str], params: Embed) -> Floats:
    """L2-normalised float16 features, a row for each of the distinct `texts`."""
    return _embed("prompts", {text: text for text in texts}, params, LOCAL)


def _embed(kind: str, items: Mapping[str, Any], params: Embed, workers: Workers) -> Floats:
    """Only torch can name the device, so what it said since the machine started is tried first."""
    libraries = {name: version(name) for name in ("open_clip_torch", "torch")}
    asked = READER | libraries | params.model_dump() | {"encoder": REVISION}
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
    machine = json.dumps([platform.node(), round(psutil.boot_time()), gpus, workers.address])
    with open_cache("encoders", asked) as known:
        last = known.get([machine]).get(machine)
    if last and (features := _if_all_cached(kind, items, asked, *json.loads(last))) is not None:
        return features

    from rennet.models.towers import Towers

    towers = Towers.of(params, workers)
    setup = {"weights": towers.digest, "device": repr(towers.device), "width": towers.width}
    with open_cache("encoders", asked) as known:
        known.put(machine, json.dumps([str(towers.weights), setup]).encode())
    encode: Any = towers.texts if kind == "prompts" else towers.images
    doing = "Embedding prompts" if kind == "prompts" else "Embedding images"
    return _matrix(cached(kind, asked | setup, items, encode, doing), towers.width)


def _if_all_cached(
    kind: str, items: Mapping[str, Any], asked: dict[str, Any], weights: str, setup: dict[str, Any]
) -> Floats | None:
    if not Path(weights).is_file() or file_digest(Path(weights)) != setup["weights"]:
        return None
    with open_cache(kind, asked | setup) as cache:
        # The keys come first, or one new image would have all the others read twice.
        stored = cache.get(items) if len(cache.has(items)) == len(items) else {}
    if len(stored) < len(items):
        return None
    return _matrix([stored[key] for key in items], setup["width"])


def _matrix(rows: Sequence[bytes], width: int) -> Floats:
    return np.frombuffer(b"".join(rows), dtype=STORED).reshape(len(rows), width)
