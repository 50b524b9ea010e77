"""Running CLIP's two towers over files and over texts, here or on a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock

import open_clip
import torch

from rennet.base.errors import RennetError
from rennet.base.helper_processes import in_helper
from rennet.base.workers import Workers, batched, thread_map
from rennet.config import Embed
from rennet.encoders.batching import encode_batch, side_by_side, stack_pixels
from rennet.encoders.clip import Vision, load_text, load_vision, weights_file
from rennet.encoders.device import Device, best_device
from rennet.encoders.downloads import downloading
from rennet.encoders.preparation import find_preparation, listed_preparation
from rennet.encoders.stored_weights import EncoderWeights, Preparation
from rennet.images.helper_tasks import square
from rennet.images.reading import Source
from rennet.project.cache import file_digest

# Nearly every prompt fits in this many tokens, a third of the length that CLIP pads it to.
SHORT = 24
# A picture is decoded at no less than this many times the model's side. CLIP sees the aliasing of
# coarser decoding: at 1, the mean cosine to full decoding is 0.985 on photographs of 512 pixels.
DETAIL = 3
LOADING = Lock()


@dataclass(frozen=True)
class Towers:
    """`digest` is that of the file `weights`, and `device` that of the `workers`."""

    params: Embed
    weights: Path
    digest: str
    preparation: Preparation
    device: Device
    workers: Workers

    @staticmethod
    def of(params: Embed, workers: Workers, stored: EncoderWeights | None = None) -> "Towers":
        """With a cell's `stored` weights, the towers are those that it was trained on."""
        weights = weights_file(params)
        digest = file_digest(weights)
        if stored is None:
            preparation = find_preparation(params)
        elif stored.sha256 in (None, digest):
            preparation = stored.preparation or listed_preparation(params.model, params.pretrained)
        else:
            raise RennetError(
                f"{weights} holds other weights of {params.model} than the cell was trained on: "
                f"its SHA-256 checksum is {digest}, not {stored.sha256}.",
                "Put the earlier file back, or set embed.pretrained to the path of a copy of it.\n"
                "To train again on these weights, run `dvc repro --force --downstream embed`.",
            )
        [device] = workers.map(_device, [workers.address], per_task=1, gpu=True)
        return Towers(params, weights, digest, preparation, device, workers)

    @property
    def width(self) -> int:
        return int(open_clip.get_model_config(self.params.model)["embed_dim"])

    def images(self, files: list[Source]) -> Iterator[bytes]:
        batches = batched(self.workers.reach(files), self.device.batch)
        per_task = 4 if self.device.where.type == "cpu" else 32
        return side_by_side(self.workers.map(self._encode_images, batches, per_task, gpu=True))

    def texts(self, texts: list[str]) -> list[bytes]:
        with downloading(f"{self.params.model}'s tokenizer"):
            tokens = open_clip.get_tokenizer(self.params.model)(texts)
        tower, trims = load_text(self.params, self.weights, self.preparation, self.device)
        short = ((tokens[:, SHORT:] == 0).all(dim=1) & trims).tolist()
        work, rows = partial(encode_batch, tower, self.device), dict[int, bytes]()
        for length, kind in ((SHORT, True), (None, False)):
            own = [row for row in range(len(texts)) if short[row] == kind]
            batches = batched(tokens[own, :length], self.device.batch)
            rows |= dict(zip(own, side_by_side(thread_map(work, batches)), strict=True))
        return [rows[row] for row in range(len(texts))]

    def _encode_images(self, files: list[Source]) -> list[bytes]:
        if (own := _device(self.workers.address)) != self.device:
            raise RennetError(
                f"The cluster's nodes would give different features: {self.device} and {own}.",
                "Use nodes of one kind.",
            )
        with LOADING:
            vision = _vision(self.params, self.weights, self.digest, self.preparation, self.device)
        return encode_batch(vision.encode, self.device, _squares(files, vision))


def _device(cluster: str | None) -> Device:
    """A cluster's nodes may be of several models, but must compute in one way."""
    return replace(best_device(), name="a cluster") if cluster else best_device()


def _squares(files: list[Source], vision: Vision) -> list[torch.Tensor]:
    """From a helper process, since threads that share Python's lock can't keep a GPU fed."""
    shape = DETAIL * vision.side, vision.side, vision.squash, vision.interpolation
    squares = in_helper(square, (file.read_bytes() for file in files), *shape)
    return list(stack_pixels(files, squares, vision.side))


@lru_cache(maxsize=1)
def _vision(
    params: Embed, weights: Path, digest: str, preparation: Preparation, device: Device
) -> Vision:
    """Loaded once in each process. Another node may keep the weights elsewhere."""
    weights = weights if weights.is_file() else weights_file(params)
    if file_digest(weights) != digest:
        raise RennetError(
            f"{weights} holds other weights of {params.model} than this run began with.",
            "Give every node the same file, and run again.",
        )
    return load_vision(params, weights, preparation, device)
