"""Pictures as batches of tensors: augmented for training, plain for scoring."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import InterpolationMode, v2

from rennet.base.arrays import Ints
from rennet.base.errors import RennetError
from rennet.models.backbones import Inputs
from rennet.models.device import Device
from rennet.store.images import Source, open_image

# A picture's row, and the seed of its augmentation, or None for the plain view.
View = tuple[int, int | None]


class Views(Dataset[torch.Tensor]):
    """Each view carries its own seed, so no result depends on which worker draws it."""

    def __init__(
        self, pictures: Sequence[Source], inputs: Inputs, min_crop_area: float = 1
    ) -> None:
        self.pictures = pictures
        how = InterpolationMode(inputs.interpolation)
        self.plain_side = round(inputs.size / inputs.crop_share)
        self.plain = v2.Compose([v2.Resize(self.plain_side, how), v2.CenterCrop(inputs.size)])
        # Enough pixels that the smallest crop need not be enlarged.
        self.augmented_side = math.ceil(inputs.size / math.sqrt(min_crop_area))
        self.augmented = v2.Compose(
            [
                v2.RandomResizedCrop(inputs.size, (min_crop_area, 1.0), interpolation=how),
                v2.RandomHorizontalFlip(),
                v2.RandAugment(),
            ]
        )

    def __getitem__(self, view: View) -> torch.Tensor:
        row, seed = view
        if seed is None:
            image = self.plain(open_image(self.pictures[row], self.plain_side))
        else:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed)
                image = self.augmented(open_image(self.pictures[row], self.augmented_side))
        return torch.from_numpy(np.array(image))

    def __getitems__(self, views: list[View]) -> torch.Tensor | RennetError:
        try:
            return torch.stack([self[view] for view in views])
        except RennetError as error:  # Raised in a worker, it would arrive as a traceback.
            return error


def _as_is(batch: Any) -> Any:
    return batch


def load_batches(
    views: Views, batches: Sequence[list[View]], inputs: Inputs, device: Device
) -> Iterator[torch.Tensor]:
    """Normalised, channels-last tensors on the device. They travel as bytes, a quarter the size."""
    loader = DataLoader(
        views,
        batch_sampler=batches,
        num_workers=device.loaders,
        collate_fn=_as_is,
        pin_memory=device.where.type == "cuda",
        generator=torch.Generator(),
    )
    normalise = normaliser(inputs, device)
    for batch in loader:
        if isinstance(batch, RennetError):
            raise batch
        yield normalise(batch)


def normaliser(inputs: Inputs, device: Device) -> Callable[[torch.Tensor], torch.Tensor]:
    """The constants are sent once, since making a tensor on a GPU waits for all its work."""
    mean, std = (255 * torch.tensor(v, device=device.where) for v in (inputs.mean, inputs.std))
    return lambda x: ((x.to(device.where, non_blocking=True) - mean) / std).permute(0, 3, 1, 2)


def in_order(rows: Ints, batch_size: int) -> list[list[View]]:
    views: list[View] = [(row, None) for row in rows.tolist()]
    return [views[start : start + batch_size] for start in range(0, len(views), batch_size)]
