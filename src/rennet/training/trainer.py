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

# A CPU is fastest on about this many input values at once, as the activations then fit its cache.
CACHED_VALUES = 8 * 3 * 224 * 224


class Trainer:
    """Trains and evaluates a network. A batch too large for memory uses gradient accumulation."""

    def __init__(
        self, network: nn.Module, params: Train, weights: Floats | None, steps: int, device: Device
    ) -> None:
        self.network = network
        self.device = device
        self.parts = {"train": 1, "predict": 1}
        if device.x86:
            speed_up_depthwise(network)
        # Splitting a batch changes batch normalisation's statistics, so it is a last resort there.
        batch_norm = any(isinstance(m, nn.modules.batchnorm._BatchNorm) for m in network.modules())
        self.splits_freely = device.where.type == "cpu" and not batch_norm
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
        for labels, images in batches:
            labels = self.device.send(labels)
            losses.append(self._in_parts("train", partial(self._backward, labels), images))
            self.scaler.step(self.optimizer)
            self.scaler.update()
            self.schedule.step()
        return torch.stack(losses).mean().item()

    @torch.no_grad()
    def predict(self, batches: Iterator[Tensor]) -> Floats:
        """Probabilities, in float32: 16-bit logits tie often enough to blur top-1 and rescoring."""
        self.network.eval()
        return (
            torch.cat([self._in_parts("predict", self._probs, images) for images in batches])
            .cpu()
            .numpy()
        )

    def state(self) -> State:
        """Everything that the next step depends on, for a checkpoint."""
        adam = self.optimizer.state_dict()
        tensors = {f"network {name}": value for name, value in self.network.state_dict().items()}
        for number, moments in adam["state"].items():
            tensors |= {f"adam {number} {name}": value for name, value in moments.items()}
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
            # Fused AdamW ignores strides, so each moment needs its weight's memory layout.
            for name, value in under(f"adam {number} ").items():
                laid_out = value if name == "step" else torch.empty_like(weight).copy_(value)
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
        """Run `work` on the batch in parts, and double their number whenever memory runs out."""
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
            note(f"A batch doesn't fit on {self.device.name}, so it is split in {2 * parts}.")

    def _backward(self, labels: Tensor, parts: list[Tensor]) -> Tensor:
        self.optimizer.zero_grad()
        whole = len(labels) if self.loss.weight is None else self.loss.weight[labels].sum()
        losses = []
        for part_labels, images in zip(labels.tensor_split(len(parts)), parts, strict=True):
            with self.device.autocast():
                logits = self.network(images)
            loss = self.loss(logits.float(), part_labels) / whole
            self.scaler.scale(loss).backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def _probs(self, parts: list[Tensor]) -> Tensor:
        return torch.cat([self.network(images).softmax(dim=1) for images in parts])
