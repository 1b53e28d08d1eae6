"""scikit-learn's three solvers, each as one `MLP.train` call, with the warnings that its users expect."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

from sklearn.exceptions import ConvergenceWarning

from mlpcore.base.checks import check_choice
from mlpcore.history import History
from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import LBFGS, SGD, Adam, Optimizer
from mlpcore.network.training.monitor import DivergenceError
from mlpcore.sklearn.inputs import Samples
from mlpcore.sklearn.link import Link
from mlpcore.sklearn.stopping import EpochCallback, open_curves

if TYPE_CHECKING:
    from mlpcore.sklearn.base import BaseMLP

_KINDS = {"sgd": SGD, "adam": Adam, "lbfgs": LBFGS}
_AUTO_BATCH = 200  # scikit-learn's
_SCIPY_FTOL = 1e7 * 2.0**-52  # scikit-learn leaves it at SciPy's default
_LBFGS_ADVICE = {
    "epochs": "raise max_iter",
    "max_evaluations": "raise max_fun",
    "stalled": "its line search found no lower loss; raise tol",
}


def make_optimizer(estimator: BaseMLP) -> Optimizer:
    solver = check_choice("solver", estimator.solver, _KINDS)
    if solver == "lbfgs":
        return LBFGS(estimator.tol, max_evaluations=estimator.max_fun, loss_tolerance=_SCIPY_FTOL)
    if solver == "adam":
        return Adam(estimator.learning_rate_init, estimator.beta_1, estimator.beta_2, estimator.epsilon)
    momentum = min(estimator.momentum, math.nextafter(1, 0))  # scikit-learn allows 1 itself
    return SGD(estimator.learning_rate_init, momentum, bool(estimator.nesterovs_momentum))


def configure(estimator: BaseMLP, link: Link) -> None:
    """Pass the parameters on. As in scikit-learn, an optimizer that is under way keeps its own."""
    network = link.network
    settings: dict[str, object] = {
        "l2": estimator.alpha,
        "batch_size": _AUTO_BATCH if estimator.batch_size == "auto" else estimator.batch_size,
        "shuffle": bool(estimator.shuffle),
    }
    if not link.has_optimizer or type(network.optimizer) is not _KINDS.get(estimator.solver):
        settings["optimizer"] = make_optimizer(estimator)
    settings["dropout"] = estimator.dropout
    for name, value in settings.items():
        if getattr(network, name) != value:
            setattr(network, name, value)
    link.has_optimizer = True


def _train(
    estimator: BaseMLP, network: MLP, data: Samples, validation: Samples | None, **options: Any
) -> History:
    network.history = None
    try:
        return network.train(
            data.X,
            data.y,
            sample_weight=data.weights,
            validation=validation,
            threads=estimator._threads(),
            progress=False,
            **options,
        )
    except DivergenceError:
        advice = "Standardise"
        if estimator.solver != "lbfgs":
            advice = f"Lower learning_rate_init (now {estimator.learning_rate_init:g}), or standardise"
        raise DivergenceError(
            f"Solver produced non-finite parameter weights: training diverged in iteration "
            f"{estimator.n_iter_ + 1}. {advice} the features and any numeric targets."
        ) from None
    finally:
        if validation is not None and network.history is not None:
            divisor, earlier = estimator._loss_divisor(), estimator.validation_loss_curve_ or []
            losses = [loss / divisor for loss in network.history.validation_loss]
            estimator.validation_loss_curve_ = earlier + losses


def _warn(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, stacklevel=5)  # the caller of fit or partial_fit


def descend(
    estimator: BaseMLP, network: MLP, data: Samples, validation: Samples | None, *, once: bool
) -> None:
    """Train by SGD or Adam, for one epoch if `once`."""
    if estimator.batch_size != "auto" and int(estimator.batch_size) > len(data.y):
        _warn("Got `batch_size` less than 1 or larger than sample size. It is going to be clipped")
    open_curves(estimator)
    callback, history = EpochCallback(estimator, data, validation), None
    try:
        epochs = 1 if once else estimator.max_iter
        history = _train(estimator, network, data, validation, epochs=epochs, callback=callback)
    except KeyboardInterrupt:
        _warn("Training interrupted by user.")
    except DivergenceError as error:
        if callback.best_weights is None or estimator.validation_scores_ is None:
            raise
        estimator.validation_scores_.append(math.nan)
        _warn(f"{error} The weights with the best validation score are kept.", ConvergenceWarning)
    finally:
        if callback.best_weights is not None:
            network.weights = callback.best_weights
    if not once and history is not None and history.stop_reason == "epochs":
        _warn(
            f"Stochastic Optimizer: Maximum iterations ({estimator.max_iter}) reached "
            "and the optimization hasn't converged yet.",
            ConvergenceWarning,
        )


def minimize(estimator: BaseMLP, network: MLP, data: Samples, validation: Samples | None) -> None:
    """Train by L-BFGS."""
    history = _train(estimator, network, data, validation, epochs=estimator.max_iter)
    estimator.n_iter_, divisor = len(history.loss), estimator._loss_divisor()
    rows: dict[str, Any] = {"sample_weight": data.weights, "threads": estimator._threads()}
    estimator.loss_ = history.loss[-1] if history.loss else network.loss_and_gradient(*data[:2], **rows)[0]
    if divisor > 1:
        estimator.loss_ -= network.measure_loss(*data[:2], **rows) * (1 - 1 / divisor)
    if advice := _LBFGS_ADVICE.get(history.stop_reason or ""):
        _warn(
            f"lbfgs failed to converge after {estimator.n_iter_} iteration(s): {advice}, or scale the data.",
            ConvergenceWarning,
        )
