"""A fine-tuned classifier for cleansing: each fold is scored by a model trained on the others."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import timm
import torch

from rennet.base.arrays import Floats, Ints
from rennet.config import Train
from rennet.models.device import best_device
from rennet.models.finetune import fine_tune
from rennet.store.cache import cached
from rennet.store.images import READER, Source
from rennet.store.version import installed_version


def held_out_probs(
    md5s: Sequence[str],
    sources: Mapping[str, Source],
    targets: Ints,
    folds: Ints,
    backbone: str,
    seed: int,
    params: Train,
) -> Floats:
    """A row per picture. Each fold is cached, so a new threshold or vote rule trains nothing."""
    classes, device = int(targets.max()) + 1, best_device()
    pictures = [sources[md5] for md5 in md5s]
    task = hashlib.sha256(repr([list(md5s), targets.tolist(), folds.tolist()]).encode())
    recipe = READER | {
        "rennet": installed_version(),
        "libraries": [torch.__version__, timm.__version__],
        "device": [device.name, torch.get_num_threads()],
        "training": [backbone, seed, params.recipe()],
    }

    def train(missing: list[int]) -> Iterator[bytes]:
        for fold in missing:
            held = np.flatnonzero(folds == fold)
            # The last epoch's model is kept whatever it scores, so `val` decides nothing.
            rows = {"train": np.flatnonzero(folds != fold), "val": held, "test": held[:0]}
            model = fine_tune(pictures, targets, rows, classes, backbone, seed, params)
            yield model.val_probs.tobytes()

    keys = {f"{task.hexdigest()} {fold}": fold for fold in np.unique(folds).tolist()}
    probs = np.empty((len(pictures), classes), np.float32)
    stored = cached("folds", recipe, keys, train, f"Folds of {backbone}")
    for fold, data in zip(keys.values(), stored, strict=True):
        probs[folds == fold] = np.frombuffer(data, np.float32).reshape(-1, classes)
    return probs
