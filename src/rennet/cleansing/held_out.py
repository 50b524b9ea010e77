"""A fine-tuned classifier for cleansing: each fold is scored by a model trained on the others."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.config import Train
from rennet.images.reading import File
from rennet.project.cache import cached
from rennet.training.finetune import fine_tune, result_recipe


def held_out_probs(
    md5s: Sequence[str],
    sources: Mapping[str, File],
    targets: Ints,
    folds: Ints,
    backbone: str,
    seed: int,
    params: Train,
) -> Floats:
    """Return each picture's out-of-fold class probabilities.

    Each fold is cached, so a new threshold or vote rule trains nothing.
    """
    classes = int(targets.max()) + 1
    pictures = [sources[md5] for md5 in md5s]
    task = [list(md5s), targets.tolist(), folds.tolist()]
    recipe = result_recipe(task, backbone, seed, params)

    def train(missing: list[int]) -> Iterator[bytes]:
        for fold in missing:
            held = np.flatnonzero(folds == fold)
            # There is no val: the labels that a model judges must not choose its head or its epoch.
            rows = {"train": np.flatnonzero(folds != fold), "val": held[:0], "test": held}
            model = fine_tune(pictures, targets, rows, classes, backbone, seed, params)
            yield model.test_probs.tobytes()

    keys = {str(fold): fold for fold in np.unique(folds).tolist()}
    probs = np.empty((len(pictures), classes), np.float32)
    stored = cached("folds", recipe, keys, train, f"Folds of {backbone}")
    for fold, data in zip(keys.values(), stored, strict=True):
        probs[folds == fold] = np.frombuffer(data, np.float32).reshape(-1, classes)
    return probs
