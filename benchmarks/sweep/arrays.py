"""Calls that take arrays: each input form and option against the plain call, and the estimators."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn.metrics
from scipy import sparse
from sklearn import neural_network

from mlpcore import LBFGS, MLP, SGD, Adagrad, Adam, ConjugateGradient, Cosine, LineSearch, Rows, metrics
from mlpcore import sklearn as ours

from . import Case, Cases

SIZES = (47, 90, 37, 6)
EPOCHS = 2
PLAIN = "the same on float32 rows, no options"


def generate(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(0).random((n_rows, SIZES[0]), dtype=np.float32)
    return X, X[:, : SIZES[-1]].argmax(axis=1)


def forms(X: np.ndarray) -> dict[str, object]:
    return {
        "float64": X.astype(np.float64),
        "float16": X.astype(np.float16),
        "uint8 Rows": Rows((X * 255).astype(np.uint8), scale=1 / 255),
        "column-major": np.asfortranarray(X),
        "strided": np.repeat(X, 2, axis=1)[:, ::2],
        "DataFrame": pd.DataFrame(X),
        "sparse": sparse.csr_array(X * (X > 0.9)),
    }


def network(**options) -> MLP:
    return MLP(SIZES, output="softmax", batch_size=48, seed=0, **options)


def training(n_rows: int, folder: Path) -> Cases:
    X, y = generate(n_rows)

    def train(X=X, y=y, options=None, **arguments) -> None:
        network(**options or {}).train(X, y, epochs=EPOCHS, progress=False, **arguments)

    for name, rows in forms(X).items():
        yield Case(f"train, {name}", partial(train, rows), PLAIN, train)
    lists = X.tolist()
    yield Case("train, lists", partial(train, lists), "np.array, then train", lambda: train(np.array(lists)))
    for name, arguments in {
        "one-hot targets": {"y": np.eye(SIZES[-1])[y]},
        "validation, patience": {"validation": 0.15, "patience": 3},
        "sample_weight": {"sample_weight": X[:, 0] + 1},
        "class_weight": {"class_weight": "balanced"},
        "callback": {"callback": lambda net, history: None},
        "dropout": {"options": {"dropout": 0.2}},
        "l1, l2": {"options": {"l1": 1e-5, "l2": 1e-4}},
        "label_smoothing": {"options": {"label_smoothing": 0.1}},
        "float64 network": {"options": {"dtype": "float64"}},
        "Nesterov": {"options": {"optimizer": SGD(0.01, momentum=0.9, nesterov=True)}},
        "Adagrad": {"options": {"optimizer": Adagrad(0.01)}},
        "Cosine, weight_decay": {"options": {"optimizer": Adam(weight_decay=0.01, schedule=Cosine())}},
    }.items():
        yield Case(f"train, {name}", partial(train, **arguments), PLAIN, train)
    for kind in (LBFGS, ConjugateGradient, LineSearch):
        yield Case(f"train, {kind.__name__}", partial(train, options={"optimizer": kind()}), PLAIN, train)
    yield Case("loss_and_gradient", partial(network().loss_and_gradient, X, y), f"{EPOCHS} epochs", train)


def prediction(n_rows: int, folder: Path) -> Cases:
    (X, y), net = generate(n_rows), network()
    predict = partial(net.predict, X)
    for name, rows in forms(X).items():
        yield Case(f"predict, {name}", partial(net.predict, rows), PLAIN, predict)
    yield Case("measure_loss", partial(net.measure_loss, X, y), "predict", predict)

    def each(call, rows):
        return lambda: list(map(call, rows))

    singles = list(X[:1000])
    for name, call, rows in [
        ("predict, list", net.predict, X[:1000].tolist()),
        ("predict, float64", net.predict, list(X[:1000].astype(np.float64))),
        ("populate, calculate", lambda x: (net.populate(x), net.calculate()), singles),
        ("recall", net.recall, singles),
    ]:
        yield Case(
            f"{name}, up to 1,000 single rows", each(call, rows), "predict", each(net.predict, singles)
        )
    scores, labels = predict(), list(range(SIZES[-1]))
    yield Case(
        "metrics.classification",
        partial(metrics.classification, y, scores, labels),
        "scikit-learn's classification_report",
        lambda: sklearn.metrics.classification_report(y, scores.argmax(axis=1)),
    )
    values = X[:, 0], X[:, 1]
    r2 = partial(sklearn.metrics.r2_score, *values)
    yield Case("metrics.regression", partial(metrics.regression, *values), "scikit-learn's r2_score", r2)


def estimators(n_rows: int, folder: Path) -> Cases:
    X, labels = generate(n_rows)
    X = X.astype(np.float64)
    for name, y in [("MLPClassifier", labels.astype(str)), ("MLPRegressor", X[:, 0] * X[:, 1])]:
        options = {"hidden_layer_sizes": SIZES[1:-1], "max_iter": EPOCHS, "random_state": 0}
        mine, theirs = (
            getattr(module, name)(**options).fit(X[:170], y[:170]) for module in (ours, neural_network)
        )
        calls = {
            "fit": (X, y),
            "partial_fit": (X, y),
            "predict": (X,),
            "predict_proba": (X,),
            "score": (X, y),
        }
        for method, arguments in calls.items():
            if hasattr(theirs, method):
                run, baseline = (partial(getattr(model, method), *arguments) for model in (mine, theirs))
                yield Case(f"{name}.{method}", run, "scikit-learn's", baseline)
