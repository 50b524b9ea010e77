"""The record of a fine-tuning's epochs: their scores, the best one's weights, and a checkpoint."""

import time
from dataclasses import astuple, dataclass

from torch import Tensor

from rennet.base.arrays import Floats, Ints
from rennet.base.progress import note
from rennet.config import Train
from rennet.numerics.logistic import merit
from rennet.training.checkpoints import Checkpoint, under
from rennet.training.trainer import Trainer

# On a GPU, writing a checkpoint can take as long as a small epoch. So the next one waits for
# this many times as long as the last one took.
CHECKPOINT_SPACING = 20


@dataclass(frozen=True)
class Epoch:
    """Epoch 0 is the frozen backbone with its fitted head. With no val rows there is no top-1."""

    epoch: int
    train_loss: float
    val_top1: float | None


class Epochs:
    """The epochs that `trainer` has finished. `answers` are the val rows' targets."""

    def __init__(
        self, trainer: Trainer, checkpoint: Checkpoint, answers: Ints, params: Train
    ) -> None:
        self.history: list[Epoch] = []
        self._trainer, self._checkpoint = trainer, checkpoint
        self._answers, self._params = answers, params
        self._best: Epoch | None = None
        self._best_merit: list[float] = []
        self._best_weights: dict[str, Tensor] = {}
        self._save_from = 0.0

    @property
    def last(self) -> int:
        return self.history[-1].epoch if self.history else 0

    def resume(self) -> None:
        """Go on from the checkpoint of an interrupted run, if there is one."""
        if saved := self._checkpoint.load():
            tensors, (rest, history, best, self._best_merit) = saved
            self._trainer.restore((tensors, rest))
            self.history = [Epoch(*values) for values in history]
            self._best, self._best_weights = best and Epoch(*best), under(tensors, "best ")
            note(f"Going on after epoch {self.last}, where an earlier run stopped.")

    def add(self, number: int, loss: float, val_probs: Floats) -> None:
        """Record the network as it is now. Top-1 ranks the epochs, and likelihood breaks a tie."""
        score = list(merit(val_probs, self._answers)) if len(val_probs) else []
        epoch = Epoch(number, loss, score[0] if score else None)
        self.history.append(epoch)
        if self._params.keep_best_epoch and score > self._best_merit:
            weights = self._trainer.network.state_dict()
            self._best, self._best_merit = epoch, score
            self._best_weights = {name: one.to("cpu", copy=True) for name, one in weights.items()}
        if 0 < number < self._params.epochs and time.monotonic() >= self._save_from:
            self._save()
        name = f"epoch {number}/{self._params.epochs}" if number else "frozen backbone"
        note(f"{name}: loss {loss:.3f}" + (f", val top-1 {score[0]:.1%}" if score else ""))

    def restore_kept(self) -> int:
        """Give the network the weights of the epoch that is kept, and return its number."""
        if self._best is None:
            return self.last
        self._trainer.network.load_state_dict(self._best_weights)
        name = f"epoch {self._best.epoch}" if self._best.epoch else "the frozen backbone"
        note(f"Keeping {name}, which is the best on val: {self._best.val_top1:.1%}.")
        return self._best.epoch

    def _save(self) -> None:
        start = time.monotonic()
        tensors, rest = self._trainer.state()
        tensors |= {f"best {name}": one for name, one in self._best_weights.items()}
        history, best = list(map(astuple, self.history)), self._best and astuple(self._best)
        self._checkpoint.save(tensors, [rest, history, best, self._best_merit])
        self._save_from = time.monotonic() + CHECKPOINT_SPACING * (time.monotonic() - start)
