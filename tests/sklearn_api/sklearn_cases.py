"""Small generated problems of each kind, and pairs of estimators to compare on them."""

import numpy as np
import pytest
from sklearn import neural_network

import mlpcore.sklearn

CLASSES = ["binary", "multiclass", "multilabel", "strings"]
KINDS = [*CLASSES, "values", "several_values", "counts"]

quiet = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def problem(kind, n_rows=120, n_columns=6):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    scores = X @ rng.normal(size=(n_columns, 3)) / np.sqrt(n_columns) + 0.2 * rng.normal(size=(n_rows, 3))
    targets = {
        "binary": np.where(scores[:, 0] > 0, 7, -1),
        "multiclass": scores.argmax(axis=1),
        "multilabel": (scores > 0).astype(int),
        "strings": np.array(["pear", "apple", "fig"])[scores.argmax(axis=1)],
        "values": scores[:, 0],
        "several_values": scores,
        "counts": rng.poisson(np.exp(scores[:, 0])),
    }
    return X, targets[kind]


def make(kind, home=mlpcore.sklearn, **parameters):
    parameters = {"hidden_layer_sizes": (9, 5), "max_iter": 8, "random_state": 1, **parameters}
    if kind in CLASSES:
        return home.MLPClassifier(**parameters)
    return home.MLPRegressor(loss="poisson" if kind == "counts" else "squared_error", **parameters)


def pair(kind, **parameters):
    """Ours and scikit-learn's, unshuffled so that they see the same batches."""
    parameters = {"shuffle": False, "batch_size": 32, "alpha": 0.1, **parameters}
    return make(kind, **parameters), make(kind, neural_network, **parameters)


def weights(estimator):
    return np.concatenate([array.ravel() for array in estimator.coefs_ + estimator.intercepts_])


def assert_same_weights(ours, theirs, tolerance=1e-9):
    np.testing.assert_allclose(weights(ours), weights(theirs), rtol=0, atol=tolerance)


def step(estimator, X, y, all_y=None):
    """One call of partial_fit, on either kind of estimator."""
    if not hasattr(estimator, "predict_proba"):
        return estimator.partial_fit(X, y)
    classes = np.arange(y.shape[1]) if y.ndim == 2 else np.unique(y if all_y is None else all_y)
    return estimator.partial_fit(X, y, classes=classes)
