"""Turn a fitted scikit-learn MLP into one of ours."""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np
from sklearn import neural_network
from sklearn.neural_network._stochastic_optimizers import BaseOptimizer
from sklearn.utils.validation import check_is_fitted

from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import SGD, Adam
from mlpcore.sklearn.classifier import MLPClassifier
from mlpcore.sklearn.link import Link, synchronise
from mlpcore.sklearn.regressor import MLPRegressor
from mlpcore.sklearn.solvers import configure

_PRIVATE = ("_label_binarizer", "_no_improvement_count")


def from_sklearn(
    fitted: neural_network.MLPClassifier | neural_network.MLPRegressor,
) -> MLPClassifier | MLPRegressor:
    """A copy of a fitted scikit-learn MLP, which predicts the same and can go on learning."""
    if not isinstance(fitted, (neural_network.MLPClassifier, neural_network.MLPRegressor)):
        raise ValueError(
            f"from_sklearn takes scikit-learn's MLPClassifier or MLPRegressor, not {type(fitted).__module__}."
            f"{type(fitted).__name__}; from a Pipeline or a search, pass its last step or best_estimator_"
        )
    check_is_fitted(fitted, "coefs_")
    ours = MLPClassifier() if isinstance(fitted, neural_network.MLPClassifier) else MLPRegressor()
    parameters = ours.get_params()
    for name, value in vars(fitted).items():
        if name in parameters or name in _PRIVATE or (name.endswith("_") and not name.startswith("_")):
            setattr(ours, name, copy.deepcopy(value))
    ours.validation_loss_curve_ = None
    link = synchronise(ours, None)
    configure(ours, link)
    network = _resume(link.network, fitted._optimizer) if hasattr(fitted, "_optimizer") else link.network
    ours._link = Link(network, link.names, has_optimizer=True)
    ours._link.expose(ours)
    return ours


def _resume(network: MLP, theirs: BaseOptimizer) -> MLP:
    """The network with the rate and the memory of scikit-learn's optimizer."""
    if isinstance(network.optimizer, SGD) and hasattr(theirs, "velocities"):
        network.optimizer = replace(network.optimizer, learning_rate=theirs.learning_rate)
        moments, clock = [theirs.velocities], {}
    elif isinstance(network.optimizer, Adam) and hasattr(theirs, "ms"):
        moments = [theirs.ms, theirs.vs]
        clock = {"beta1_power": theirs.beta_1**theirs.t, "beta2_power": theirs.beta_2**theirs.t}
    else:
        return network
    description, arrays = network.to_state()
    description["clock"].update(clock)
    n_layers = len(network.layers)
    for flat, parts in zip(arrays["moments"], moments, strict=False):  # SGD without momentum has no moments.
        values = np.concatenate(
            [part.ravel() for layer in range(n_layers) for part in parts[layer::n_layers]]
        )
        if values.shape == flat.shape:  # They differ if layers were pruned after training.
            flat[:] = values
    return MLP.from_state(description, arrays)
