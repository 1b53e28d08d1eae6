"""Run the contestants over the suite, and sum up their errors and CPU times as ratios to CatBoost's."""

import json
import sys
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean, mean

import pandas as pd
from threadpoolctl import threadpool_limits

import mlpcore

from ..timing import format_seconds, format_table
from . import suite
from .peers import TABLE_PEERS, TEXT_PEERS
from .suite import Task

EFFORTS = ("quick", "default", "best")
Results = dict[str, dict[str, dict]]  # table -> contestant -> figures


def _fit(effort: str, task: Task, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> tuple:
    """A peer's answers, followed by the held-out metrics."""
    kind = "regression" if task.kind == "regression" else "classification"
    model = mlpcore.fit(X, y, task=kind, categorical=task.categorical, effort=effort, threads=1)
    if model.labels is None:
        return model.predict(X_test, threads=1), None, model.held_out.metrics
    return model.predict_proba(X_test, threads=1), list(model.labels), model.held_out.metrics


OURS = {effort: partial(_fit, effort) for effort in EFFORTS}


def _holds(task: Task, metrics: dict, error: float) -> bool:
    """Whether the interval that `fit` gave holds the test score."""
    name = {"regression": "rmse", "binary": "roc_auc", "multiclass": "log_loss"}[task.kind]
    low, high = metrics["intervals"][name]
    return bool(low <= (1 - error if name == "roc_auc" else error) <= high)


def measure(task: Task, contestant) -> dict:
    """The mean error and CPU seconds, for training and predicting, over the table's splits."""
    errors, seconds, covered = [], [], []
    for training, test in suite.splits(task):
        X, X_test = (part.drop(columns=task.target) for part in (training, test))
        with threadpool_limits(1):
            start = time.process_time()
            answers, labels, *forecast = contestant(task, X, training[task.target], X_test)
            seconds.append(time.process_time() - start)
        errors.append(suite.error(task, test[task.target], answers, labels))
        covered += [_holds(task, metrics, errors[-1]) for metrics in forecast]
    return {"error": mean(errors), "seconds": mean(seconds)} | ({"covered": covered} if covered else {})


def run(tasks: list[Task], efforts: list[str], kept: Path) -> Results:
    """Time mlpcore afresh. A peer runs only where `kept` has no result for it."""
    results: Results = json.loads(kept.read_text()) if kept.exists() else {}
    for task in tasks:
        own = results.setdefault(task.name, {})
        peers = {
            name: peer
            for name, peer in (TEXT_PEERS if task.has_text else TABLE_PEERS).items()
            if name not in own
        }
        for name, contestant in (peers | {effort: OURS[effort] for effort in efforts}).items():
            own[name] = measure(task, contestant)
            print(f"{task.name}, {name}: {own[name]}", file=sys.stderr)
            kept.write_text(json.dumps(results, indent=1))
    return {task.name: results[task.name] for task in tasks}


def report(results: Results, efforts: list[str]) -> str:
    """A line for each table, and the geometric means of the ratios to CatBoost."""
    parts = []
    for peers in (TABLE_PEERS, TEXT_PEERS):
        baseline, *others = peers
        names = [*efforts, *others]
        tables = {table: own for table, own in results.items() if baseline in own}
        ratios = {
            table: [[own[name][key] / own[baseline][key] for key in ("error", "seconds")] for name in names]
            for table, own in tables.items()
        }
        rows = [
            [
                table,
                f"{own[baseline]['error']:.4g} in {format_seconds(own[baseline]['seconds'])}",
                *map(_cell, ratios[table]),
            ]
            for table, own in tables.items()
        ]
        if peers is TABLE_PEERS and rows:
            by_name = list(zip(*ratios.values(), strict=True))
            rows.append(
                [
                    "**Geometric mean**",
                    "",
                    *(_cell(list(map(geometric_mean, zip(*own, strict=True)))) for own in by_name),
                ]
            )
            rows.append(["Wins", "", *(str(sum(error < 1 for error, _ in own)) for own in by_name)])
        parts += [format_table(["Table", baseline, *names], rows)] if rows else []
    for effort in efforts:
        held = [one for own in results.values() for one in own[effort]["covered"]]
        parts.append(
            f"At {effort} effort, the 95% interval held the test score in {sum(held)} of {len(held)} splits."
        )
    return "\n\n".join(parts)


def _cell(ratios: list[float]) -> str:
    error, seconds = ratios
    return f"{error:.3f} in {seconds:.2f}" if seconds >= 0.005 else f"{error:.3f} in <0.01"
