"""Read dates and times of day as seconds, never guessing between day-first and month-first."""

from __future__ import annotations

import math
import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlpcore.tables.cells.missing import BLANKS, is_gap
from mlpcore.tables.cells.numbers import Notation
from mlpcore.tables.table import Column, TableError, shown

DAY = 86_400
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: number for number, name in enumerate(_NAMES.split(), 1) for n in (3, 4, 9)}
_CLOCK = (
    r"(\d{1,2})(?:[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?|(?= ?[ap]\.?m))"
    r" ?(?:([ap])\.?m\.?)? ?(?:z|utc|gmt)? ?(?:([-+])(\d\d):?(\d\d)?)?"
)
_TIME = re.compile(_CLOCK, re.I)
_ENDS_WITH_TIME = re.compile(rf"(.{{6,}}?)(?:T|(?<=/\d{{4}}):|,? (?:at )?)({_CLOCK})", re.I)
_ELAPSED = re.compile(r"(\d{1,5})(:\d\d(?::\d\d(?:[.,]\d+)?)?)")
_YEAR_AFTER_TIME = re.compile(r"(.+) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})")  # as the date command writes
_MONTH_AND_YEAR = re.compile(r"(\d\d?)[-/]((?:19|20)\d\d)")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(
    r"(\d{4})([-/.])(\d\d?)\2(\d\d?)|((?:19|20)\d\d)(\d\d)(\d\d)|((?:19|20)\d\d)[-/](\d\d)"
)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_NAMED = [
    re.compile(pattern.replace("~", "[-/ .,]*").replace("DAY", r"(?P<d>\d\d?)(?:st|nd|rd|th)?"))
    for pattern in (
        r"DAY~(?P<m>[a-z]+)~(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]+)~DAY[-/ .,]+(?P<y>\d{4}|\d\d)",
        r"(?P<y>\d{4})~(?P<m>[a-z]+)~DAY",
        r"(?P<m>[a-z]+)~(?P<y>\d{4})(?P<d>)",
    )
]
_NO_DATE = (math.nan,) * len(ORDERS)


class AmbiguousDatesError(TableError):
    """Every date in a column can be read both day first and month first."""


class Dates(NamedTuple):
    """A column of dates."""

    values: np.ndarray  # seconds since 1970, in UTC where a cell has an offset; NaN where missing
    order: str | None  # None if no cell needed one


def check_order(order: str | None) -> str | None:
    """One of ORDERS, from any usual way to say it."""
    if order is None:
        return None
    word = re.sub(r"[^a-z]|first", "", str(order).lower())
    word = {"day": "dmy", "month": "mdy", "year": "ymd"}.get(word, word)
    if word not in ORDERS:
        raise ValueError(f"--date-order must be dmy, mdy or ymd, not {shown(order)}")
    return word


def time_of_day(text: str) -> float:
    """Seconds since midnight, or NaN."""
    match = _TIME.fullmatch(text)
    if not match:
        return math.nan
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = match.groups("0")
    hour, second = int(hours), float(seconds.replace(",", "."))
    if hour > (24 if half == "0" else 12) or int(minutes) > 59 or second >= 61:
        return math.nan
    if half != "0":
        hour = hour % 12 + 12 * (half.lower() == "p")
    offset = (3600 * int(zone_hours) + 60 * int(zone_minutes)) * (-1 if sign == "-" else 1)
    return 3600 * hour + 60 * int(minutes) + second - offset


def is_date(text: str) -> bool:
    return not all(map(math.isnan, _readings(text)))


def is_time(text: str) -> bool:
    """Whether a cell is a time of day. 12.30 is a number, but 12.30.00 is a time."""
    return (":" in text or text.count(".") == 2) and not math.isnan(_time_or_duration(text))


def is_clock(text: str) -> bool:
    """Whether a cell among dates is only a time, as live feeds write for today. Its date is unknown."""
    return ":" in text[:3] and is_time(text)


def clock_remark(column: Column, values: np.ndarray) -> str:
    """Name the first clock time that stands for a date, if there is one."""
    absent = np.flatnonzero(np.isnan(values))
    cells = column.text().take(absent).to_pylist() if len(absent) else []
    first = next((index for index, cell in zip(absent, cells, strict=True) if is_clock(cell.strip())), None)
    return "" if first is None else f"{column.cite(int(first))}, which counts as no date"


def read_times(column: Column, notation: Notation) -> np.ndarray:
    """Each row's seconds since midnight, NaN where they are missing."""
    texts, _ = column.distinct()
    # Beside 1:02:10, the 59 of 59:30 cannot be hours.
    one_form = len({text.count(":") for text in texts if ":" in text}) == 1
    parse = _time_or_duration if one_form else time_of_day
    return column.parsed(parse, lambda text: is_gap(text, notation.missing), "a time of day")


