"""Running one of the portable models with ONNX Runtime."""

import platform
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rennet.encoders.engine import EncodeFiles, TextSide, in_full_batches, mixed_nodes
from rennet.encoders.portable.checkpoints import Checkpoint
from rennet.encoders.portable.models import Clip, Model, weights_file
from rennet.encoders.stored_weights import EncoderWeights
from rennet.project.cache import file_digest


@dataclass(frozen=True)
class Downloaded:
    model: Model
    file: Path
    weights: EncoderWeights

    @property
    def width(self) -> int:
        return self.model.width

    @property
    def has_text(self) -> bool:
        return isinstance(self.model, Clip)

    def open(self) -> Checkpoint:
        # A cluster's node may keep the download in another folder.
        file = self.file if self.file.is_file() else weights_file(self.model)
        self.weights.require_same(file_digest(file), self.model.name)
        return Checkpoint(file)


@dataclass(frozen=True)
class PortableEngine:
    """An `Engine` for CPUs of the kind `cpu`. It multiplies in 8 bits, unless it is `exact`."""

    encoder: Downloaded
    cpu: str
    exact: bool

    batch, per_task = 4, 8

    @staticmethod
    def of(model: Model, cpu: str, stored: EncoderWeights | None) -> "PortableEngine":
        file = weights_file(model)
        weights = EncoderWeights(sha256=model.sha256, preparation=model.preparation)
        weights.require_stored(stored, model.name, file)
        return PortableEngine(Downloaded(model, file, weights), cpu, exact=stored is not None)

    def settings(self) -> dict[str, Any]:
        return {"device": self.cpu, "exact": self.exact}

    def load_images(self) -> EncodeFiles:
        if self.cpu != instruction_sets():
            raise mixed_nodes(self.cpu, instruction_sets())
        image_side = self.encoder.model.images(self.encoder.open(), self.exact)
        encode = in_full_batches(image_side.encode, self.batch)
        return lambda files: encode(image_side.pixels(files))

    def load_text(self) -> TextSide[NDArray[Any]]:
        assert isinstance(self.encoder.model, Clip)
        text_side = self.encoder.model.text(self.encoder.open(), self.exact)
        return replace(text_side, encode=in_full_batches(text_side.encode, self.batch))

    def check_text(self) -> None:
        """The tokenizer comes with Rennet's dependencies, so nothing can be missing."""

    def one_core_each(self) -> AbstractContextManager[None]:
        return nullcontext()  # Its sessions have one thread.


def instruction_sets() -> str:
    """This CPU's kind, as far as it decides which kernels run, and so how they round."""
    found = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    return " ".join([platform.machine(), *found])
