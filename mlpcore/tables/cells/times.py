"""Read times of day and durations as seconds."""

from __future__ import annotations

import math
import re
from collections.abc import Collection

import numpy as np

from mlpcore.base.patterns import lazy_pattern
from mlpcore.tables.arrow import pa
from mlpcore.tables.cells.missing import is_gap
from mlpcore.tables.cells.odd import OddCells
from mlpcore.tables.cells.zones import NO_ZONE, OFFSET, Instants, in_utc, offset_seconds
from mlpcore.tables.table import Column

DAY = 86_400
CLOCK = (
    r"(\d{1,2})(?:[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?|(?= ?[ap]\.?m))"
    rf" ?(?:([ap])\.?m\.?)? ?({OFFSET})"
)

_TIME = lazy_pattern(CLOCK, re.I)
_ELAPSED = lazy_pattern(r"(-?)(\d{1,5}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?")
_WITH_DAYS = lazy_pattern(r"(-?\d{1,6}) days?(?:,? \+?(\d\d?:\d\d:\d\d(?:\.\d+)?))?")
_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_NO_TIME = (math.nan, math.nan)


def time_of_day(text: str) -> tuple[float, float]:
    """Seconds since midnight and the offset from UTC. Each is NaN if the cell has none."""
    match = _TIME.fullmatch(text)
    if not match:
        return _NO_TIME
    hour, minute, second = int(match[1]), int(match[2] or 0), float((match[3] or "0").replace(",", "."))
    if hour > (12 if match[4] else 24) or minute > 59 or second >= 61:
        return _NO_TIME
    if match[4]:
        hour = hour % 12 + 12 * (match[4].lower() == "p")
    return 3600 * hour + 60 * minute + second, offset_seconds(match[5])


def duration(text: str) -> float:
    """The seconds in "26:00:00", or in "1 days 02:00:00" as pandas and Python write it; else NaN."""
    if match := _ELAPSED.fullmatch(text):
        seconds = 3600 * int(match[2]) + 60 * int(match[3]) + float((match[4] or "0").replace(",", "."))
        return -seconds if match[1] else seconds
    if match := _WITH_DAYS.fullmatch(text):
        return DAY * int(match[1]) + duration(match[2] or "0:00")
    return math.nan


def counts_days(text: str) -> bool:
    """Whether a cell is a duration that no time of day could be mistaken for."""
    return ":" in text and _WITH_DAYS.fullmatch(text) is not None


def is_time(text: str) -> bool:
    """Whether a cell is a time of day or a duration. 12.30 is a number, but 12.30.00 is a time."""
    return (":" in text or text.count(".") == 2) and not math.isnan(_time_or_duration(text)[0])


def typed_seconds(cells: pa.ChunkedArray) -> np.ndarray:
    """Arrow's timestamps or durations in seconds, with NaN for null."""
    ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy()
    return np.asarray(ticks / _TICKS[cells.type.unit])


def read_times(column: Column, missing: Collection[str], zone: str | None = None) -> Instants:
    """Each row's seconds since midnight, or elapsed. `zone` is that of training."""
    if column.is_duration:
        seconds = typed_seconds(column.cells)
        return Instants(seconds, seconds, NO_ZONE, OddCells(np.zeros(len(column), bool)))
    texts, places = column.distinct()
    gaps = np.array([is_gap(text, missing) for text in texts], bool)
    # Beside 1:02:10, the 59 of 59:30 cannot be hours.
    has_seconds = any(text.count(":") == 2 and not math.isnan(duration(text)) for text in texts)
    readings = [
        time_of_day(text) if has_seconds and text.count(":") == 1 else _time_or_duration(text)
        for text in texts
    ]
    clock, offsets = np.array(readings, float).reshape(-1, 2).T
    odd = OddCells.of(column, (np.isnan(clock) & ~gaps)[places], "which is not a time of day")
    return in_utc(column, np.where(gaps, np.nan, clock)[places], offsets[places], odd, zone)


def _time_or_duration(text: str) -> tuple[float, float]:
    seconds = duration(text)
    return time_of_day(text) if math.isnan(seconds) else (seconds, math.nan)
