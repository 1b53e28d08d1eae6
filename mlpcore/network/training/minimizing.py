"""Training by SciPy's optimizers, over the engine's loss and gradient."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from threading import Lock
from types import ModuleType
from typing import Any

import numpy as np

from mlpcore.extras import require
from mlpcore.network.dataset import Dataset
from mlpcore.network.inference import explain_failure
from mlpcore.network.optimizers import LBFGS, ConjugateGradient, LineSearch, Minimizer
from mlpcore.network.state import State
from mlpcore.network.training.loop import Feeder, hyperparameters
from mlpcore.network.training.monitor import Monitor

_ROWS_AT_ONCE = 512
_THREADED_BLAS = 10_000  # weights, below which OpenBLAS keeps to one thread anyway
_STEEP = 0.1  # a slope, as a share of the loss, that is plainly not a minimum
_TOO_FAR = 1e6  # times the present loss
_blas_holder = Lock()


@cache
def _thread_pools() -> Any:
    return require("threadpoolctl", extra="sklearn").ThreadpoolController()  # takes milliseconds


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """SciPy's BLAS threads would spin against the engine's, and make the weights depend on their number.

    The limit is the whole process's, so of runs that overlap only the first sets and restores it.
    """
    with ExitStack() as stack:
        if _blas_holder.acquire(blocking=False):
            stack.callback(_blas_holder.release)
            stack.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        yield


class Objective:
    """The loss on all rows, penalties included, and its gradient, at the network's present weights."""

    def __init__(self, state: State, data: Dataset, threads: int | None) -> None:
        hyper = hyperparameters(state.settings)
        scale = 1 / data.total_weight if hyper["batch_averaging"] else 1
        hyper |= {"method": "accumulate", "l1": hyper["l1"] * scale, "l2": hyper["l2"] * scale}
        hyper |= dict.fromkeys(("shuffle", "batch_averaging", "dropout", "weight_decay"), 0)
        self._state = state
        self._feeder = Feeder(
            state, data, hyper, n_moments=1, batch_size=_ROWS_AT_ONCE, epochs=1, threads=threads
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
    """One minimisation. The network holds trial weights from an evaluation until `accept` or `settle`."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.weights = monitor, monitor.state.weights
        self.objective = Objective(monitor.state, monitor.data, monitor.threads)
        self.accepted = self.weights.astype(np.float64)
        loss, gradient = self.objective()
        if not math.isfinite(loss):
            explain_failure(monitor.state, monitor.data.inputs)
        self.latest = self.last_sane = self.accepted.copy(), loss, np.asarray(gradient, np.float64)
        self.ceiling = _TOO_FAR * (loss + 1)

    def evaluate(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """`point` is kept, so the caller must not change it; SciPy passes a copy."""
        # The last value alone tells nearly all new points from the latest one.
        if point[-1] != self.latest[0][-1] or (point != self.latest[0]).any():
            with np.errstate(over="ignore"):
                self.weights[:] = point
            loss, gradient = self.objective()
            if loss < self.ceiling:
                self.latest = self.last_sane = point, loss, np.asarray(gradient, np.float64)
            else:  # such a huge loss would shrink the next step to nothing, so report a modest rise instead
                self.latest = point, 2 * self.last_sane[1] + 1, -self.last_sane[2]
        return self.latest[1:]

    def settle(self) -> None:
        self.weights[:] = self.accepted

    def accept(self, point: np.ndarray, loss: float) -> None:
        self.accepted[:] = point
        self.ceiling = _TOO_FAR * (loss + 1)
        self.settle()
        self.monitor.record([loss])
        self.monitor.progress.show(len(self.monitor.history.loss), self.monitor.history)
        if self.monitor.callback and not np.array_equal(self.weights, point.astype(self.weights.dtype)):
            raise RuntimeError("a callback cannot change the weights under one of SciPy's optimizers")
        if self.monitor.history.stop_reason:
            raise StopIteration


def _descend(optimize: ModuleType, search: _Search, tolerance: float) -> str:
    point = search.accepted.copy()
    loss, gradient = search.evaluate(point)
    before = loss + float(np.linalg.norm(gradient)) / 2  # makes the first trial step about 1 long
    while np.abs(gradient).max() > tolerance:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # it also reports failure by returning None
            length, *_ = optimize.line_search(
                lambda point: search.evaluate(point)[0],
                lambda point: search.evaluate(point)[1],
                point,
                -gradient,
                gradient,
                loss,
                before,
                maxiter=30,
            )
        if length is None:
            return "stalled"
        point = point - length * gradient
        before, (loss, gradient) = loss, search.evaluate(point)
        try:
            search.accept(point, loss)
        except StopIteration:
            break
    return "converged"


def _run_scipy(optimize: ModuleType, search: _Search, optimizer: LBFGS | ConjugateGradient) -> str:
    """Outdated curvature can stop SciPy on a steep slope. Restart it for as long as that lowers the loss."""
    monitor, evaluations = search.monitor, 0
    while True:
        before, _ = search.evaluate(search.accepted.copy())
        method, options = "CG", {"maxiter": min(monitor.epochs, 2**31 - 1), "gtol": optimizer.tolerance}
        if isinstance(optimizer, LBFGS):
            method = "L-BFGS-B"
            options.update(
                maxcor=optimizer.memory,
                ftol=optimizer.loss_tolerance,
                maxfun=optimizer.max_evaluations - evaluations,
            )
        result = optimize.minimize(
            lambda point: search.evaluate(point)[0],
            search.accepted.copy(),
            jac=lambda point: search.evaluate(point)[1],
            method=method,
            options=options,
            callback=lambda intermediate_result: search.accept(
                intermediate_result.x, float(intermediate_result.fun)
            ),
        )
        evaluations += result.nfev
        steep = np.abs(result.jac).max() > max(_STEEP * (1 + result.fun), optimizer.tolerance)
        if monitor.history.stop_reason or result.status == 1 or not steep:
            # SciPy also reports success for an iteration that gained nothing, whatever the gradient.
            met = np.abs(result.jac).max() <= optimizer.tolerance or options.get("ftol")
            return {0: "converged" if met else "stalled", 1: "max_evaluations"}.get(result.status, "stalled")
        if not result.nit or monitor.history.loss[-1] > 0.99 * before:
            return "stalled"


def minimize(monitor: Monitor, optimizer: Minimizer) -> None:
    optimize = require("scipy.optimize", extra="sklearn")
    if monitor.data.inputs.augment:
        raise ValueError(
            f"{type(optimizer).__name__} needs the same rows at each visit, so it cannot augment"
        )
    search = _Search(monitor)
    try:
        with _one_blas_thread() if search.weights.size > _THREADED_BLAS else nullcontext():
            if isinstance(optimizer, (LBFGS, ConjugateGradient)):
                reason = _run_scipy(optimize, search, optimizer)
            elif isinstance(optimizer, LineSearch):
                reason = _descend(optimize, search, optimizer.tolerance)
            else:
                raise ValueError(f"there is no way to minimize with {optimizer!r}")
    finally:
        search.settle()
    monitor.history.stop_reason = monitor.history.stop_reason or reason
