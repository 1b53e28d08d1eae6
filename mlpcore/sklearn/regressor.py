"""MLPRegressor: one or several numeric targets, by squared error or the Poisson loss."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import neural_network
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from mlpcore.base.checks import check_choice
from mlpcore.network.mlp import MLP
from mlpcore.network.rows import as_numbers
from mlpcore.sklearn.base import BaseMLP
from mlpcore.sklearn.inputs import Data, Matrix, Samples
from mlpcore.sklearn.parameters import ADDED_CONSTRAINTS

_OUTPUTS = {"squared_error": "identity", "poisson": "exp"}  # scikit-learn's output for each of its losses


@dataclass(eq=False, repr=False)
class _Loss:
    """scikit-learn takes `loss` first, and a dataclass takes the fields of its last base first."""

    loss: str = "squared_error"


@dataclass(eq=False, repr=False)
class MLPRegressor(RegressorMixin, BaseMLP, _Loss):
    """A drop-in replacement for `sklearn.neural_network.MLPRegressor`, whose documentation applies.

    Added parameters:

    dropout  the share of hidden units left out of each training step
    n_jobs   the most threads to use; None is every available core, and the result is the same

    Added attributes: `network_` and `validation_loss_curve_`.
    """

    _parameter_constraints: ClassVar[dict[str, list[object]]] = {
        **neural_network.MLPRegressor._parameter_constraints,
        **ADDED_CONSTRAINTS,
    }

    def partial_fit(self, X: Data, y: Data, sample_weight: ArrayLike | None = None) -> Self:
        """Train for one epoch."""
        define = self._check_warm_start if self.__sklearn_is_fitted__() else self._define_outputs
        return self._partial_fit(X, y, sample_weight, define)

    def predict(self, X: Data) -> np.ndarray:
        """A value for each row, or a row of values after a fit to several targets."""
        return self._outputs(X)

    def _define_outputs(self, y: Matrix) -> None:
        self.n_outputs_ = _width(y)
        self.out_activation_ = _OUTPUTS[check_choice("loss", self.loss, _OUTPUTS)]

    def _check_warm_start(self, y: Matrix) -> None:
        self.n_outputs_ = self._current_link().network.sizes[-1]

    def _encode(self, y: Matrix) -> np.ndarray:
        if _width(y) != self.n_outputs_:
            raise ValueError(f"y has {_width(y)} values a row, but the model has {self.n_outputs_} outputs")
        return as_numbers("y", y)

    def _loss_divisor(self) -> int:
        """scikit-learn follows the gradient of the sum over outputs, but reports the mean."""
        return 1 if self.loss == "poisson" else self.n_outputs_

    def _scorer(self, samples: Samples) -> Callable[[MLP], float]:
        X, y, weights = samples.X, samples.y.astype(np.float64), samples.weights
        spread = np.average((y - np.average(y, axis=0, weights=weights)) ** 2, axis=0, weights=weights)

        def r2(network: MLP) -> float:
            """`r2_score` can take longer than an epoch, so it is used only for constant targets."""
            predicted = network.predict(X, threads=self._threads())
            if not spread.all():
                return r2_score(y, predicted, sample_weight=weights)
            return float(1 - np.mean(np.average((y - predicted) ** 2, axis=0, weights=weights) / spread))

        return r2


def _width(y: Matrix) -> int:
    return 1 if y.ndim == 1 else y.shape[1]
