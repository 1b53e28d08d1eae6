"""ROC AUC and average precision of one class against the rest, and each row's influence on them."""

from __future__ import annotations

from typing import Literal

import numpy as np

from mlpcore.metrics.summaries import Histogram


class _Sorted:
    """Scores in order, with the running sum of their weights."""

    def __init__(self, scores: np.ndarray, weights: np.ndarray | None) -> None:
        self.weights: np.ndarray | float = 1.0
        self._sums: np.ndarray | None = None
        if weights is None:  # sorting is several times quicker than finding the order
            self.scores, self.total = np.sort(scores), float(len(scores))
        else:
            order = scores.argsort()
            self.scores, self.weights = scores[order], weights[order]
            self._sums = _running_sums(weights[order])
            self.total = float(self._sums[-1])

    def below(self, scores: np.ndarray, side: Literal["left", "right"] = "left") -> np.ndarray:
        """The weight below each of `scores`. The right side includes ties."""
        places = np.searchsorted(self.scores, scores, side)
        return places if self._sums is None else self._sums[places]

    def share_beaten(self, scores: np.ndarray) -> np.ndarray:
        """The share of the weight that each of `scores` beats. A tie counts half."""
        return (self.below(scores) + self.below(scores, "right")) / (2 * self.total)

    def average(self, values: np.ndarray) -> float:
        return min(float((self.weights * values).sum()) / self.total, 1.0)


class Ranking:
    """How well the scores of one class's rows stand above those of the others. There must be some of each."""

    def __init__(self, own: Histogram, others: Histogram) -> None:
        own.match(others)
        self._binned = own.binned
        self._positives, self._negatives = positives, negatives = (
            _Sorted(*own.contents()),
            _Sorted(*others.contents()),
        )
        # With each positive's score as the threshold: the weight that is claimed, and the share of hits.
        hits = np.maximum(positives.total - positives.below(positives.scores), positives.weights)
        self._claimed = hits + (negatives.total - negatives.below(positives.scores))
        self._precision = hits / self._claimed
        self.roc_auc = positives.average(negatives.share_beaten(positives.scores))
        self.average_precision = positives.average(self._precision)

    def derivatives(self, scores: np.ndarray, actual: np.ndarray) -> np.ndarray:
        """The derivatives of the two figures by the weight of each of these rows, (2, rows)."""
        positives, negatives = self._positives, self._negatives
        order = scores.argsort()  # searches in rising order stay in the cache
        scores, actual = self._binned(scores[order]), actual[order]
        by_auc = (1 - positives.share_beaten(scores) - self.roc_auc) / negatives.total
        by_auc[actual] = (negatives.share_beaten(scores[actual]) - self.roc_auc) / positives.total
        # A row is claimed at the threshold of each positive that it reaches, and so changes that precision.
        reached, pull = np.searchsorted(positives.scores, scores, "right"), positives.weights / self._claimed
        by_precision = -_running_sums(pull * self._precision)[reached]
        own = self._precision[reached[actual] - 1] - self.average_precision
        by_precision[actual] += own + _running_sums(pull)[reached[actual]]
        derivatives = np.empty((2, len(scores)))
        derivatives[:, order] = by_auc, by_precision / positives.total
        return derivatives


def _running_sums(values: np.ndarray) -> np.ndarray:
    return np.concatenate([[0.0], np.cumsum(values)])
