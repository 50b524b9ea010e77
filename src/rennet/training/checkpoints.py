"""Checkpoints for resuming a fine-tuning. They are kept in the cache, as DVC wipes outputs."""

import json
import os
import shutil
import zlib
from collections.abc import Mapping
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, contiguous_format, uint8

from rennet.base.errors import first_line
from rennet.base.progress import note
from rennet.project.cache import cache_path

# The tensors, and the rest of the state in a form that JSON can hold.
State = tuple[dict[str, Tensor], Any]


class Checkpoint:
    """One run's state after its latest epoch. `recipe` is everything that affects the run."""

    def __init__(self, recipe: Mapping[str, object]) -> None:
        self._folder = cache_path("checkpoint", recipe)
        self._file = self._folder / "state.safetensors"

    def load(self) -> State | None:
        """The saved state, or None if it is missing or damaged."""
        if not self._file.exists():
            return None
        try:
            with safe_open(self._file, "pt") as file:
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
                metadata = file.metadata()
            if metadata["checksum"] == checksum(tensors, metadata["rest"]):
                return tensors, json.loads(metadata["rest"])
        except (OSError, SafetensorError, KeyError, TypeError):
            pass
        note(f"The checkpoint {self._file} is damaged, so training starts again.")
        return None

    def save(self, tensors: Mapping[str, Tensor], rest: Any) -> None:
        """Replace the checkpoint atomically. A failure is only reported, and training goes on."""
        plain = {
            name: tensor.to("cpu", copy=True, memory_format=contiguous_format)
            for name, tensor in tensors.items()
        }
        text, draft = json.dumps(rest), self._folder / f"draft-{os.getpid()}"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            save_file(plain, draft, {"rest": text, "checksum": checksum(plain, text)})
            draft.replace(self._file)
        except (OSError, SafetensorError) as error:
            note(f"This epoch's checkpoint could not be saved: {first_line(error)}")
            draft.unlink(missing_ok=True)

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def under(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, named without it."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def checksum(tensors: Mapping[str, Tensor], text: str = "") -> str:
    total = zlib.crc32(text.encode())
    for name, tensor in sorted(tensors.items()):
        total = zlib.crc32(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode(), total)
        total = zlib.crc32(tensor.reshape(-1).view(uint8).numpy().data, total)
    return f"{total:08x}"
