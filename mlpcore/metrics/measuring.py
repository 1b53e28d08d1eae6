"""The figures for predicted labels and values, each with its interval and its baseline."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.labels import MISSING, UNKNOWN, Label, as_label, label_indices
from mlpcore.metrics.intervals import LEVEL, MEASURED, Estimate, Margin, Sample, Z
from mlpcore.metrics.ranking import Ranking
from mlpcore.model.target import EVEN, positive_class, winners

Metrics = dict[str, Any]  # plain JSON values; None where a metric is undefined
_Figures = dict[str, tuple[Estimate, list[float] | None]]  # each with its interval

MAX_MATRIX_LABELS = 1000  # the confusion matrix grows with the square of the labels
_LEAST_PROBABILITY = 1e-15  # keeps the log loss finite
_RANKED_SCORES = 200_000  # enough to tell a standard error to a few percent
_FEWEST_RANKED_ROWS = 2000
_CLEARLY_WORSE = 1.1  # with enough rows any difference is significant, so it must also be this large


def classification(
    answers: ArrayLike,
    scores: ArrayLike,
    labels: Sequence[Label],
    *,
    positive: int | None = None,
    threshold: float = EVEN,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    margin: Margin = MEASURED,
) -> Metrics:
    """Judge `scores`, (n, n_labels), against the true labels.

    Rows without an answer are left out. An answer that is not among the labels counts as a mistake, and
    so does a row of NaN scores (a blank image); the log loss leaves both out. With two labels, the ranking
    metrics are for the one at index `positive`: by default the yes, the larger number, or the rarer name
    among these answers. With more, they are the mean of each class against the rest. The positive
    label is predicted where its score reaches a `threshold`.

    `weights` weight the figures, but not the counts of rows. Rows with the same value in `groups` count
    as one draw in the intervals.
    """
    truth, scores = label_indices(answers, labels), np.asarray(scores)
    if scores.shape != (len(truth), len(labels)):
        raise ValueError(f"expected scores of shape {(len(truth), len(labels))}, got {scores.shape}")
    if not (truth >= 0).any():
        raise ValueError(f"no row has one of the model's labels, such as {labels[0]!r} or {labels[1]!r}")
    sample, scored = _sample(truth != MISSING, weights, groups)
    truth, scores = truth[scored], scores[scored]
    shares = _by_class(truth, len(labels), sample.weights) / sample.total
    if positive is None:
        positive = positive_class(labels, shares.tolist())
    predicted, scores = winners(scores, positive, threshold), np.nan_to_num(scores)
    right = (predicted == truth) & (truth >= 0)
    rankings = {
        i: Ranking(scores[:, i], actual, None if weights is None else sample.weights)
        for i in np.flatnonzero(shares).tolist()
        if not (actual := truth == i).all()
    }
    ranked = {i: ranking for i, ranking in rankings.items() if positive in (None, i)}
    accuracy, answered = sample.mean(right), (truth >= 0) & (predicted >= 0)
    figures: _Figures = {"accuracy": (accuracy, accuracy.as_share(margin))}
    figures |= _ranking_figures(ranked, truth, scores, right, sample, margin)
    figures |= _log_loss(truth[answered], scores[answered], sample[answered], margin)
    return {
        "task": "classification",
        "rows": len(truth),
        "correct": int(np.count_nonzero(right)),
        **_stated(figures, ("accuracy", "roc_auc", "average_precision", "log_loss")),
        "positive_label": None if positive is None else labels[positive],
        "threshold": None if positive is None else threshold,
        "baseline": _constant_label(labels, shares, list(ranked)),
        "weighted": weights is not None,
        "unknown_labels": int(np.count_nonzero(truth == UNKNOWN)),
        "blank": int(np.count_nonzero(predicted == UNKNOWN)),
        "labels": list(labels),
        "classes": _classes(labels, truth, predicted, sample.weights, rankings),
        "confusion_matrix": _confusion(truth, predicted, len(labels)),
    }


def regression(
    answers: ArrayLike,
    predictions: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    margin: Margin = MEASURED,
) -> Metrics:
    """Judge predicted values against the true ones, leaving out rows whose answer is None or NaN.

    `weights` and `groups` are as in `classification`.
    """
    actual, predicted = as_values(answers), np.asarray(predictions, np.float64)
    if actual.shape != predicted.shape or actual.ndim != 1:
        raise ValueError(f"expected an answer for each prediction, got {actual.shape} and {predicted.shape}")
    if np.isnan(actual).all() or np.isinf(actual).any():
        raise ValueError("the answers must be finite numbers, and there must be at least one")
    sample, scored = _sample(~np.isnan(actual), weights, groups)
    actual, predicted = actual[scored], predicted[scored]
    mean, varies = sample.average(actual), actual.min() < actual.max()
    errors, deviations = np.abs(predicted - actual), np.abs(actual - mean)
    # The variance of squared errors has fourth powers, which would overflow in the user's own units.
    unit = float(max(errors.max(), deviations.max())) or 1.0
    errors, deviations = errors / unit, deviations / unit
    figures = _r2(errors**2, deviations**2, sample, margin) if varies else {}
    for name, error in (("rmse", sample.mean(errors**2).root()), ("mae", sample.mean(errors))):
        figures[name] = error.times(unit), error.times(unit).as_error(margin)
    return {
        "task": "regression",
        "rows": len(actual),
        **_stated(figures, ("r2", "rmse", "mae")),
        "baseline": {
            "answer": mean,
            "r2": 0.0 if varies else None,
            "rmse": unit * math.sqrt(sample.average(deviations**2)),
            "mae": unit * sample.average(deviations),
        },
        "weighted": weights is not None,
    }


def as_values(answers: ArrayLike) -> np.ndarray:
    """The answers as floats, with NaN for any that is missing."""
    try:
        return np.asarray(answers, np.float64)
    except (TypeError, ValueError):  # pandas' NA, or empty text
        return np.vectorize(as_label, [object])(np.asarray(answers, object)).astype(np.float64)


def clearly_worse(one: Metrics, other: Metrics) -> bool:
    """Whether `one` has a tenth more error than `other`, and more than chance explains, for any target.

    The errors are RMSE, log loss and 1 - ROC AUC. R² would also fall where the answers merely vary less.
    """
    if "targets" in one:
        return any(clearly_worse(own, other["targets"][name]) for name, own in one["targets"].items())
    for name in {"rmse", "log_loss", "roc_auc"} & one["intervals"].keys() & other["intervals"].keys():
        ours, theirs = (1 - each[name] if name == "roc_auc" else each[name] for each in (one, other))
        noise = math.hypot(one["standard_errors"][name], other["standard_errors"][name])
        if ours > _CLEARLY_WORSE * theirs and ours - theirs > Z * noise:
            return True
    return False


def _sample(
    answered: np.ndarray, weights: ArrayLike | None, groups: ArrayLike | None
) -> tuple[Sample, np.ndarray]:
    """The rows that have an answer and a weight, and the mask that picks them."""
    weights = np.ones(len(answered)) if weights is None else np.asarray(weights, np.float64)
    for name, values in (("weight", weights), ("group", groups)):
        if values is not None and np.shape(values) != answered.shape:
            raise ValueError(f"expected a {name} for each of {len(answered)} rows, got {np.shape(values)}")
    if not (np.isfinite(weights) & (weights >= 0))[answered].all() or not weights[answered].any():
        raise ValueError("the weights must be finite numbers, 0 or more, and not all 0")
    scored = answered & (weights > 0)
    if groups is not None:
        groups = np.asarray(groups)
        if groups.dtype.kind != "i" or not 0 <= groups.min() <= groups.max() < 2 * len(groups):
            groups = np.unique(groups, return_inverse=True)[1]
    return Sample(weights / weights[scored].max(), groups)[scored], scored


def _stated(figures: _Figures, names: Sequence[str]) -> Metrics:
    return {
        **{name: figures[name][0].value if name in figures else None for name in names},
        "intervals": {name: interval for name, (_, interval) in figures.items() if interval},
        "interval_level": LEVEL,
        "standard_errors": {
            name: one.standard_error for name, (one, interval) in figures.items() if interval
        },
    }


def _by_class(classes: np.ndarray, n_labels: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The rows, or their weight, in each class. UNKNOWN is in none."""
    return np.bincount(classes - UNKNOWN, weights, n_labels - UNKNOWN)[-UNKNOWN:]


