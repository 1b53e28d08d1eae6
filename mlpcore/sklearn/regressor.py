"""MLPRegressor: one or several numeric targets, by squared error or the Poisson loss."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn import neural_network
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from mlpcore.network.mlp import MLP
from mlpcore.network.rows import as_numbers
from mlpcore.sklearn.base import ADDED_CONSTRAINTS, BaseMLP
from mlpcore.sklearn.inputs import Samples


class MLPRegressor(RegressorMixin, BaseMLP):
    """A drop-in replacement for `sklearn.neural_network.MLPRegressor`, whose documentation applies.

    Added parameters:

    dropout  the share of hidden units left out of each training step
    n_jobs   the most threads to use; None is every available core, and the result is the same

    Added attributes: `network_` and `validation_loss_curve_`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **neural_network.MLPRegressor._parameter_constraints,
        **ADDED_CONSTRAINTS,
    }

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> MLPRegressor:
        """Train for one epoch."""
        define = self._check_warm_start if self.__sklearn_is_fitted__() else self._define_outputs
        return self._partial_fit(X, y, sample_weight, define)

    def predict(self, X: Any) -> np.ndarray:
        """A value for each row, or a row of values after a fit to several targets."""
        return self._outputs(X)

    def _define_outputs(self, y: Any) -> None:
        self.n_outputs_ = _width(y)
        self.out_activation_ = "exp" if self.loss == "poisson" else "identity"

    def _check_warm_start(self, y: Any) -> None:
        self.n_outputs_ = self._current_link().network.sizes[-1]

    def _encode(self, y: Any) -> np.ndarray:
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
            """`r2_score` can take longer than an epoch, so it is left with the constant targets."""
            predicted = network.predict(X, threads=self._threads())
            if not spread.all():
                return r2_score(y, predicted, sample_weight=weights)
            return float(1 - np.mean(np.average((y - predicted) ** 2, axis=0, weights=weights) / spread))

        return r2


def _width(y: Any) -> int:
    return 1 if y.ndim == 1 else y.shape[1]
