"""For two classes: what calling the positive one from each probability upwards would give."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlpcore.base.labels import label_indices
from mlpcore.metrics.formatting import Table
from mlpcore.model.target import Target

_SHOWN = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_TRIED = sorted({float(f"{value:.2g}") for value in np.geomspace(0.001, 0.99, 400)})


class Decisions:
    """The positive class's probabilities, in rising order, beside the truth."""

    def __init__(
        self, target: Target, answers: np.ndarray, outputs: np.ndarray, weights: np.ndarray | None
    ) -> None:
        assert target.labels is not None and target.positive is not None
        truth, scores = label_indices(answers, target.labels), outputs[:, target.positive]
        weights = np.ones(len(truth)) if weights is None else weights
        rows = np.flatnonzero((truth >= 0) & ~np.isnan(scores) & (weights > 0))
        rows = rows[scores[rows].argsort()]
        self.target, self.scores, self.weights = target, scores[rows].astype(np.float64), weights[rows]
        self.actual = truth[rows] == target.positive
        self.has_both = bool(self.actual.any() and not self.actual.all())

    def counts(self, thresholds: Sequence[float] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight of the positive rows, and of the others, that reach each threshold."""
        places = np.searchsorted(self.scores, thresholds)
        hits, alarms = (
            np.append(np.cumsum((self.weights * own)[::-1])[::-1], 0)[places]
            for own in (self.actual, ~self.actual)
        )
        return hits, alarms

    def table(self) -> Table:
        """Some round thresholds, the one in use and the one with the best F1, under a header row."""
        (positives,), (negatives,) = self.counts([0])
        hits, alarms = self.counts(_TRIED)
        best = _TRIED[int((hits / (positives + hits + alarms)).argmax())]
        shown, total = sorted({*_SHOWN, best, self.target.threshold}), positives + negatives
        rows = [["threshold", "precision", "recall", "F1", "accuracy", "flagged"]]
        for threshold, hit, alarm in zip(shown, *self.counts(shown), strict=True):
            marks = ["in use"] * (threshold == self.target.threshold) + ["best F1"] * (threshold == best)
            shares = hit / positives, 2 * hit / (positives + hit + alarm), (hit + negatives - alarm) / total
            name = f"{threshold:g}" + (f" ({', '.join(marks)})" if marks else "")
            precision = f"{hit / (hit + alarm):.2f}" if hit + alarm else "-"
            rows.append([name, precision, *(f"{one:.2f}" for one in shares), f"{(hit + alarm) / total:.1%}"])
        return rows
