"""The suite of real tables: its tasks, its splits and its errors, which follow TabArena's."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import metrics

MOST_TRAINING, MOST_TEST = 40_000, 20_000
ROTATED_BELOW = 5000  # rows


class Task(NamedTuple):
    name: str
    kind: str  # regression, binary or multiclass
    target: str
    categorical: list[str]
    has_text: bool


def folder() -> Path:
    return Path(os.environ["MLPCORE_TEST_DATA"], "suite")


def tasks() -> list[Task]:
    listing = pd.read_csv(folder() / "tables.tsv", sep="\t", keep_default_na=False)
    return [
        Task(name, kind.removeprefix("text-"), target, names.split(",") if names else [], "text" in kind)
        for name, kind, target, names in listing[["name", "task", "target", "categorical columns"]].values
    ]


def splits(task: Task) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """(training rows, test rows). Every third row is a test row; in a small table, each third has a turn."""
    table = pd.read_csv(folder() / f"{task.name}.csv.gz", low_memory=False).sample(frac=1, random_state=0)
    for turn in range(3 if len(table) < ROTATED_BELOW else 1):
        tested = np.arange(len(table)) % 3 == turn
        yield table[~tested][:MOST_TRAINING], table[tested][:MOST_TEST]


def error(task: Task, truth: pd.Series, answers: np.ndarray, labels: list | None) -> float:
    """RMSE, 1 - ROC AUC or log loss. For classes, `answers` has a probability for each of `labels`."""
    if labels is None:
        return metrics.root_mean_squared_error(truth, answers)
    places = truth.map({label: place for place, label in enumerate(labels)}).to_numpy(int)
    if task.kind == "binary":
        return 1 - metrics.roc_auc_score(places, answers[:, 1])
    return float(-np.log(answers[np.arange(len(places)), places].clip(1e-15)).mean())
