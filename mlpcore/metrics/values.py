"""The figures for predicted values, each with its interval and its baseline."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mlpcore.base.labels import as_label
from mlpcore.metrics.intervals import Margin
from mlpcore.metrics.summaries import Histogram, Moments
from mlpcore.metrics.tallies import Figures, Metrics, Tally, stated

_MOST_BINS = 1 << 17  # of the answers, for the baseline's MAE, which needs their final mean
_BAD_ANSWERS = "the answers must be finite numbers, and there must be at least one"


class ValueTally(Tally):
    """See `regression`. The variance of squared errors has fourth powers, which would overflow in the user's
    own units, so the first piece sets an origin and a unit.
    """

    def __init__(self) -> None:
        super().__init__()
        self._has_answers, self._origin, self._unit = False, 0.0, 0.0
        self._low, self._high = math.inf, -math.inf
        self._moments = Moments(4)  # the error and its square, and the answer and its square
        self._answers = Histogram(_MOST_BINS)

    def add(
        self,
        answers: ArrayLike,
        outputs: ArrayLike,
        weights: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        actual, predicted = as_values(answers), np.asarray(outputs, np.float64)
        if actual.shape != predicted.shape or actual.ndim != 1:
            raise ValueError(
                f"expected an answer for each prediction, got {actual.shape} and {predicted.shape}"
            )
        if np.isinf(actual).any():
            raise ValueError(_BAD_ANSWERS)
        self._has_answers |= not np.isnan(actual).all()
        sample, scored = self._scored(~np.isnan(actual), weights, groups)
        if not scored.any():
            return
        actual, errors = actual[scored], np.abs(predicted - actual)[scored]
        self._low, self._high = min(self._low, float(actual.min())), max(self._high, float(actual.max()))
        if not self._unit:
            self._origin = sample.average(actual)
            self._unit = float(max(errors.max(), np.abs(actual - self._origin).max())) or 1.0
        errors, actual = errors / self._unit, (actual - self._origin) / self._unit
        self._moments.add([errors, errors**2, actual, actual**2], sample)
        self._answers.add(actual, None if weights is None else sample.weights)

    def metrics(self, margin: Margin) -> Metrics:
        if not self._has_answers:
            raise ValueError(_BAD_ANSWERS)
        self._check_some_weight()
        mean_of, varies = self._moments.mean, self._low < self._high
        mean = mean_of(0, 0, 1, 0).value
        variance = max(mean_of(0, 0, 0, 1).value - mean**2, 0)
        figures = self._r2(mean, variance, margin) if varies and variance else {}
        for name, error in (("rmse", mean_of(0, 1, 0, 0).root()), ("mae", mean_of(1, 0, 0, 0))):
            figures[name] = error.times(self._unit), error.times(self._unit).as_error(margin)
        answers, weights = self._answers.contents()
        return {
            "task": "regression",
            "rows": self.n_rows,
            **stated(figures, ("r2", "rmse", "mae")),
            "baseline": {
                "answer": self._origin + self._unit * mean,
                "r2": 0.0 if varies else None,
                "rmse": self._unit * math.sqrt(variance),
                "mae": self._unit * float(np.average(np.abs(answers - mean), weights=weights)),
            },
            "weighted": self.is_weighted,
        }

    def _r2(self, mean: float, variance: float, margin: Margin) -> Figures:
        ratio = self._moments.mean(0, 1, 0, 0).value / variance
        # A row's influence follows error² - ratio * (answer - mean)².
        noise = self._moments.mean(0, 1, 2 * ratio * mean, -ratio).times(1 / variance)
        interval = replace(noise, value=ratio).as_error(margin, power=2)
        return {"r2": (replace(noise, value=1 - ratio), interval and [1 - interval[1], 1 - interval[0]])}


def as_values(answers: ArrayLike) -> np.ndarray:
    """The answers as floats, with NaN for any that is missing."""
    try:
        return np.asarray(answers, np.float64)
    except TypeError, ValueError:  # pandas' NA, or empty text
        return np.vectorize(as_label, [object])(np.asarray(answers, object)).astype(np.float64)