def _time_or_duration(text: str) -> float:
    match = _ELAPSED.fullmatch(text)
    return 3600 * int(match[1]) + time_of_day(f"0{match[2]}") if match else time_of_day(text)


def read_dates(column: Column, notation: Notation, learned: str | None = None) -> Dates:
    """Read dates in the order that the user gave, else the only possible one, else the `learned` one."""
    if (values := _standard_dates(column)) is not None and not notation.missing:
        return Dates(values, None)
    texts, places = column.distinct()
    filled = np.array([not (is_gap(text, notation.missing) or is_clock(text)) for text in texts], bool)
    readings = np.array([_readings(text) for text in texts]).reshape(-1, len(ORDERS))
    readings[~filled] = np.nan
    by_order = dict(zip(ORDERS, readings.T, strict=True))
    impossible = filled & np.isnan(readings).all(axis=1)
    if impossible.any():
        raise column.error(
            impossible[places], "which is not a date: write it as 2024-01-31 or leave it empty"
        )
    if not any(_YEAR_LAST.match(text) for text in texts):
        return Dates(by_order["dmy"][places], None)

    orders = [notation.date_order] if notation.date_order else _plausible_orders(texts, learned)
    failures = {order: filled & np.isnan(by_order[order]) for order in orders}
    possible = [order for order in orders if not failures[order].any()]
    if not possible:
        order = min(orders, key=lambda order: failures[order].sum())
        why = "--date-order says" if notation.date_order else "the column's other dates are"
        raise column.error(failures[order][places], f"which is not a date with the {ORDERS[order]}, as {why}")
    if learned in possible:
        possible = [learned]
    differ = filled & np.any([by_order[order] != by_order[possible[0]] for order in possible], axis=0)
    if differ.any():
        meanings = " or ".join(ORDERS[order] for order in possible)
        problem = f"which may be {meanings}: say which with --date-order {' or '.join(possible)}"
        raise AmbiguousDatesError(*column.error(differ[places], problem).args)
    return Dates(by_order[possible[0]][places], possible[0] if len(possible) == 1 else None)


def _standard_dates(column: Column) -> np.ndarray | None:
    """The fast way, for timestamps and ISO 8601 text."""
    cells = column.cells
    if column.is_text:
        try:
            blank = pc.is_in(cells, pa.array(list(BLANKS), cells.type))
            cells = pc.if_else(blank, pa.scalar(None, cells.type), cells)
            zoned = pc.any(pc.match_substring_regex(cells[:10], r":\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)$")).as_py()
            cells = cells.cast(pa.timestamp("us", "UTC" if zoned else None))
        except pa.ArrowInvalid:
            return None
    if not pa.types.is_timestamp(cells.type):
        return None
    ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy()
    return np.asarray(ticks / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit])


def _plausible_orders(texts: list[str], learned: str | None) -> list[str]:
    """24/01/31 may start with its year, which is worth asking only if the last field changes faster."""
    fields = [match.groups() for match in map(_YEAR_LAST.match, texts) if match]
    year_first = len({field[0] for field in fields}) < len({field[3] for field in fields})
    return list(ORDERS) if year_first or learned == "ymd" else ["dmy", "mdy"]


def _readings(text: str) -> tuple[float, ...]:
    """The cell's seconds under each of ORDERS, NaN where that is impossible."""
    if len(text) > 60:
        return _NO_DATE
    if match := _YEAR_AFTER_TIME.fullmatch(text):
        text = match.expand(r"\1 \3 \2")
    match = _ENDS_WITH_TIME.fullmatch(text)
    if not match:
        return _midnights(text)
    time = time_of_day(match[2])
    return tuple(midnight + time for midnight in _midnights(match[1]))


@lru_cache(maxsize=1 << 14)
def _midnights(text: str) -> tuple[float, ...]:
    text = _WEEKDAY.sub("", text.lower())
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, *_ = [*(field for field in match.groups() if field and field.isdecimal()), "1"]
        return (_midnight(year, month, day),) * len(ORDERS)
    if match := _YEAR_LAST.fullmatch(text):
        first, _, second, last = match.groups()
        year_first = _midnight(first, second, last) if len(first) == len(last) == 2 else math.nan
        return _midnight(last, second, first), _midnight(last, first, second), year_first
    if match := _MONTH_AND_YEAR.fullmatch(text):
        return (_midnight(match[2], match[1], 1),) * len(ORDERS)
    for pattern in _NAMED:
        if (match := pattern.fullmatch(text)) and match["m"] in _MONTHS:
            return (_midnight(match["y"], _MONTHS[match["m"]], match["d"] or 1),) * len(ORDERS)
    return _NO_DATE


def _midnight(year: str, month: str | int, day: str | int) -> float:
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # as in POSIX
    try:
        return float((date(century + int(year), int(month), int(day)) - date(1970, 1, 1)).days * DAY)
    except ValueError:
        return math.nan
