"""The optimiser's steps: AdamW under a cosine schedule, label smoothing and mixed precision."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import torch
from timm.models import group_parameters
from torch import Tensor, nn

from rennet.base.arrays import Floats, Ints
from rennet.base.progress import note
from rennet.config import Train
from rennet.encoders.device import Device, is_out_of_memory
from rennet.training.checkpoints import State, under
from rennet.training.depthwise import speed_up_depthwise
from rennet.training.heads import logits_and_features

# A CPU is fastest on about this many input values at once, as the activations then fit its cache.
CACHED_VALUES = 8 * 3 * 224 * 224
# Adam's first steps are all of full size, which would throw a fitted head's accuracy away. So the
# rate then rises over this share of the steps.
WARM_UP = 0.1
# A network that names no blocks is cut into this many layers, as many as ViT-B has.
LAYERS = 12

T = TypeVar("T")


class Trainer:
    """Trains and evaluates a network. A batch too large for memory uses gradient accumulation."""

    def __init__(
        self, network: nn.Module, params: Train, weights: Floats | None, steps: int, device: Device
    ) -> None:
        self.network = network
        self.device = device
        self.parts = {"train": 1, "predict": 1}
        if device.where.type == "cpu" and torch.cpu.get_capabilities().get("avx2"):
            speed_up_depthwise(network)
        norms = [m for m in network.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]
        # A fitted head suits the features that the stored statistics give, so those are kept.
        self.frozen_norms = norms if starts_from_probe(params) else []
        # Splitting a batch changes batch normalisation's statistics, so it is a last resort there.
        self.splits_freely = device.where.type == "cpu" and self.frozen_norms == norms
        weight = None if weights is None else torch.from_numpy(weights).to(device.where)
        smoothing = params.label_smoothing
        self.loss = nn.CrossEntropyLoss(weight, reduction="sum", label_smoothing=smoothing)
        self.optimizer = torch.optim.AdamW(
            _rates_by_depth(network, params), weight_decay=params.weight_decay, fused=True
        )
        rising = round(WARM_UP * steps) if starts_from_probe(params) else 0
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, partial(_share_of_rate, rising, steps)
        )
        self.scaler = torch.GradScaler(device.where.type, enabled=device.dtype == torch.float16)

    def train(self, batches: Iterator[tuple[Tensor, Tensor]]) -> float:
        """One step per batch. Returns the mean loss."""
        self.network.train()
        for norm in self.frozen_norms:
            norm.eval()
        losses = []
        for labels, images in batches:
            labels = self.device.send(labels)
            losses.append(self._in_parts("train", partial(self._backward, labels), images))
            self.scaler.step(self.optimizer)
            self.scaler.update()
            self.schedule.step()
        return torch.stack(losses).mean().item()

    @torch.no_grad()
    def predict(self, batches: Iterator[Tensor]) -> tuple[Floats, Floats]:
        """The probabilities, and the head's inputs.

        They are computed in float32: 16-bit logits tie often enough to blur top-1 and rescoring.
        """
        self.network.eval()
        outputs = [self._in_parts("predict", self._outputs, images) for images in batches]
        probs, features = (torch.cat(parts).numpy() for parts in zip(*outputs, strict=True))
        return probs, features

    def mean_loss(self, logits: Floats, targets: Ints) -> float:
        """The loss that `train` reports, for logits that are already computed."""
        labels = self.device.send(torch.as_tensor(targets))
        total = self.loss(self.device.send(torch.from_numpy(logits)), labels)
        return float(total / self._weight_of(labels))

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
        self.network.load_state_dict(under(tensors, "network "))
        moments: dict[int, dict[str, Tensor]] = {}
        weights = (weight for group in self.optimizer.param_groups for weight in group["params"])
        for number, weight in enumerate(weights):
            # Fused AdamW ignores strides, so each moment needs its weight's memory layout.
            for name, value in under(tensors, f"adam {number} ").items():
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

    def _in_parts(self, job: str, work: Callable[[list[Tensor]], T], images: Tensor) -> T:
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
        whole = self._weight_of(labels)
        losses = []
        for part_labels, images in zip(labels.tensor_split(len(parts)), parts, strict=True):
            with self.device.autocast():
                logits = self.network(images)
            loss = self.loss(logits.float(), part_labels) / whole
            self.scaler.scale(loss).backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def _weight_of(self, labels: Tensor) -> Tensor | int:
        return len(labels) if self.loss.weight is None else self.loss.weight[labels].sum()

    def _outputs(self, parts: list[Tensor]) -> tuple[Tensor, Tensor]:
        outputs = [logits_and_features(self.network, images) for images in parts]
        logits, features = map(torch.cat, zip(*outputs, strict=True))
        return logits.softmax(dim=1).cpu(), features.cpu()


def starts_from_probe(params: Train) -> bool:
    """Whether the head is fitted first. An untrained backbone has no features worth a probe."""
    return params.fit_head_first and params.pretrained


def _rates_by_depth(network: nn.Module, params: Train) -> list[dict[str, Any]]:
    """The optimiser's groups: each layer learns at `layer_decay` times the rate of the next.

    An untrained backbone has nothing to preserve, so all of it learns at the full rate.
    """
    weights = dict(network.named_parameters())
    if params.layer_decay == 1 or not params.pretrained:
        depths = dict.fromkeys(weights, 0)
    elif callable(matcher := getattr(network, "group_matcher", None)):
        depths = group_parameters(network, matcher(coarse=False), reverse=True)
    else:  # torchvision's networks don't say where their blocks are.
        last = len(weights) - 1
        depths = {name: -((last - i) * LAYERS // len(weights)) for i, name in enumerate(weights)}
    return [
        {
            "params": [weight for name, weight in weights.items() if depths[name] == depth],
            "lr": params.learning_rate * params.layer_decay**steps_back,
        }
        for steps_back, depth in enumerate(sorted(set(depths.values()), reverse=True))
    ]


def _share_of_rate(rising: int, steps: int, step: int) -> float:
    """A linear rise over the first `rising` steps, and then half a cosine down to 0."""
    if step < rising:
        return (step + 1) / (rising + 1)
    return (1 + math.cos(math.pi * (step - rising) / max(1, steps - rising))) / 2
