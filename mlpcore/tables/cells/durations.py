"""Match durations to bare numbers, which may count seconds or, as in a spreadsheet, days."""

from __future__ import annotations

import numpy as np

from mlpcore.tables.cells.numbers import SAMPLE_ROWS, SECONDS, Notation, plain_numbers
from mlpcore.tables.cells.times import DAY, counts_days
from mlpcore.tables.table import Column, tidy

_FEWEST_TO_DOUBT = 10  # rows: a few short durations are no surprise


def in_trained_unit(
    column: Column, values: np.ndarray, notation: Notation, unit: str, usual: float | None
) -> tuple[np.ndarray, str]:
    """A new column's values in training's `unit`, and a remark for the user.

    `usual` is the size of training's values, if it is known. pandas writes a timedelta into a workbook as a
    bare number of days, and only the size tells that from a number of seconds.
    """
    if not unit and notation.version > 1 and _holds_durations(column) and (filled := ~np.isnan(values)).any():
        raise column.error(filled, "a duration, but training had bare numbers: give numbers in their unit")
    if unit != SECONDS or column.is_duration or plain_numbers(column, notation) is None:
        return values, ""
    if not (telling := np.abs(values) > 0).any():
        return values, ""
    if not usual and column.in_workbook:
        raise column.error(telling, "which may be days or seconds: format the cells as [h]:mm:ss")
    # The two readings are a factor of DAY apart, so its root is halfway between them.
    if not usual or np.abs(values[telling]).mean() * DAY**0.5 > usual:
        return values, ""
    if column.in_workbook:
        return (values * DAY).round(6), "its bare numbers are read as days, as a spreadsheet holds durations"
    doubt = (
        f"{column.cite(int(telling.argmax()))}, which counts as seconds: if these are days, give durations"
    )
    return values, doubt if len(values) >= _FEWEST_TO_DOUBT else ""


def _holds_durations(column: Column) -> bool:
    opening = column.opening(SAMPLE_ROWS) if column.is_text else ()
    return column.is_duration or any(counts_days(tidy(cell)) for cell in opening if "day" in cell)
