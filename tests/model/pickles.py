"""Generated data, and a small trained thing of each kind whose pickles must keep opening.

Run with a release, this writes its samples: python tests/model/pickles.py FOLDER
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np

from mlpcore import LBFGS, MLP, SGD, Adam, ReduceOnPlateau

X = (np.arange(240).reshape(60, 4) ** 2 * 37 % 101 - 50) / 30
LABELS = X[:, :3].argmax(axis=1)
VALUES = X[:, 0] * X[:, 1] + X[:, 2]
TOWNS = np.array(["Ayr", "Bath", "Cork"])[LABELS]

# Each kind's targets and settings.
NETWORKS = {
    "network-adam": (
        LABELS,
        {"sizes": [4, 5, 3], "output": "softmax", "optimizer": Adam(0.02), "dropout": 0.1},
    ),
    "network-sgd": (VALUES, {"sizes": [4, 5, 1], "optimizer": SGD(0.02, 0.9, schedule=ReduceOnPlateau())}),
    "network-lbfgs": (VALUES, {"sizes": [4, 5, 1], "optimizer": LBFGS(), "dtype": "float64"}),
}
ESTIMATORS = {
    "classifier-adam": (TOWNS, {"activation": "logistic", "class_weight": "balanced"}),
    "classifier-sgd": (LABELS == 0, {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.1}),
    "classifier-lbfgs": (X[:, :2] > 0, {"solver": "lbfgs"}),
    "classifier-early-stopping": (TOWNS, {"early_stopping": True, "validation_fraction": 0.3}),
    "classifier-partial-fit": (LABELS, {}),
    "regressor-adam": (np.exp(X[:, 0]), {"loss": "poisson"}),
    "regressor-sgd": (X[:, :2] ** 2, {"solver": "sgd", "activation": "tanh"}),
    "regressor-lbfgs": (VALUES, {"solver": "lbfgs", "activation": "identity"}),
    "regressor-early-stopping": (VALUES, {"early_stopping": True, "validation_fraction": 0.3}),
    "regressor-partial-fit": (VALUES, {"solver": "sgd"}),
}
KINDS = NETWORKS | ESTIMATORS


def trained(kind):
    y, settings = KINDS[kind]
    if kind in NETWORKS:
        network = MLP(**settings, batch_size=16, seed=0)
        network.train(X, y, epochs=6, validation=(X[:20], y[:20]), patience=5)
        return network
    from mlpcore.sklearn import MLPClassifier, MLPRegressor

    classifies = kind.startswith("classifier")
    shared = {"hidden_layer_sizes": (5,), "batch_size": 16, "learning_rate_init": 0.03, "max_iter": 6}
    estimator = (MLPClassifier if classifies else MLPRegressor)(**shared, **settings, random_state=0)
    if kind.endswith("partial-fit"):
        return estimator.partial_fit(X, y, **{"classes": np.unique(y)} if classifies else {})
    return estimator.fit(X, y)


def resume(kind, thing):
    """Train on, in the way that keeps the most of its state."""
    y, _ = KINDS[kind]
    if kind in NETWORKS:
        thing.train(X, y, epochs=2)
    elif kind.endswith(("lbfgs", "early-stopping", "classifier-adam")):  # these have no partial_fit
        thing.set_params(warm_start=True, max_iter=2).fit(X, y)
    else:
        thing.partial_fit(X, y)


def answers(kind, thing):
    """What a user can read from it: arrays of numbers, and things that must be equal."""
    if kind in NETWORKS:
        history = thing.history
        numbers = [thing.predict(X[:6]), history.loss, history.penalty, history.validation_loss]
        facts = [history.stop_reason, history.best_epoch]
    else:
        curves = [getattr(thing, name, None) or [] for name in ("loss_curve_", "validation_scores_")]
        outputs = getattr(thing, "predict_proba", thing.predict)(X[:6])
        numbers = [outputs, thing.coefs_[-1], thing.intercepts_[-1], thing.loss_, *curves]
        labels = thing.predict(X[:6]).tolist() if kind.startswith("classifier") else None
        facts = [thing.n_iter_, thing.t_, labels]
    return {"numbers": [np.asarray(part, float).round(7).tolist() for part in numbers], "facts": facts}


def write(folder):
    expected = {}
    for kind in KINDS:
        thing = trained(kind)
        (folder / f"{kind}.pickle").write_bytes(pickle.dumps(thing))
        opened = answers(kind, thing)
        resume(kind, thing)
        expected[kind] = {"opened": opened, "resumed": answers(kind, thing)}
    (folder / "answers.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write(Path(sys.argv[1]))
