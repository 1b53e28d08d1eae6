"""Generated tables that are unlike the suite's: no noise, hundreds of weak columns, and a long tail."""

import time

import numpy as np
from sklearn import ensemble, linear_model, pipeline, preprocessing

import mlpcore

from ..timing import format_seconds, format_table


def _fitted(X: np.ndarray, y: np.ndarray, n_rows: int) -> tuple[np.ndarray, str]:
    """The answers for the rows after the first `n_rows`, and the CPU time."""
    start = time.process_time()
    answers = mlpcore.fit(X[:n_rows], y[:n_rows], threads=1).predict(X[n_rows:])
    return answers, format_seconds(time.process_time() - start)


def smooth_functions(random: np.random.Generator) -> list[list[str]]:
    X = random.uniform(size=(7000, 5))
    a, b, c, d, e = X.T
    functions = {
        "Friedman's first function": 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e,
        "A damped wave": np.exp(-a) * np.sin(4 * b + c) + np.sqrt(1 + d * e),
    }
    rows = []
    for name, y in functions.items():
        answers, seconds = _fitted(X, y, 2000)
        error = np.sqrt(np.mean((answers - y[2000:]) ** 2)) / y.std()
        rows.append([f"{name}, 2,000 rows", "RMSE / spread", f"{error:.2%}", seconds, ""])
    return rows


def embeddings(random: np.random.Generator) -> list[list[str]]:
    rows = []
    for n_rows, width, n_classes in ((600, 384, 8), (3000, 768, 20)):
        y = random.integers(n_classes, size=n_rows + 3000)
        X = 0.17 * random.normal(size=(n_classes, width))[y] + random.normal(size=(len(y), width))
        X += random.normal(size=(len(y), 10)) @ random.normal(size=(10, width)) / 3
        X /= np.linalg.norm(X, axis=1, keepdims=True)
        answers, seconds = _fitted(X, y, n_rows)
        peer = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
        theirs = peer.fit(X[:n_rows], y[:n_rows]).score(X[n_rows:], y[n_rows:])
        name = f"Embeddings of {width}, {n_rows:,} rows, {n_classes} classes"
        rows.append(
            [name, "accuracy", f"{(answers == y[n_rows:]).mean():.3f}", seconds, f"{theirs:.3f}, logistic"]
        )
    return rows


def long_tail(random: np.random.Generator) -> list[list[str]]:
    X = random.normal(size=(6000, 4))
    y = np.exp(8 + 1.2 * X[:, 0] + 0.8 * X[:, 1] + 0.3 * random.normal(size=len(X)))
    answers, seconds = _fitted(X, y, 2000)
    peer = ensemble.HistGradientBoostingRegressor(loss="gamma").fit(X[:2000], y[:2000]).predict(X[2000:])
    ours, theirs = (f"{np.median(np.abs(own / y[2000:] - 1)):.0%}" for own in (answers, peer))
    return [["A log-normal target, 2,000 rows", "median error", ours, seconds, f"{theirs}, gamma boosting"]]


def report() -> str:
    random = np.random.default_rng(0)
    rows = [*smooth_functions(random), *embeddings(random), *long_tail(random)]
    return format_table(["Generated table", "Measure", "mlpcore", "CPU time", "Peer"], rows)
