"""The optimiser's steps: AdamW under a cosine schedule, label smoothing and mixed precision."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from rennet.base.arrays import Floats
from rennet.base.progress import note
from rennet.config import Train
from rennet.encoders.device import Device, is_out_of_memory
from rennet.training.checkpoints import State
from rennet.training.depthwise import speed_up_depthwise

# A CPU is fastest on about this much input at once, whose activations stay near its cache.
CACHED_VALUES = 8 * 3 * 224 * 224


class Trainer:
    """A batch that doesn't fit in memory is taken in parts, whose gradients add up to its own."""

    def __init__(
        self, network: nn.Module, params: Train, weights: Floats | None, steps: int, device: Device
    ) -> None:
        self.network = network
        self.device = device
        self.parts = {"train": 1, "predict": 1}
        if device.x86:
            speed_up_depthwise(network)
        # Batch normalisation sees each part alone, so there only a lack of memory splits a batch.
        mixes = any(isinstance(one, nn.modules.batchnorm._BatchNorm) for one in network.modules())
        self.splits_freely = device.where.type == "cpu" and not mixes
        weight = None if weights is None else torch.from_numpy(weights).to(device.where)
        smoothing = params.label_smoothing
        self.loss = nn.CrossEntropyLoss(weight, reduction="sum", label_smoothing=smoothing)
        self.optimizer = torch.optim.AdamW(
            network.parameters(), params.learning_rate, weight_decay=params.weight_decay, fused=True
        )
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.optimizer, steps)
        self.scaler = torch.GradScaler(device.where.type, enabled=device.dtype == torch.float16)

    def train(self, batches: Iterator[tuple[Tensor, Tensor]]) -> float:
        """One step per batch. Returns the mean loss."""
        self.network.train()
        losses = []
        for answers, images in batches:
            answers = self.device.send(answers)
            losses.append(self._in_parts("train", partial(self._backward, answers), images))
            self.scaler.step(self.optimizer)
            self.scaler.update()
            self.schedule.step()
        return torch.stack(losses).mean().item()

    @torch.no_grad()
    def predict(self, batches: Iterator[Tensor]) -> Floats:
        """In float32: 16-bit logits tie so often that they would blur top-1 and rescoring."""
        self.network.eval()
        return (
            torch.cat([self._in_parts("predict", self._probs, images) for images in batches])
            .cpu()
            .numpy()
        )

    def state(self) -> State:
        """All that the next step depends on."""
        adam = self.optimizer.state_dict()
        tensors = {f"network {name}": one for name, one in self.network.state_dict().items()}
        for number, own in adam["state"].items():
            tensors |= {f"adam {number} {name}": one for name, one in own.items()}
        tensors["random"] = self._random().get_rng_state()
        rest = adam["param_groups"], self.schedule.state_dict(), self.scaler.state_dict()
        return tensors, [*rest, self.parts]

    def restore(self, state: State) -> None:
        tensors, (groups, schedule, scaler, self.parts) = state

        def under(prefix: str) -> dict[str, Tensor]:
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        self.network.load_state_dict(under("network "))
        moments: dict[int, dict[str, Tensor]] = {}
        for number, weight in enumerate(self.network.parameters()):
            # The fused step walks memory, so each moment must be laid out as its weight is.
            for name, one in under(f"adam {number} ").items():
                laid_out = one if name == "step" else torch.empty_like(weight).copy_(one)
                moments.setdefault(number, {})[name] = laid_out
        self.optimizer.load_state_dict({"state": moments, "param_groups": groups})
        self.schedule.load_state_dict(schedule)
        self.scaler.load_state_dict(scaler)
        self._random().set_rng_state(tensors["random"])

    def _random(self) -> Any:
        """The module whose generator dropout draws from."""
        kind = self.device.where.type
        return torch if kind == "cpu" else getattr(torch, kind)

    def _in_parts(self, job: str, work: Callable[[list[Tensor]], Tensor], images: Tensor) -> Tensor:
        most = max(1, len(images) // 2)  # Batch normalisation needs two images.
        least = images.numel() // CACHED_VALUES if self.splits_freely else 1
        while True:
            parts = min(max(least, self.parts[job]), most)
            try:
                return work(list(images.tensor_split(parts)))
            except RuntimeError as error:
                if parts == most or not is_out_of_memory(error):
                    raise
            self.parts[job] = 2 * parts
            note(f"A batch doesn't fit on {self.device.name}, so it goes in {2 * parts} parts.")

    def _backward(self, answers: Tensor, parts: list[Tensor]) -> Tensor:
        self.optimizer.zero_grad()
        whole = len(answers) if self.loss.weight is None else self.loss.weight[answers].sum()
        losses = []
        for own, images in zip(answers.tensor_split(len(parts)), parts, strict=True):
            with self.device.autocast():
                logits = self.network(images)
            loss = self.loss(logits.float(), own) / whole
            self.scaler.scale(loss).backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def _probs(self, parts: list[Tensor]) -> Tensor:
        return torch.cat([self.network(images).softmax(dim=1) for images in parts])
