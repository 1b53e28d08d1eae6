"""The figures for predicted labels, each with its interval and its baseline."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.labels import MISSING, UNKNOWN, Label, label_indices
from mlpcore.metrics.intervals import Estimate, Margin, Sample
from mlpcore.metrics.ranking import Ranking
from mlpcore.metrics.summaries import Histogram, Moments, RowSample
from mlpcore.metrics.tallies import Figures, Metrics, Tally, stated
from mlpcore.model.target import positive_class, winners

MAX_MATRIX_LABELS = 1000  # the confusion matrix grows with the square of the labels
_LEAST_PROBABILITY = 1e-15  # keeps the log loss finite
_RANKED_SCORES = 200_000  # enough to tell a standard error to a few percent
_FEWEST_RANKED_ROWS = 2000
_MOST_BINS, _FEWEST_BINS = 1 << 18, 1 << 11  # of scores: for all classes together, and for each


class ClassTally(Tally):
    """See `classification`. Without a `positive` class, the first piece's answers choose it."""

    def __init__(self, labels: Sequence[Label], positive: int | None, threshold: float) -> None:
        super().__init__()
        n = len(labels)
        self._labels, self._positive, self._threshold, self._has_labels = labels, positive, threshold, False
        # By class, with UNKNOWN last: the rows, and the weight that has it, is given it, and both.
        self._support, self._actual, self._claimed, self._hits = np.zeros((4, n + 1))
        self._n_right = self._n_blank = 0
        self._squares = np.zeros(n + 1)  # of the weights of each class's draws
        self._confusion = np.zeros((n, n), np.int64) if n <= MAX_MATRIX_LABELS else None
        self._accuracy, self._loss, self._has_negative_scores = Moments(1), Moments(1), False
        bins = partial(Histogram, max(_MOST_BINS // n, _FEWEST_BINS), probabilities=True)
        self._scores = [(bins(), bins()) for _ in labels]  # for its own rows, and for the others
        # Rare classes and mistakes tell the most about the ranking's standard errors.
        most = max(_RANKED_SCORES // (1 if n == 2 else n), _FEWEST_RANKED_ROWS)
        self._telling = RowSample(most, 2 * (n + 1))

    def add(
        self,
        answers: ArrayLike,
        outputs: ArrayLike,
        weights: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        truth, scores, n = label_indices(answers, self._labels), np.asarray(outputs), len(self._labels)
        if scores.shape != (len(truth), n):
            raise ValueError(f"expected scores of shape {(len(truth), n)}, got {scores.shape}")
        self._has_labels |= bool((truth >= 0).any())
        sample, scored = self._scored(truth != MISSING, weights, groups)
        truth, scores = truth[scored], scores[scored]
        self._actual += self._by_class(truth, sample.weights)
        if self._positive is None:
            self._positive = positive_class(self._labels, self._actual.tolist())
        predicted, scores = winners(scores, self._positive, self._threshold), np.nan_to_num(scores)
        right, answered = (predicted == truth) & (truth >= 0), (truth >= 0) & (predicted >= 0)
        self._count(truth, predicted, right, sample)
        if self._confusion is not None:
            self._confusion += np.bincount((truth * n + predicted)[answered], minlength=n * n).reshape(n, n)
        self._accuracy.add([right], sample)
        self._add_losses(truth[answered], scores[answered], sample[answered])
        self._add_scores(truth, scores, right, sample)

    def metrics(self, margin: Margin) -> Metrics:
        labels, positive = self._labels, self._positive
        if not self._has_labels:
            raise ValueError(f"no row has one of the model's labels, such as {labels[0]!r} or {labels[1]!r}")
        self._check_some_weight()
        present = np.flatnonzero(self._support[:-1]).tolist()
        rankings = {i: Ranking(*self._scores[i]) for i in present if self._support[i] < self.n_rows}
        ranked = {i: ranking for i, ranking in rankings.items() if positive in (None, i)}
        accuracy = self._accuracy.mean(1)
        accuracy = replace(accuracy, value=float(self._hits.sum() / self._actual.sum()))  # exact at 0 and 1
        figures: Figures = {"accuracy": (accuracy, accuracy.as_share(margin))}
        figures |= self._ranking_figures(ranked, accuracy.draws, margin) | self._log_loss(margin)
        return {
            "task": "classification",
            "rows": self.n_rows,
            "correct": self._n_right,
            **stated(figures, ("accuracy", "roc_auc", "average_precision", "log_loss")),
            "positive_label": None if positive is None else labels[positive],
            "threshold": None if positive is None else self._threshold,
            "baseline": _constant_label(labels, self._actual[:-1] / self._actual.sum(), list(ranked)),
            "weighted": self.is_weighted,
            "unknown_labels": int(self._support[UNKNOWN]),
            "blank": self._n_blank,
            "labels": list(labels),
            "classes": self._classes(rankings),
            "confusion_matrix": None if self._confusion is None else self._confusion.tolist(),
        }

    def _by_class(self, classes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(classes % len(self._support), weights, len(self._support))

    def _count(self, truth: np.ndarray, predicted: np.ndarray, right: np.ndarray, sample: Sample) -> None:
        self._support += self._by_class(truth)
        self._claimed += self._by_class(predicted, sample.weights)
        self._hits += self._by_class(truth, sample.weights * right)
        self._n_right += int(np.count_nonzero(right))
        self._n_blank += int(np.count_nonzero(predicted == UNKNOWN))
        if sample.groups is None:
            self._squares += self._by_class(truth, sample.weights**2)
        else:
            for i in np.unique(truth).tolist():
                self._squares[i] += sample[truth == i].squares

    def _add_losses(self, truth: np.ndarray, scores: np.ndarray, sample: Sample) -> None:
        self._has_negative_scores |= bool(scores.min(initial=0) < 0)
        if not self._has_negative_scores:
            totals = np.maximum(np.einsum("ij->i", scores, dtype=np.float64), np.finfo(np.float64).tiny)
            probabilities = scores[np.arange(len(truth)), truth] / totals
            self._loss.add([np.abs(np.log(np.maximum(probabilities, _LEAST_PROBABILITY)))], sample)

    def _add_scores(self, truth: np.ndarray, scores: np.ndarray, right: np.ndarray, sample: Sample) -> None:
        weights = sample.weights if self.is_weighted else None
        for i, pair in enumerate(self._scores):
            for histogram, rows in zip(pair, (truth == i, truth != i), strict=True):
                histogram.add(scores[:, i][rows], None if weights is None else weights[rows])
        groups = [] if sample.groups is None else [sample.groups]
        self._telling.add(2 * (truth - UNKNOWN) + right, [truth, scores, sample.weights, *groups])

    def _ranking_figures(self, ranked: dict[int, Ranking], draws: float, margin: Margin) -> Figures:
        """The mean ROC AUC and average precision of these classes."""
        if not ranked:
            return {}
        chances, (truth, scores, weights, *groups) = self._telling.contents()
        derivatives = sum(one.derivatives(scores[:, i], truth == i) for i, one in ranked.items())
        auc_spread, precision_spread = (
            Sample(weights, *groups).spread(influences, chances)
            for influences in derivatives * weights / len(ranked)
        )
        # A mean of several classes is as sure as the harmonic mean of their sizes allows.
        own = list(ranked)
        rarer = positives = min(
            len(own) ** 2 / float((self._squares[own] / self._actual[own] ** 2).sum()), draws
        )
        if len(own) == 1:
            others = np.delete(self._actual, own).sum() ** 2 / np.delete(self._squares, own).sum()
            rarer = min(positives, float(others))
        auc, precision = np.mean(
            [(one.roc_auc, one.average_precision) for one in ranked.values()], axis=0
        ).tolist()
        estimates = {
            "roc_auc": Estimate(auc, auc_spread, rarer, stake=0.5),
            "average_precision": Estimate(precision, precision_spread, positives),
        }
        return {name: (estimate, estimate.as_share(margin)) for name, estimate in estimates.items()}

    def _log_loss(self, margin: Margin) -> Figures:
        """Nothing, unless the scores are in proportion to probabilities."""
        if self._has_negative_scores or not self._loss.total:
            return {}
        loss = self._loss.mean(1)
        if interval := loss.as_error(margin):  # rows of a kind that was not seen would get a guess, at best
            interval[1] = max(interval[1], loss.unseen(margin) * math.log(len(self._labels)))
        return {"log_loss": (loss, interval)}

    def _classes(self, rankings: dict[int, Ranking]) -> list[Metrics]:
        actual, claimed, hits = self._actual.tolist(), self._claimed.tolist(), self._hits.tolist()
        return [
            {
                "label": label,
                "precision": hits[i] / claimed[i] if claimed[i] else None,
                "recall": hits[i] / actual[i] if actual[i] else None,
                "f1": 2 * hits[i] / (actual[i] + claimed[i]) if actual[i] + claimed[i] else None,
                "support": int(self._support[i]),
                "roc_auc": rankings[i].roc_auc if i in rankings else None,
                "average_precision": rankings[i].average_precision if i in rankings else None,
            }
            for i, label in enumerate(self._labels)
        ]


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
