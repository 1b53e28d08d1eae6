"""Public files as they come, holding out every fifth row. Only mlpcore's time includes reading the file."""

import gzip
import os
from pathlib import Path

import pandas as pd

import mlpcore

from ..timing import format_seconds, format_table, timed

# file, target, task, metric, how pandas reads it
TABLES = [
    ("housing.csv", "median_house_value", None, "r2", {}),
    ("letter-recognition.data", 1, None, "accuracy", {"header": None, "names": range(1, 18)}),
    ("winequality-white.csv", "quality", "regression", "r2", {"sep": ";"}),
    ("ad-clicks.csv.gz", "is_attributed", None, "roc_auc", {}),
]


def split_file(path: Path, has_header: bool, folder: Path) -> tuple[Path, Path]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as stream:
        lines = stream.read().splitlines()
    header, rows = lines[:has_header], lines[has_header:]
    for name, held in (("train.csv", False), ("test.csv", True)):
        own = [row for index, row in enumerate(rows) if (index % 5 == 4) == held]
        (folder / name).write_text("\n".join(header + own) + "\n")
    return folder / "train.csv", folder / "test.csv"


def read(path: Path, reading: dict) -> pd.DataFrame:
    """The peers get a time as its instant and its hour, since they cannot read one."""
    table = pd.read_csv(path, **reading)
    if "click_time" not in table:
        return table
    times = pd.to_datetime(table["click_time"], format="mixed")
    return table.assign(click_time=(times - pd.Timestamp(0)).dt.total_seconds(), hour=times.dt.hour)


def peers(train: pd.DataFrame, test: pd.DataFrame, target, metric: str) -> list[str]:
    from sklearn import compose, ensemble, impute, metrics, neural_network, pipeline, preprocessing

    if metric == "r2":
        network = compose.TransformedTargetRegressor(
            neural_network.MLPRegressor(random_state=0), transformer=preprocessing.StandardScaler()
        )
        trees = ensemble.HistGradientBoostingRegressor(random_state=0)
    else:
        network = neural_network.MLPClassifier(random_state=0)
        # With no penalty it overfits a rare class badly.
        trees = ensemble.HistGradientBoostingClassifier(l2_regularization=1, random_state=0)
    network = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler(), network)
    X = pd.get_dummies(train.drop(columns=target)).rename(columns=str)
    X_test = pd.get_dummies(test.drop(columns=target)).rename(columns=str).reindex_like(X[: len(test)])
    cells = []
    for model in (network, trees):
        _, seconds = timed(model.fit, X, train[target])
        score = metrics.get_scorer(metric)(model, X_test.fillna(0), test[target])
        cells.append(f"{score:.3f} in {format_seconds(seconds)}")
    return cells


def report(folder: Path) -> str:
    rows = []
    for name, target, task, metric, reading in TABLES:
        path = Path(os.environ["MLPCORE_TEST_DATA"]) / "tables" / name
        train, test = split_file(path, "header" not in reading, folder)
        model, seconds = timed(mlpcore.fit, train, target, task=task, date_order="mdy")
        ours = f"{model.evaluate(test)[metric]:.3f} in {format_seconds(seconds)}"
        others = peers(read(train, reading), read(test, reading), target, metric)
        rows.append([f"{name}, {metric}", ours, *others])
    return format_table(["Table", "mlpcore", "scikit-learn MLP", "Gradient boosting"], rows)
