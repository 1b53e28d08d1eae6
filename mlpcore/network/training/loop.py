"""The training loop: feed the engine a slice at a time, and hand each epoch to the monitor."""

from __future__ import annotations

import math
from time import perf_counter
from typing import Any

import numpy as np

from mlpcore.base.threads import Pacer, most_threads
from mlpcore.engine import Clock, Piece
from mlpcore.network.dataset import Dataset
from mlpcore.network.optimizers import RPROP, Cosine, Stepper
from mlpcore.network.precision import rounded_layers
from mlpcore.network.rows import MOST_ROWS
from mlpcore.network.settings import Settings
from mlpcore.network.state import State
from mlpcore.network.training.monitor import Monitor

_GROUP_WORK = 1e8  # vector operations: short epochs run this many to a group, with no return to Python
_STORE_EVERY = 0.5  # seconds: about the most work that a divergence undoes, beyond the epoch it is in
# A smaller epsilon would be flushed to zero, and a weight with no gradient would become 0 / 0.
_LEAST_EPSILON = {"float32": 1e-37, "float64": 1e-307}


def hyperparameters(settings: Settings, rate_factor: float = 1.0) -> dict[str, Any]:
    """The settings, with the fields of their optimizer and its schedule, for the engine to pick from."""
    hyper = vars(settings) | {"batch_averaging": settings.averaging == "batch"}
    if isinstance(optimizer := settings.optimizer, Stepper):
        hyper |= vars(optimizer) | (vars(optimizer.schedule) if optimizer.schedule else {})
        hyper["method"] = optimizer.method
        hyper["learning_rate"] *= rate_factor
        hyper["cosine"] = isinstance(optimizer.schedule, Cosine)
        hyper["epsilon"] = max(hyper.get("epsilon", 0), _LEAST_EPSILON[settings.dtype])
        hyper["shuffle"] &= not isinstance(optimizer, RPROP)
    return hyper


class Feeder:
    """A trainer, with the data and the threads that it runs on."""

    def __init__(
        self,
        state: State,
        data: Dataset,
        hyper: dict[str, Any],
        *,
        n_moments: int,
        batch_size: int,
        epochs: int,
        threads: int | None,
        epochs_at_once: int = 1,
    ) -> None:
        batch_size = min(batch_size, len(data))
        self._data, self._seed = data, hyper["seed"]
        self._learns = hyper["method"] != "accumulate"  # or only measures the gradient
        self._threads = most_threads(threads, math.inf)
        rounded = rounded_layers(state.settings, batch_size, sparse=data.inputs.sparse)
        self.trainer = state.kernels.Trainer(
            state.network,
            hyper,
            n_moments=n_moments,
            n_rows=len(data),
            rows=data.rows,
            batch_size=batch_size,
            epochs=epochs,
            nonzeros=data.inputs.nonzeros,
            ramps=data.inputs.ramps if self._learns else (),
            rounded=rounded if self._learns else (),
            threads=self._threads,
        )
        self._at_once = self.trainer.micro_batch_size
        self.epoch_work = self.trainer.work * math.ceil(len(data) / self._at_once)
        most = min(self.trainer.most_threads, most_threads(self._threads, self.epoch_work * epochs_at_once))
        self._pacer = Pacer(most, self.trainer.work)
        self._chunk_rows = data.chunk_rows(self._at_once, training=self._learns)
        self._weights = data.weight_piece(self.trainer.order, relative=not hyper["batch_averaging"])
        self._pieces: tuple[Piece, Piece]
        self._epoch = self._end = 0  # the pieces reach as far as position `_end`

    def start(self, clock: Clock) -> None:
        self.trainer.start(clock)
        self._epoch, self._end = clock["epoch"], 0

    def advance(self, epochs: int, target_loss: float = -math.inf) -> list[float]:
        """Train for one slice of time, and for `epochs` at most. Return the losses of those that ended."""
        trainer, pacer, data = self.trainer, self._pacer, self._data
        chunked = self._chunk_rows < MOST_ROWS
        if min(trainer.position + self._at_once, len(data)) > self._end:
            first, self._end = trainer.position, min(trainer.position + self._chunk_rows, len(data))
            seed = self._augmentation_seed() if self._learns and data.inputs.augment else None
            threads = 1 if pacer.threads < pacer.team else self._threads  # the pacer knows if a core is busy
            self._pieces = (
                data.inputs.piece(trainer.order, first, self._end, seed, threads),
                data.targets.piece(trainer.order, first, self._end),
            )
        steps, started = trainer.micro_batches, perf_counter()
        losses = trainer.run(
            *self._pieces, self._weights, 1 if chunked else epochs, target_loss, pacer.seconds, pacer.threads
        )
        pacer.record(perf_counter() - started, trainer.micro_batches - steps)
        self._epoch += len(losses)
        if losses and chunked:
            self._end = 0
        return losses

    def _augmentation_seed(self) -> int:
        sequence = np.random.SeedSequence([self._seed, 2, self._epoch])
        return int(sequence.generate_state(1, np.uint64)[0]) >> 1


def train(monitor: Monitor) -> None:
    """Train with one of the engine's optimizers until the monitor gives a reason to stop."""
    state, history = monitor.state, monitor.history
    watched = monitor.watches_weights
    feeder = Feeder(
        state,
        monitor.data,
        hyperparameters(state.settings, state.plateau.factor),
        n_moments=len(state.moments),
        batch_size=len(monitor.data)
        if isinstance(state.settings.optimizer, RPROP)
        else state.settings.batch_size,
        epochs=monitor.epochs,
        threads=monitor.threads,
        epochs_at_once=1 if watched else monitor.epochs,
    )
    trainer = feeder.trainer
    trainer.load(state.moments)
    feeder.start(state.clock)
    group = 1 if watched else math.ceil(_GROUP_WORK / feeder.epoch_work)
    stored_steps, stored_at = 0, perf_counter()
    try:
        while history.stop_reason is None:
            done = len(history.loss)
            losses = feeder.advance(min(group - done % group, monitor.epochs - done), monitor.target_loss)
            monitor.screen(losses)
            if trainer.failed:
                monitor.explain_failure(len(losses))
            if losses and trainer.position == 0:
                last = done + len(losses) == monitor.epochs or losses[-1] <= monitor.target_loss
                if watched or last or perf_counter() > stored_at + _STORE_EVERY:
                    monitor.keep(losses, trainer.store)
                    stored_steps, stored_at = trainer.micro_batches, perf_counter()
            if losses:
                monitor.record(losses, trainer.penalties)
                if watched and history.stop_reason is None:  # the weights or the rate may have changed
                    trainer.configure(hyperparameters(state.settings, state.plateau.factor))
                    if monitor.callback is not None:
                        trainer.load(state.moments)
            monitor.progress.show(len(history.loss) + trainer.position / len(monitor.data), history)
    except BaseException:  # Ctrl-C, or an error in the user's own code: keep what was learned
        if trainer.micro_batches > stored_steps and history.stop_reason != "diverged":
            state.clock = trainer.store(state.moments) or state.clock
        raise
