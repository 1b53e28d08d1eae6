"""How good predictions are, always beside what a constant answer would score."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.labels import MISSING, UNKNOWN, Label, as_label, label_indices
from mlpcore.base.text import aligned, counted, printable
from mlpcore.model.target import positive_class

Metrics = dict[str, Any]  # plain JSON values; None where a metric is undefined
Table = list[list[str]]

MAX_MATRIX_LABELS = 1000  # the confusion matrix grows with the square of the labels
MAX_SHOWN_LABELS = 40

_TITLES = {
    "accuracy": "accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
}


def classification(
    answers: ArrayLike, scores: ArrayLike, labels: Sequence[Label], *, positive: int | None = None
) -> Metrics:
    """Judge `scores`, (n, n_labels), against the true labels.

    Rows without an answer are left out. An answer that is not among the labels counts as a mistake, and
    so does a row of NaN scores (a blank image). With two labels, the ranking metrics are for the one at
    index `positive`: by default the yes, the larger number, or the rarer name among these answers. With
    more, they are the mean of each class against the rest.
    """
    truth, scores = label_indices(answers, labels), np.asarray(scores)
    if scores.shape != (len(truth), len(labels)):
        raise ValueError(f"expected scores of shape {(len(truth), len(labels))}, got {scores.shape}")
    if not (truth >= 0).any():
        raise ValueError(f"no row has one of the model's labels, such as {labels[0]!r} or {labels[1]!r}")
    truth, scores = truth[truth != MISSING], scores[truth != MISSING]
    predicted = winners(scores)
    scores = np.nan_to_num(scores)
    classes = [_one_class(label, truth == i, predicted == i, scores[:, i]) for i, label in enumerate(labels)]
    if positive is None:
        positive = positive_class(labels, [one["support"] for one in classes])
    ranked = classes if positive is None else [classes[positive]]
    ranked = [one for one in ranked if one["roc_auc"] is not None]
    commonest = max(classes, key=lambda one: one["support"])
    return {
        "task": "classification",
        "rows": len(truth),
        "correct": (correct := int(np.count_nonzero((predicted == truth) & (truth >= 0)))),
        "accuracy": correct / len(truth),
        "roc_auc": _mean([one["roc_auc"] for one in ranked]),
        "average_precision": _mean([one["average_precision"] for one in ranked]),
        "positive_label": None if positive is None else labels[positive],
        "baseline": {
            "answer": commonest["label"],
            "accuracy": commonest["support"] / len(truth),
            "roc_auc": 0.5 if ranked else None,
            "average_precision": _mean([one["support"] / len(truth) for one in ranked]),
        },
        "unknown_labels": int(np.count_nonzero(truth == UNKNOWN)),
        "blank": int(np.count_nonzero(predicted == UNKNOWN)),
        "labels": list(labels),
        "classes": classes,
        "confusion_matrix": _confusion(truth, predicted, len(labels)),
    }


def regression(answers: ArrayLike, predictions: ArrayLike) -> Metrics:
    """Judge predicted values against the true ones, leaving out rows whose answer is None or NaN."""
    actual, predicted = np.asarray(answers), np.asarray(predictions, np.float64)
    if actual.dtype == object:
        actual = np.vectorize(as_label, [object])(actual)  # None becomes NaN below
    actual = actual.astype(np.float64)
    if actual.shape != predicted.shape or actual.ndim != 1:
        raise ValueError(f"expected an answer for each prediction, got {actual.shape} and {predicted.shape}")
    actual, predicted = actual[~np.isnan(actual)], predicted[~np.isnan(actual)]
    if not len(actual) or not np.isfinite(actual).all():
        raise ValueError("the answers must be finite numbers, and there must be at least one")
    mean = float(actual.mean())
    baseline = {"answer": mean, **_errors(actual, mean)}
    return {"task": "regression", "rows": len(actual), **_errors(actual, predicted), "baseline": baseline}


def winners(scores: np.ndarray) -> np.ndarray:
    """The index of each row's best score, or UNKNOWN for a row of NaN."""
    return np.where(np.isnan(scores[:, 0]), UNKNOWN, scores.argmax(axis=1))


