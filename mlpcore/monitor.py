"""What happens after each epoch, whatever the optimizer: validation, the callback, and when to stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from mlpcore.dataset import Dataset
from mlpcore.history import History
from mlpcore.inference import mean_loss
from mlpcore.optimizers import ReduceOnPlateau
from mlpcore.progress import Progress
from mlpcore.state import State


class DivergenceError(ValueError):
    """Training made the loss or the weights overflow. The network keeps its last finite weights."""


@dataclass
class Monitor:
    state: State
    data: Dataset
    validation: Dataset | None
    history: History
    progress: Progress
    epochs: int
    target_loss: float
    patience: int | None
    callback: Callable[[], object] | None
    threads: int | None
    _best_weights: np.ndarray | None = None

    @property
    def watches_weights(self) -> bool:
        """Whether each epoch must end with the weights back in the network."""
        watchers = (self.validation, self.patience, self.callback, self._plateau_schedule())
        return any(watcher is not None for watcher in watchers)

    def _plateau_schedule(self) -> ReduceOnPlateau | None:
        schedule = getattr(self.state.settings.optimizer, "schedule", None)
        return schedule if isinstance(schedule, ReduceOnPlateau) else None

    def record(self, losses: Sequence[float], penalties: Sequence[float] = ()) -> None:
        """Take note of finished epochs, and set `history.stop_reason` if training should stop."""
        history = self.history
        if self.validation is not None:
            loss = mean_loss(self.state, self.validation, self.threads)
            if not math.isfinite(loss):
                self.explain_failure()
            history.validation_loss.append(loss)
        history.loss += losses
        history.penalty += penalties
        watched = history.validation_loss or history.loss
        if schedule := self._plateau_schedule():
            self.state.plateau.observe(watched[-1], schedule)
        out_of_patience = self._track_best(watched)
        if self.callback is not None and self.callback():
            history.stop_reason = "callback"
        elif history.loss[-1] <= self.target_loss:
            history.stop_reason = "target_loss"
        elif out_of_patience:
            history.stop_reason = "patience"
        elif len(history.loss) >= self.epochs:
            history.stop_reason = "epochs"

    def _track_best(self, watched: list[float]) -> bool:
        if self.patience is None:
            return False
        best = self.history.best_epoch
        if best is None or watched[-1] < watched[best]:
            best = self.history.best_epoch = len(watched) - 1
            self._best_weights = self.state.weights.copy()
        return len(watched) - 1 - best >= self.patience

    def restore_best(self) -> None:
        if self._best_weights is not None and self.history.stop_reason != "target_loss":
            self.state.weights[:] = self._best_weights

    def explain_failure(self) -> NoReturn:
        """A loss or a weight is not finite. Blame the input only if it is at fault."""
        self.data.inputs.check_finite(self.state.settings.dtype)
        self.state.check_weights()
        self.history.stop_reason = "diverged"
        self.restore_best()
        raise DivergenceError(
            f"training diverged in epoch {len(self.history.loss) + 1}: lower the learning rate, or scale "
            "the inputs and targets to around 1; the network keeps its last finite weights"
        )
