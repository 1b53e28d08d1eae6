"""Judge predicted labels or values, and compare two results."""

from __future__ import annotations

import math
from collections.abc import Sequence

from numpy.typing import ArrayLike

from mlpcore.base.labels import Label
from mlpcore.metrics.classes import ClassTally
from mlpcore.metrics.intervals import MEASURED, Margin, Z
from mlpcore.metrics.tallies import Metrics
from mlpcore.metrics.values import ValueTally
from mlpcore.model.target import EVEN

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
    tally = ClassTally(labels, positive, threshold)
    tally.add(answers, scores, weights, groups)
    return tally.metrics(margin)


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
    tally = ValueTally()
    tally.add(answers, predictions, weights, groups)
    return tally.metrics(margin)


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