def format_metrics(metrics: Metrics) -> str:
    """The result of `classification` or `regression` as tables for a terminal."""
    parts = [aligned(summary_table(metrics)), "\n".join(map(printable, remarks(metrics)))]
    if metrics["task"] == "classification":
        parts.append(aligned(class_table(metrics)))
        if len(metrics["labels"]) <= MAX_SHOWN_LABELS:
            rows = zip(metrics["labels"], metrics["confusion_matrix"], strict=True)
            header = ["actual \\ predicted", *metrics["labels"]]
            parts.append(aligned([header, *([label, *row] for label, row in rows)]))
    return "\n\n".join(parts)


def format_headline(metrics: Metrics) -> str:
    """The main figures on one line."""
    return ", ".join(f"{name} {ours} (baseline {base})" for name, ours, base in summary_table(metrics)[1:])


def summary_table(metrics: Metrics) -> Table:
    """The overall figures beside the baseline's, under a header row."""
    names = [name for name in _TITLES if metrics.get(name) is not None]
    rows = [[_TITLES[name], figure(metrics[name]), figure(metrics["baseline"][name])] for name in names]
    return [["", "model", "baseline"], *rows]


def class_table(metrics: Metrics) -> Table:
    """Precision, recall and F1 for each class, under a header row."""
    rows = [
        [
            str(one["label"]),
            *(figure(one[name]) for name in ("precision", "recall", "f1")),
            f"{one['support']:,}",
        ]
        for one in metrics["classes"]
    ]
    return [["class", "precision", "recall", "F1", "rows"], *rows]


def remarks(metrics: Metrics) -> list[str]:
    """Sentences that say how to read the figures."""
    rows, answer = counted(metrics["rows"], "row"), metrics["baseline"]["answer"]
    if metrics["task"] == "regression":
        return [f"{rows}. The baseline always answers their mean, {figure(answer)}."]
    lines = [f"{metrics['correct']:,} of {rows} are right. The baseline always answers {answer}."]
    if metrics["positive_label"] is not None:
        lines.append(f"The positive class is {metrics['positive_label']}.")
    if metrics["unknown_labels"]:
        lines.append(
            f"Counted wrong: {counted(metrics['unknown_labels'], 'row')} with a label new to the model."
        )
    if metrics["blank"]:
        lines.append(f"Counted wrong: {counted(metrics['blank'], 'blank image')}.")
    return lines


def figure(value: float | None) -> str:
    """A number with about four telling digits."""
    if value is None:
        return "-"
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4f}" if value == 0 or 0.001 <= abs(value) < 10 else f"{value:.4g}"


def _one_class(label: Label, actual: np.ndarray, predicted: np.ndarray, scores: np.ndarray) -> Metrics:
    support, claimed, hits = (int(np.count_nonzero(rows)) for rows in (actual, predicted, actual & predicted))
    roc_auc, average_precision = _ranking(scores[actual], scores[~actual])
    return {
        "label": label,
        "precision": hits / claimed if claimed else None,
        "recall": hits / support if support else None,
        "f1": 2 * hits / (support + claimed) if support + claimed else None,
        "support": support,
        "roc_auc": roc_auc,
        "average_precision": average_precision,
    }


def _ranking(positives: np.ndarray, negatives: np.ndarray) -> tuple[float | None, float | None]:
    """ROC AUC and average precision, from how many scores lie below each positive's."""
    if not len(positives) or not len(negatives):
        return None, None
    positives, negatives = np.sort(positives), np.sort(negatives)
    beaten = np.searchsorted(negatives, positives, "left")
    beaten_or_tied = np.searchsorted(negatives, positives, "right")
    hits = len(positives) - np.searchsorted(positives, positives, "left")
    precision = hits / (hits + len(negatives) - beaten)
    return float((beaten + beaten_or_tied).mean() / (2 * len(negatives))), float(precision.mean())


def _confusion(truth: np.ndarray, predicted: np.ndarray, n_labels: int) -> list[list[int]] | None:
    if n_labels > MAX_MATRIX_LABELS:
        return None
    cells = (truth * n_labels + predicted)[(truth >= 0) & (predicted >= 0)]
    return np.bincount(cells, minlength=n_labels**2).reshape(n_labels, n_labels).tolist()


def _errors(actual: np.ndarray, predicted: np.ndarray | float) -> Metrics:
    squared = float(np.mean((predicted - actual) ** 2))
    return {
        "r2": 1 - squared / float(actual.var()) if actual.min() < actual.max() else None,
        "rmse": squared**0.5,
        "mae": float(np.abs(predicted - actual).mean()),
    }


def _mean(values: list[float]) -> float | None:
    return sum(values) / len(values) if values else None
