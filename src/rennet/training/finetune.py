"""Fine-tuning a backbone end to end. docs/fine-tuning.md describes the recipe."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch

from rennet.base.arrays import Floats, Ints
from rennet.base.errors import RennetError
from rennet.base.progress import track
from rennet.config import Train
from rennet.encoders.backbones import (
    backbone_libraries,
    build_backbone,
    check_size,
    weights_digest,
    weights_of,
)
from rennet.encoders.device import best_device, is_out_of_memory
from rennet.encoders.views import Inputs
from rennet.images.reading import READER, File
from rennet.project.code_digests import code_digest
from rennet.training.allocator import keep_freed_memory
from rennet.training.batches import View, in_order, load_batches, starting_loaders
from rennet.training.checkpoints import Checkpoint, checksum
from rennet.training.epochs import Epoch, Epochs
from rennet.training.first_head import fit_head, set_head
from rennet.training.trainer import Trainer, starts_from_probe

FATES = ("train", "val", "test")


@dataclass(frozen=True)
class FineTuned:
    """The model of `kept_epoch`, and its probabilities for the val and test rows.

    `features` holds its head's inputs for the plain views of the train and the val rows.
    """

    weights: dict[str, Floats]
    parameters: int
    inputs: Inputs
    history: list[Epoch]
    kept_epoch: int
    val_probs: Floats
    test_probs: Floats
    features: dict[str, Floats]


def fine_tune(
    pictures: Sequence[File],
    targets: Ints,
    rows: Mapping[str, Ints],
    classes: int,
    backbone: str,
    seed: int,
    params: Train,
    balanced: bool = False,
    epoch_size: int | None = None,
) -> FineTuned:
    """Train `backbone` on the train rows, and predict the val and test rows.

    `targets` holds each picture's class, and `rows` the row numbers of train, val and test. Val
    chooses the first head and the epoch, so rows that must be judged fairly belong in test. With no
    val rows, the last epoch is kept.

    With `balanced`, each class weighs the same in the loss. With an `epoch_size` above the number
    of training pictures, some are shown twice in each epoch. An interrupted run resumes from its
    last checkpoint, and gives the same model as an uninterrupted one.
    """
    batch_size = params.batch_sizes.get(backbone, params.batch_size)
    device = best_device()
    keep_freed_memory()
    torch.manual_seed(seed)
    torch.backends.cudnn.deterministic = True
    task = [[file.md5 for file in pictures], [ints.tolist() for ints in (targets, *rows.values())]]
    with starting_loaders(device):
        network, inputs = build_backbone(backbone, classes, params.pretrained, params.image_size)
        check_size(
            network, inputs, backbone, "Set train.image_size to null, which gives it its own size."
        )
        start = [checksum(network.state_dict()), balanced, epoch_size]
        device.place(network)
    checkpoint = Checkpoint(run_recipe([task, start], backbone, seed, params))

    rng = np.random.default_rng(seed)
    shown = epoch_size or len(rows["train"])
    epochs = [_shuffled(rows["train"], shown, batch_size, rng) for _ in range(params.epochs)]
    plain = {fate: in_order(rows[fate], batch_size) for fate in FATES}
    answers = {fate: targets[rows[fate]] for fate in FATES}
    weights = class_weights(answers["train"], classes) if balanced else None
    trainer = Trainer(network, params, weights, sum(map(len, epochs)), device)
    done = Epochs(trainer, checkpoint, answers["val"], params)
    done.resume()

    # One loader serves the whole run, so that workers start once and never wait between epochs.
    fits_head = starts_from_probe(params) and not done.history
    remaining = epochs[done.last :]
    everything = [*plain["train"], *plain["val"], *plain["val"]] if fits_head else []
    everything += [batch for epoch in remaining for batch in (*epoch, *plain["val"])]
    everything += [batch for fate in FATES for batch in plain[fate]]
    batches: Iterator[torch.Tensor] = track(
        load_batches(pictures, everything, inputs, device, params.min_crop_area),
        len(everything),
        f"Fine-tuning {backbone} on {device.where.type}",
    )

    def predict(fate: str) -> tuple[Floats, Floats]:
        if not plain[fate]:
            return np.empty((0, classes), np.float32), np.empty((0, 0), np.float32)
        probs, features = trainer.predict(islice(batches, len(plain[fate])))
        if not np.isfinite(probs).all():
            raise FloatingPointError
        return probs, features

    try:
        if fits_head:
            train, val = ((predict(fate)[1], answers[fate]) for fate in ("train", "val"))
            weight, bias = fit_head(train, val, classes, balanced, params.label_smoothing)
            set_head(network, weight, bias)
            loss = trainer.mean_loss(train[0] @ weight.T + bias, answers["train"])
            done.add(0, loss, predict("val")[0])
        for number, epoch in enumerate(remaining, start=done.last + 1):
            labels = (torch.as_tensor(targets[[row for row, _ in batch]]) for batch in epoch)
            loss = trainer.train(zip(labels, islice(batches, len(epoch)), strict=True))
            if not math.isfinite(loss):
                raise FloatingPointError
            done.add(number, loss, predict("val")[0])
        kept_epoch = done.restore_kept()
        outputs = {fate: predict(fate) for fate in FATES}
        next(batches, None)  # Ends the progress bar.
    except FloatingPointError:
        checkpoint.discard()
        raise RennetError(
            f"Fine-tuning {backbone} diverged in epoch {min(done.last + 1, params.epochs)}.",
            f"Lower train.learning_rate, which is {params.learning_rate}.",
        ) from None
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise RennetError(
            f"{backbone} ran out of memory on {device.name}, even with a few images at a time.",
            "Choose a smaller backbone or train.image_size, or stop what else is using the device.",
        ) from None
    checkpoint.discard()
    return FineTuned(
        weights_of(network),
        sum(p.numel() for p in network.parameters()),
        inputs,
        done.history,
        kept_epoch,
        val_probs=outputs["val"][0],
        test_probs=outputs["test"][0],
        features={fate: outputs[fate][1] for fate in ("train", "val")},
    )


def run_recipe(task: object, backbone: str, seed: int, params: Train) -> dict[str, object]:
    """A cache key of everything that affects a fine-tuning. `repr(task)` identifies its data."""
    return READER | {
        "task": hashlib.sha256(repr(task).encode()).hexdigest(),
        "training": [backbone, seed, params.recipe()],
        "code": [code_digest(__name__), backbone_libraries()],
        "device": [repr(best_device()), torch.get_num_threads()],
    }


def result_recipe(task: object, backbone: str, seed: int, params: Train) -> dict[str, object]:
    """`run_recipe` for a finished model's outputs, which also depend on the pretrained weights."""
    start = None
    if params.pretrained:
        start = weights_digest(build_backbone(backbone, 0, True, params.image_size)[0])
    return run_recipe([task, start], backbone, seed, params)


def class_weights(targets: Ints, classes: int) -> Floats:
    """Loss weights that balance the classes.

    A class with n of the N images gets N / (K·n), where K classes have images. An empty one gets 0.
    """
    counts = np.bincount(targets, minlength=classes)
    weights = len(targets) / (np.count_nonzero(counts) * np.maximum(counts, 1))
    return np.where(counts > 0, weights, 0).astype(np.float32)


def _shuffled(
    rows: Ints, shown: int, batch_size: int, rng: np.random.Generator
) -> list[list[View]]:
    """One epoch's batches, of nearly equal size: a batch of one would break batch normalisation."""
    count = max(1, min(math.ceil(shown / batch_size), shown // 2))
    return [
        list(zip(batch.tolist(), rng.integers(2**63, size=len(batch)).tolist(), strict=True))
        for batch in np.array_split(np.resize(rng.permutation(rows), shown), count)
    ]