def _ranking_figures(
    ranked: dict[int, Ranking],
    truth: np.ndarray,
    scores: np.ndarray,
    right: np.ndarray,
    sample: Sample,
    margin: Margin,
) -> _Figures:
    """The mean ROC AUC and average precision of these classes."""
    if not ranked:
        return {}
    rows, chances = _telling_rows(truth, right, max(_RANKED_SCORES // len(ranked), _FEWEST_RANKED_ROWS))
    picked = sample[rows]
    derivatives = sum(one.derivatives(scores[rows, i], truth[rows] == i) for i, one in ranked.items())
    auc_spread, precision_spread = (
        picked.spread(influences, chances) for influences in derivatives * picked.weights / len(ranked)
    )
    # A mean of several classes is as sure as the harmonic mean of their sizes allows.
    sizes = [sample[truth == i].draws for i in ranked]
    positives = min(len(sizes) ** 2 / sum(1 / size for size in sizes), sample.draws)
    rarer = positives if len(ranked) > 1 else min(positives, sample[truth != min(ranked)].draws)
    auc, precision = np.mean(
        [(one.roc_auc, one.average_precision) for one in ranked.values()], axis=0
    ).tolist()
    estimates = {
        "roc_auc": Estimate(auc, auc_spread, rarer, stake=0.5),
        "average_precision": Estimate(precision, precision_spread, positives),
    }
    return {name: (estimate, estimate.as_share(margin)) for name, estimate in estimates.items()}


def _telling_rows(truth: np.ndarray, right: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """About `most` rows, and the chance that each had. Rare classes and mistakes tell the most."""
    if len(truth) <= most:
        return np.arange(len(truth)), np.ones(len(truth))
    strata = 2 * (truth - UNKNOWN) + right
    counts = np.bincount(strata)
    chances = np.minimum(most / np.count_nonzero(counts) / np.maximum(counts, 1), 1)[strata]
    rows = np.flatnonzero(np.random.default_rng(0).random(len(truth)) < chances)
    return rows, chances[rows]


def _log_loss(truth: np.ndarray, scores: np.ndarray, sample: Sample, margin: Margin) -> _Figures:
    """Nothing, unless the scores are in proportion to probabilities."""
    if not len(truth) or scores.min() < 0:
        return {}
    totals = np.maximum(np.einsum("ij->i", scores, dtype=np.float64), np.finfo(np.float64).tiny)
    probabilities = scores[np.arange(len(truth)), truth] / totals
    loss = sample.mean(np.abs(np.log(np.maximum(probabilities, _LEAST_PROBABILITY))))
    if interval := loss.as_error(margin):  # rows of a kind that was not seen would get a guess, at best
        interval[1] = max(interval[1], loss.unseen(margin) * math.log(scores.shape[1]))
    return {"log_loss": (loss, interval)}


def _constant_label(labels: Sequence[Label], shares: np.ndarray, ranked: list[int]) -> Metrics:
    """The figures for giving each class its share as its probability, in every row."""
    known = shares[shares > 0] / shares.sum()
    return {
        "answer": labels[int(shares.argmax())],
        "accuracy": min(float(shares.max()), 1.0),
        "roc_auc": 0.5 if ranked else None,
        "average_precision": float(shares[ranked].mean()) if ranked else None,
        "log_loss": abs(float((known * np.log(known)).sum())),
    }


def _classes(
    labels: Sequence[Label],
    truth: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    rankings: dict[int, Ranking],
) -> list[Metrics]:
    support = _by_class(truth, len(labels)).tolist()
    actual, claimed, hits = (
        _by_class(classes, len(labels), weights).tolist()
        for classes in (truth, predicted, np.where(truth == predicted, truth, UNKNOWN))
    )
    return [
        {
            "label": label,
            "precision": hits[i] / claimed[i] if claimed[i] else None,
            "recall": hits[i] / actual[i] if actual[i] else None,
            "f1": 2 * hits[i] / (actual[i] + claimed[i]) if actual[i] + claimed[i] else None,
            "support": support[i],
            "roc_auc": rankings[i].roc_auc if i in rankings else None,
            "average_precision": rankings[i].average_precision if i in rankings else None,
        }
        for i, label in enumerate(labels)
    ]


def _confusion(truth: np.ndarray, predicted: np.ndarray, n_labels: int) -> list[list[int]] | None:
    if n_labels > MAX_MATRIX_LABELS:
        return None
    cells = (truth * n_labels + predicted)[(truth >= 0) & (predicted >= 0)]
    return np.bincount(cells, minlength=n_labels**2).reshape(n_labels, n_labels).tolist()


def _r2(errors: np.ndarray, deviations: np.ndarray, sample: Sample, margin: Margin) -> _Figures:
    """R², from the squares of the errors and of the answers' deviations from their mean."""
    if not (spread := sample.average(deviations)):
        return {}
    ratio = sample.average(errors) / spread
    noise = sample.mean(errors - ratio * deviations).times(1 / spread)
    interval = replace(noise, value=ratio).as_error(margin, power=2)
    return {"r2": (replace(noise, value=1 - ratio), interval and [1 - interval[1], 1 - interval[0]])}
