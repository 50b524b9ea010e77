"""Fine-tune a control whose weights nobody needs, and cache its predictions."""

from collections.abc import Iterator, Sequence

import polars as pl
from safetensors.numpy import load, save

from rennet.base.arrays import Floats
from rennet.config import Train
from rennet.images.reading import File
from rennet.project.cache import cached
from rennet.split.arms import Task, images_before_cleansing
from rennet.training.finetune import fine_tune, result_recipe


def control_probs(
    arm: pl.DataFrame, pictures: Sequence[File], backbone: str, seed: int, params: Train
) -> dict[str, Floats]:
    """The val and test probabilities of `backbone`, fine-tuned as `train` does a cleansing arm.

    DVC reruns the whole `baselines` stage for any change to the probe. The cache spares this.
    """
    task, shown = Task.of(arm), images_before_cleansing(arm)

    def train(_: list[None]) -> Iterator[bytes]:
        data = pictures, task.targets, task.rows, len(task.classes)
        model = fine_tune(*data, backbone, seed, params, epoch_size=shown)
        yield save({"val": model.val_probs, "test": model.test_probs})

    identity = [arm["md5"].to_list(), arm["fate"].to_list(), task.targets.tolist()]
    recipe = result_recipe(identity, backbone, seed, params)
    stored = load(cached("controls", recipe, {"probs": None}, train, f"Control of {backbone}")[0])
    return {fate: stored[fate] for fate in ("val", "test")}
