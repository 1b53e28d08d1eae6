"""Metrics as text. A figure comes with its interval, and with no more digits than that supports."""

from __future__ import annotations

import math
from collections.abc import Callable

from mlpcore.base.text import aligned, counted, printable
from mlpcore.metrics.tallies import Metrics
from mlpcore.model.target import EVEN

Table = list[list[str]]

MAX_SHOWN_LABELS = 40
_PLAIN_DIGITS = 4  # of a figure that has no interval to go by
_MOST_DIGITS = 12

_TITLES = {
    "accuracy": "accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
}


def format_metrics(metrics: Metrics) -> str:
    """The result of `evaluate`, `classification` or `regression` as tables for a terminal."""
    parts = []
    for name, own in by_target(metrics):
        parts += [printable(f"Target {name}")] if name else []
        parts += [aligned(summary_table(own)), "\n".join(map(printable, remarks(own)))]
        if own["task"] == "classification":
            parts.append(aligned(class_table(own)))
            if len(own["labels"]) <= MAX_SHOWN_LABELS:
                rows = zip(own["labels"], own["confusion_matrix"], strict=True)
                header = ["actual \\ predicted", *own["labels"]]
                parts.append(aligned([header, *([label, *row] for label, row in rows)]))
    if lines := split_remarks(metrics):
        parts.append("\n".join(map(printable, lines)))
    return "\n\n".join(parts)


def format_headline(metrics: Metrics) -> str:
    """The main figures on one line, each with its interval and its baseline."""

    def figures(own: Metrics) -> str:
        return ", ".join(
            f"{name} {ours} ({'' if interval == '-' else f'{interval}; '}baseline {baseline})"
            for name, ours, interval, baseline in summary_table(own)[1:]
        )

    lines = (f"for {name}, {figures(own)}" if name else figures(own) for name, own in by_target(metrics))
    return printable("; ".join(lines))


def by_target(metrics: Metrics) -> list[tuple[str, Metrics]]:
    """Each target's name and metrics. An only target goes without its name."""
    return list(metrics.get("targets", {"": metrics}).items())


def summary_table(metrics: Metrics) -> Table:
    """One target's overall figures beside their intervals and the baseline's, under a header row."""
    rows = [["", "model", f"{metrics['interval_level']:.0%} interval", "baseline"]]
    for name, title in _TITLES.items():
        if (value := metrics.get(name)) is None:
            continue
        baseline, interval = metrics["baseline"][name], metrics["intervals"].get(name)
        if interval is None or not interval[0] < interval[1] < math.inf:
            rows.append([title, _plain(value), "-", _plain(baseline)])
            continue
        place = _last_place(value, *interval)
        span = f"{_rounded(interval[0], place, math.floor)} to {_rounded(interval[1], place, math.ceil)}"
        first = _first_place(baseline)
        own = min(max(place, first - 4), first - 1) if baseline else 0  # it keeps two to five digits
        rows.append([title, _rounded(value, place), span, _rounded(baseline, own)])
    return rows


def class_table(metrics: Metrics) -> Table:
    """Precision, recall and F1 for each class, under a header row."""
    rows = [["class", "precision", "recall", "F1", "rows"]]
    for one in metrics["classes"]:
        place = min(_first_place(max(one["support"], 1) ** -0.5 / 2), -2)  # a share's largest standard error
        shares = (one[name] for name in ("precision", "recall", "f1"))
        texts = ("-" if share is None else _rounded(share, place) for share in shares)
        rows.append([str(one["label"]), *texts, f"{one['support']:,}"])
    return rows


def remarks(metrics: Metrics) -> list[str]:
    """Sentences that say how to read one target's figures."""
    rows, answer = counted(metrics["rows"], "row"), metrics["baseline"]["answer"]
    weighted = ["The figures use the rows' weights."] if metrics["weighted"] else []
    if metrics["task"] == "regression":
        mean = f", {_plain(answer)}" if metrics["rows"] > 1 else ""  # a report holds no single row's value
        return [f"{rows}. The baseline always answers their mean{mean}.", *weighted]
    lines = [f"{metrics['correct']:,} of {rows} are right. The baseline always answers {answer}.", *weighted]
    if metrics["positive_label"] is not None:
        lines.append(f"The positive class is {metrics['positive_label']}.")
    if metrics["threshold"] not in (None, EVEN):
        lines.append(f"It is predicted from a probability of {metrics['threshold']:g}.")
    if metrics["unknown_labels"]:
        lines.append(
            f"Counted wrong: {counted(metrics['unknown_labels'], 'row')} with a label new to the model."
        )
    if metrics["blank"]:
        lines.append(f"Counted wrong: {counted(metrics['blank'], 'blank image')}.")
    return lines


def split_remarks(metrics: Metrics) -> list[str]:
    """Sentences that say which rows `fit` scored, and what another split of them gave."""
    if "split" not in metrics:
        return []
    level = by_target(metrics)[0][1]["interval_level"]
    lines = [
        f"Split: {metrics['split']}",
        *([metrics["reason"]] if metrics.get("reason") else []),
        f"Fresh rows of the same kind should score within each interval {level:.0%} of the time",
    ]
    if other := metrics.get("other_split"):
        lines += [f"Another split, for comparison: {other['split']}", f"That gave {format_headline(other)}"]
    return [f"{line[0].upper()}{line[1:].removesuffix('.')}." for line in lines]


def _first_place(value: float) -> int:
    """The power of ten of the first digit."""
    return math.floor(math.log10(abs(value))) if value and math.isfinite(value) else 0


def _last_place(value: float, low: float, high: float) -> int:
    """The power of ten of the last digit to show: that of the standard error, or one more near an end."""
    place = _first_place((high - low) / 4)
    is_near_an_end = 0 < min(value - low, high - value) < 10.0**place
    return max(place - is_near_an_end, _first_place(value) - _MOST_DIGITS)


def _plain(value: float) -> str:
    place = _first_place(value) + 1 - _PLAIN_DIGITS
    return _rounded(value, min(place, 0) if abs(value) < 1e15 else place) if value else "0"


def _rounded(value: float, place: int, whole: Callable[[float], int] = round) -> str:
    """The value as a multiple of ten to the power of `place`."""
    if not math.isfinite(value) or place < -300:
        return f"{value:.3g}"
    value = whole(round(value / 10.0**place, 6)) * 10.0**place
    if value and not 1e-7 <= abs(value) < 1e15:
        return f"{value:.{min(max(_first_place(value) - place, 0), _MOST_DIGITS)}e}"
    return f"{value:,.{min(max(-place, 0), 20)}f}"
