"""scikit-learn's rules for the end of an epoch, as a callback: its curves, its rates and when it stops."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mlpcore.history import History
from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import SGD
from mlpcore.sklearn.inputs import Samples

if TYPE_CHECKING:
    from mlpcore.sklearn.base import BaseMLP

_ADAPTIVE_DIVISOR, _LEAST_RATE = 5, 1e-6  # scikit-learn's


def forget_curves(estimator: BaseMLP) -> None:
    for name in ("loss_curve_", "best_loss_", "validation_scores_", "best_validation_score_"):
        estimator.__dict__.pop(name, None)
    estimator.validation_loss_curve_ = None


def open_curves(estimator: BaseMLP) -> None:
    """Start whichever records are missing. A warm start may follow a fit with other settings."""
    state = estimator.__dict__
    for name in ("best_loss_", "validation_scores_", "best_validation_score_"):
        state.setdefault(name, None)
    state.setdefault("loss_curve_", [])
    state.setdefault("_no_improvement_count", 0)
    if estimator.early_stopping and estimator.validation_scores_ is None:
        estimator.validation_scores_, estimator.best_validation_score_ = [], -math.inf
    if not estimator.early_stopping and estimator.best_loss_ is None:
        estimator.best_loss_ = math.inf


class EpochCallback:
    """Records each epoch on the estimator, and answers whether training should stop."""

    def __init__(self, estimator: BaseMLP, data: Samples, validation: Samples | None) -> None:
        self._estimator, self._n_rows = estimator, len(data.y)
        self._score = estimator._scorer(validation) if estimator.early_stopping and validation else None
        #: The weights with the best validation score. None until this fit improves on that score.
        self.best_weights: np.ndarray | None = None
        self._divisor = estimator._loss_divisor()

    def __call__(self, network: MLP, history: History) -> bool:
        estimator = self._estimator
        estimator.n_iter_ += 1
        estimator.t_ += self._n_rows
        estimator.loss_ = (history.loss[-1] - history.penalty[-1]) / self._divisor + history.penalty[-1]
        estimator.loss_curve_.append(estimator.loss_)
        self._log(f"Iteration {estimator.n_iter_}, loss = {estimator.loss_:.8f}")
        improved = (
            self._score_improved(self._score(network), network) if self._score else self._loss_improved()
        )
        estimator._no_improvement_count = 0 if improved else estimator._no_improvement_count + 1
        if estimator.solver == "sgd" and estimator.learning_rate == "invscaling":
            _set_rate(network, estimator.learning_rate_init * (estimator.t_ + 1) ** -float(estimator.power_t))
        return estimator._no_improvement_count > estimator.n_iter_no_change and self._stop_or_slow_down(
            network
        )

    def _loss_improved(self) -> bool:
        estimator = self._estimator
        assert estimator.best_loss_ is not None
        best, estimator.best_loss_ = estimator.best_loss_, min(estimator.best_loss_, estimator.loss_)
        return estimator.loss_ <= best - estimator.tol

    def _score_improved(self, score: float, network: MLP) -> bool:
        estimator = self._estimator
        assert estimator.validation_scores_ is not None and estimator.best_validation_score_ is not None
        estimator.validation_scores_.append(score)
        self._log(f"Validation score: {score:f}")
        best = estimator.best_validation_score_
        if score > best:
            estimator.best_validation_score_, self.best_weights = score, network.weights.copy()
        return score >= best + estimator.tol

    def _stop_or_slow_down(self, network: MLP) -> bool:
        """Whether to stop now that progress has stalled. The adaptive schedule lowers the rate instead."""
        estimator, optimizer = self._estimator, network.optimizer
        stalled = (
            f"{'Validation score' if self._score else 'Training loss'} did not improve more than "
            f"tol={estimator.tol:f} for {estimator.n_iter_no_change} consecutive epochs."
        )
        if not isinstance(optimizer, SGD) or estimator.learning_rate != "adaptive":
            self._log(f"{stalled} Stopping.")
            return True
        if optimizer.learning_rate <= _LEAST_RATE:
            self._log(f"{stalled} Learning rate too small. Stopping.")
            return True
        rate = optimizer.learning_rate / _ADAPTIVE_DIVISOR
        self._log(f"{stalled} Setting learning rate to {rate:f}")
        _set_rate(network, rate)
        estimator._no_improvement_count = 0
        return False

    def _log(self, line: str) -> None:
        if self._estimator.verbose:
            print(line)


def _set_rate(network: MLP, rate: float) -> None:
    assert isinstance(network.optimizer, SGD)
    network.optimizer = replace(network.optimizer, learning_rate=rate)
