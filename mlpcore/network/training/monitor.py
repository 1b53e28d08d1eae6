"""What happens after each epoch, whatever the optimizer: validation, the callback, and when to stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from mlpcore.engine import Clock
from mlpcore.history import History
from mlpcore.network.dataset import Dataset
from mlpcore.network.inference import checked_loss, mean_loss
from mlpcore.network.optimizers import ReduceOnPlateau
from mlpcore.network.state import State
from mlpcore.network.training.progress import Progress

_WORRYING, _HOPELESS = 3, 1e8  # times the least loss so far


class DivergenceError(ValueError):
    """Training made the loss explode. The network is back at its weights from before that."""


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

    def __post_init__(self) -> None:
        self._best_weights: np.ndarray | None = None
        self._least_loss = math.inf
        self._kept_epoch = 0  # the epoch whose weights are in the network
        self._fallback: tuple[int, np.ndarray, np.ndarray, Clock] | None = None
        if self.validation is not None:  # so that its faults are found before anything changes
            checked_loss(self.state, self.validation, self.threads)

    @property
    def watches_weights(self) -> bool:
        """Whether each epoch must end with the weights back in the network."""
        watchers = (self.validation, self.patience, self.callback, self._plateau_schedule())
        return any(watcher is not None for watcher in watchers)

    def _plateau_schedule(self) -> ReduceOnPlateau | None:
        schedule = getattr(self.state.settings.optimizer, "schedule", None)
        return schedule if isinstance(schedule, ReduceOnPlateau) else None

    def screen(self, losses: Sequence[float]) -> None:
        """Look for divergence in finished epochs."""
        for index, loss in enumerate(losses):
            if not (math.isfinite(loss) and loss <= _HOPELESS * max(self._least_loss, 1)):
                self.explain_failure(index)
            self._least_loss = min(self._least_loss, loss)

    def keep(self, losses: Sequence[float], store: Callable[[np.ndarray], Clock | None]) -> None:
        """Store the weights that these epochs ended with. If the loss is rising, first save a way back."""
        state = self.state
        if losses[-1] <= _WORRYING * self._least_loss:
            self._fallback = None
        elif self._fallback is None:
            self._fallback = self._kept_epoch, state.weights.copy(), state.moments.copy(), state.clock
        state.clock = store(state.moments) or self.explain_failure(len(losses) - 1)
        self._kept_epoch = len(self.history.loss) + len(losses)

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

    def explain_failure(self, unrecorded: int = 0) -> NoReturn:
        """A loss exploded, or a weight is not finite. Blame the input only if it is at fault."""
        state, kept = self.state, self._kept_epoch
        self.data.inputs.check_finite(state.settings.dtype)
        state.check_weights()
        if self._fallback is not None:
            kept, state.weights[:], state.moments[:], state.clock = self._fallback
        self.history.stop_reason = "diverged"
        self.restore_best()
        kept = kept if self.history.best_epoch is None else self.history.best_epoch + 1
        raise DivergenceError(
            f"training diverged in epoch {len(self.history.loss) + unrecorded + 1}: lower the learning rate, "
            "or scale the inputs and targets to around 1; the network has its weights from "
            + (f"epoch {kept}" if kept else "before this run")
        )
