"""Spot an input that is the target in another form, and so is unlikely to be known for new rows."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from mlpcore.base.wording import option
from mlpcore.tables.answers import Answers
from mlpcore.tables.cells.recognise import ParsedColumn
from mlpcore.tables.table import shown

_SAMPLE_ROWS = 2000
_LEAST_ROWS = 20  # fewer could agree by chance
_LEAST_VALUES = 10  # for an order to mean anything
_MOST_LEVELS = 20  # a quantity with so few values can be recoded as classes can
_SLIPS = 0.01  # the share of rows that may break a pattern


def giveaway_notes(
    columns: Mapping[str, ParsedColumn], rows: np.ndarray, name: str, answers: Answers
) -> list[str]:
    """A note for each column that gives the target `name` away in these rows. A lone input has to."""
    if len(columns) < 2 or len(rows) < _LEAST_ROWS:
        return []
    target = answers.values[rows]
    levels, classes = np.unique(target, return_inverse=True)
    sample = np.random.default_rng(0).choice(len(rows), min(len(rows), _SAMPLE_ROWS), replace=False)
    notes = []
    for own, column in columns.items():
        values, how = column.values[rows], ""
        if answers.labels or len(levels) <= _MOST_LEVELS:
            if len(np.unique(values[sample])) <= 2 * len(levels) and _recodes(values, classes):
                how = "its values stand for the target's"
            if answers.labels and (only := _only_class_filled(values, classes)) is not None:
                how = f"it is filled only for {shown(answers.labels[int(levels[only])])}"
        if not how and column.kind == "number" and _is_monotone(values[sample], target[sample]):
            how = "it puts the rows in the target's order"
        if how:
            advice = f"if new rows will not have it, leave it out with {option('ignore')}"
            notes.append(f"the column {shown(own)} gives {shown(name)} away, as {how}: {advice}")
    return notes


def _recodes(values: np.ndarray, classes: np.ndarray) -> bool:
    """Whether the values tell every class, the rarest too."""
    distinct, places = np.unique(values, return_inverse=True)
    sizes = np.bincount(classes)
    if len(distinct) > min(2 * len(sizes), len(values) // 4):
        return False
    counts = np.bincount(places * len(sizes) + classes, minlength=len(distinct) * len(sizes))
    pairs = counts.reshape(len(distinct), len(sizes))
    told = np.bincount(pairs.argmax(axis=1), pairs.max(axis=1), len(sizes))
    return bool((told >= (1 - _SLIPS) * sizes).all() and sizes.sum() - sizes.max() >= 5)


def _only_class_filled(values: np.ndarray, classes: np.ndarray) -> int | None:
    """The class in which at least half the rows have a value, if the others have next to none."""
    sizes = np.bincount(classes)
    filled = np.bincount(classes[~np.isnan(values)], minlength=len(sizes))
    best = int(filled.argmax())
    rate, n_others = filled[best] / sizes[best], len(classes) - sizes[best]
    is_clear = rate >= 0.5 and filled[best] >= 5 and rate * n_others >= 10
    strays = filled.sum() - filled[best]
    return best if is_clear and strays <= _SLIPS * min(rate * n_others, filled[best]) else None


def _is_monotone(values: np.ndarray, target: np.ndarray) -> bool:
    """Whether the target only rises, or only falls, with the values. Either may have been rounded."""
    filled = ~np.isnan(values)
    values, target = values[filled], target[filled]
    n_steps = min(len(np.unique(values)), len(np.unique(target)))
    if n_steps < _LEAST_VALUES or len(values) < max(_LEAST_ROWS, len(filled) / 2):
        return False
    ordered = (own[np.lexsort((own, values))] for own in (target, -target))
    return any(np.count_nonzero(np.diff(own) < 0) <= 2 * _SLIPS * n_steps for own in ordered)
