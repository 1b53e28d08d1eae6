"""Training by SciPy's optimizers, over the engine's loss and gradient."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from mlpcore.dataset import Dataset
from mlpcore.extras import require
from mlpcore.monitor import Monitor
from mlpcore.optimizers import LBFGS, ConjugateGradient, Minimizer
from mlpcore.state import State
from mlpcore.training import Feeder

_ROWS_AT_ONCE = 512
_TOO_FAR = 1e30  # the loss reported for a trial step that overflows, so that the search backs off


class Objective:
    """The loss on all rows, penalties included, and its gradient, at the network's present weights."""

    def __init__(self, state: State, data: Dataset, threads: int | None) -> None:
        recipe = state.settings.recipe()
        scale = 1 / data.total_weight if recipe["batch_averaging"] else 1
        recipe["l1"] *= scale
        recipe["l2"] *= scale
        recipe["method"] = "accumulate"
        recipe["shuffle"] = recipe["batch_averaging"] = False
        recipe["dropout"] = recipe["weight_decay"] = 0
        self._state = state
        self._feeder = Feeder(
            state, data, recipe, n_moments=1, batch_size=_ROWS_AT_ONCE, epochs=1, threads=threads
        )

    def __call__(self) -> tuple[float, np.ndarray]:
        gradient, trainer = np.zeros_like(self._state.weights), self._feeder.trainer
        trainer.load(gradient)
        self._feeder.start(self._state.clock)
        losses: list[float] = []
        while not losses and not trainer.failed:
            losses = self._feeder.advance(1)
        return losses[0] if trainer.store(gradient) else math.nan, gradient


class _Search:
    """One minimisation. The network holds trial weights only while they are being evaluated."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.weights = monitor, monitor.state.weights
        self.objective = Objective(monitor.state, monitor.data, monitor.threads)
        self.accepted = self.weights.astype(np.float64)
        self.latest: tuple[np.ndarray, float, np.ndarray] | None = None
        if self.evaluate(self.accepted)[0] == _TOO_FAR:
            monitor.explain_failure()

    def evaluate(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        if self.latest is None or not np.array_equal(point, self.latest[0]):
            try:
                with np.errstate(over="ignore"):
                    self.weights[:] = point
                loss, gradient = self.objective()
            finally:
                self.weights[:] = self.accepted
            self.latest = point.copy(), loss if loss < _TOO_FAR else _TOO_FAR, gradient.astype(np.float64)
        return self.latest[1], self.latest[2].copy()

    def accept(self, point: np.ndarray) -> None:
        loss, _ = self.evaluate(point)
        self.accepted = point.copy()
        self.weights[:] = point
        self.monitor.record([loss])
        self.monitor.progress.show(len(self.monitor.history.loss), self.monitor.history)
        if self.monitor.callback and not np.array_equal(self.weights, point.astype(self.weights.dtype)):
            raise RuntimeError("a callback cannot change the weights under one of SciPy's optimizers")
        if self.monitor.history.stop_reason:
            raise StopIteration


def _descend(optimize: Any, search: _Search, tolerance: float) -> str:
    loss, gradient = search.evaluate(search.accepted)
    before = loss + float(np.linalg.norm(gradient)) / 2  # makes the first trial step about 1 long
    while np.abs(gradient).max() > tolerance:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # it also reports failure by returning None
            length, *_ = optimize.line_search(
                lambda point: search.evaluate(point)[0],
                lambda point: search.evaluate(point)[1],
                search.accepted,
                -gradient,
                gradient,
                loss,
                before,
                maxiter=30,
            )
        if length is None:
            return "stalled"
        try:
            search.accept(search.accepted - length * gradient)
        except StopIteration:
            break
        before, (loss, gradient) = loss, search.evaluate(search.accepted)
    return "converged"


def minimize(monitor: Monitor, optimizer: Minimizer) -> None:
    optimize = require("scipy.optimize", extra="sklearn")
    if monitor.data.inputs.augment:
        raise ValueError(
            f"{type(optimizer).__name__} needs the same rows at each visit, so it cannot augment"
        )
    search = _Search(monitor)
    if isinstance(optimizer, (LBFGS, ConjugateGradient)):
        method, options = "CG", {"maxiter": min(monitor.epochs, 2**31 - 1), "gtol": optimizer.tolerance}
        if isinstance(optimizer, LBFGS):
            method = "L-BFGS-B"
            options.update(maxcor=optimizer.memory, maxfun=optimizer.max_evaluations)
        result = optimize.minimize(
            search.evaluate, search.accepted, jac=True, method=method, options=options, callback=search.accept
        )
        reason = {0: "converged", 1: "max_evaluations"}.get(result.status, "stalled")
    else:
        reason = _descend(optimize, search, optimizer.tolerance)
    monitor.history.stop_reason = monitor.history.stop_reason or reason
