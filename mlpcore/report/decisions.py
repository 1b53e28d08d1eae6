"""Charts for two classes: ROC, precision against recall, and calibration.

Each is drawn from counts at round probabilities, so that the page holds no row's own value.
"""

from __future__ import annotations

import numpy as np

from mlpcore.metrics.thresholds import Decisions
from mlpcore.report.charts import BOTTOM, LEFT, RIGHT, TOP, Axis, frame, polyline, svg
from mlpcore.report.markup import Html, tag

_GRID = np.concatenate([[0], 1 / (1 + np.exp(-np.linspace(-14, 14, 561))), [2]])
_BINS = 10
_FEWEST_IN_BIN = 10  # rows
_X, _Y = Axis(0, 1, LEFT, RIGHT), Axis(0, 1, BOTTOM, TOP)


def roc(decisions: Decisions) -> Html:
    hits, alarms = decisions.counts([*_GRID, decisions.target.threshold])
    parts = frame(_X, _Y, "false positive rate", "recall")
    parts += [_guide(0, 1), *_curve(alarms / alarms[0], hits / hits[0])]
    return svg("ROC curve", parts)


def precision_recall(decisions: Decisions) -> Html:
    hits, alarms = decisions.counts([*_GRID, decisions.target.threshold])
    precision = np.divide(hits, hits + alarms, out=np.full(len(hits), np.nan), where=hits + alarms > 0)
    parts = frame(_X, _Y, "recall", "precision")
    parts += [_guide(precision[0], precision[0]), *_curve(hits / hits[0], precision)]
    return svg("Precision against recall", parts)


def calibration(decisions: Decisions) -> Html:
    """The share of positives among rows with like probabilities. A sparse bin joins its neighbour."""
    scores, starts = decisions.scores, [0]
    for start in np.searchsorted(scores, np.arange(1, _BINS) / _BINS).tolist():
        if min(start - starts[-1], len(scores) - start) >= _FEWEST_IN_BIN:
            starts.append(start)
    totals = np.add.reduceat(decisions.weights, starts)
    xs, ys = (
        (np.add.reduceat(decisions.weights * own, starts) / totals).round(2)
        for own in (scores, decisions.actual)
    )
    dots = [
        tag("circle", cx=x, cy=y, r=3.5, class_="training")
        for x, y in zip(_X.place(xs), _Y.place(ys), strict=True)
    ]
    parts = frame(_X, _Y, "predicted probability", "share that was positive")
    return svg("Calibration", [*parts, _guide(0, 1), polyline(_X.place(xs), _Y.place(ys)), *dots])


def _curve(xs: np.ndarray, ys: np.ndarray) -> list[Html]:
    """A line through all the points but the last, which is a dot."""
    known, xs, ys = ~np.isnan(ys), _X.place(xs), _Y.place(ys)
    line = polyline(xs[:-1][known[:-1]], ys[:-1][known[:-1]])
    return [line, tag("circle", cx=xs[-1], cy=ys[-1], r=5, class_="validation")] if known[-1] else [line]


def _guide(left: float, right: float) -> Html:
    return tag("line", x1=LEFT, y1=_Y.place(left), x2=RIGHT, y2=_Y.place(right), class_="guide")
