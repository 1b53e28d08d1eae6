"""Read dates as seconds since 1970, never guessing between day-first and month-first.

The patterns are our own because dateutil and pandas' mixed format take about eight times as long, and
swap day and month until a cell fits.
"""

from __future__ import annotations

import math
import re
from datetime import date
from functools import lru_cache

import numpy as np

from mlpcore.base.patterns import lazy_pattern
from mlpcore.base.wording import option
from mlpcore.tables.arrow import pa, pc
from mlpcore.tables.cells.missing import BLANKS, is_gap
from mlpcore.tables.cells.numbers import Notation
from mlpcore.tables.cells.odd import OddCells
from mlpcore.tables.cells.times import CLOCK, DAY, is_time, time_of_day, typed_seconds
from mlpcore.tables.cells.zones import Instants, in_utc, offset_seconds
from mlpcore.tables.clocks import local_clock
from mlpcore.tables.table import Column, TableError, shown

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_ENDS_WITH_TIME = lazy_pattern(rf"(.{{6,}}?)(?:T|(?<=/\d{{4}}):|,? (?:at )?)({CLOCK})", re.I)
_YEAR_AFTER_TIME = lazy_pattern(r"(.+) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})")  # as the date command writes
_WEEKDAY = lazy_pattern(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_MONTH_AND_YEAR = lazy_pattern(r"(\d\d?)[-/]((?:19|20)\d\d)")
_YEAR_FIRST = lazy_pattern(
    r"(\d{4})([-/.])(\d\d?)\2(\d\d?)|((?:19|20)\d\d)(\d\d)(\d\d)|((?:19|20)\d\d)[-/](\d\d)"
)
_YEAR_LAST = lazy_pattern(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: number for number, name in enumerate(_NAMES.split(), 1) for n in (3, 4, 9)}
_NAMED = [
    lazy_pattern(pattern.replace("~", "[-/ .,]*").replace("DAY", r"(?P<d>\d\d?)(?:st|nd|rd|th)?"))
    for pattern in (
        r"DAY~(?P<m>[a-z]+)~(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]+)~DAY[-/ .,]+(?P<y>\d{4}|\d\d)",
        r"(?P<y>\d{4})~(?P<m>[a-z]+)~DAY",
        r"(?P<m>[a-z]+)~(?P<y>\d{4})(?P<d>)",
    )
]
_NO_DATE = (math.nan,) * (len(ORDERS) + 1)


class AmbiguousDatesError(TableError):
    """Every date in a column can be read both day first and month first."""


def check_order(order: str | None) -> str | None:
    """One of ORDERS, from any usual way to say it."""
    if order is None:
        return None
    word = re.sub(r"[^a-z]|first", "", str(order).lower())
    word = {"day": "dmy", "month": "mdy", "year": "ymd"}.get(word, word)
    if word not in ORDERS:
        raise ValueError(f"{option('date_order')} must be dmy, mdy or ymd, not {shown(order)}")
    return word


def is_date(text: str) -> bool:
    return not all(map(math.isnan, _readings(text)[:-1]))


def is_clock(text: str) -> bool:
    """Whether a cell among dates is only a time, as live feeds write for today. Its date is unknown."""
    return ":" in text[:3] and is_time(text)


def missing_dates(notation: Notation) -> list[float]:
    """The clock times of the user's words for "no value", such as 1900-01-01, that name one date."""
    if notation.version == 1:
        return []
    readings = (np.array(_readings(word.upper())[:-1]) for word in sorted(notation.missing))
    distinct = (np.unique(own[~np.isnan(own)]) for own in readings)
    return [float(own[0]) for own in distinct if len(own) == 1]


def read_dates(
    column: Column, notation: Notation, order: str | None = None, zone: str | None = None
) -> Instants:
    """Read dates in the order that the user gave, else the only possible one, else training's `order`."""
    if (standard := _standard_dates(column, notation)) is not None:
        (clock, offsets), odd, order = standard, OddCells(np.zeros(len(column), bool)), None
    else:
        clock, offsets, odd, order = _written_dates(column, notation, order)
    if codes := missing_dates(notation):
        clock = np.where(np.isin(clock, codes), np.nan, clock)
    return in_utc(column, clock, offsets, odd, zone)._replace(order=order)


def lone_date(text: str, order: str | None) -> tuple[float, float]:
    """A tidied cell's clock time in training's `order`, and its offset. The time is NaN if in doubt."""
    *clocks, offset = _readings(text)
    if order:
        return clocks[list(ORDERS).index(order)], offset
    return clocks[0] if clocks[0] == clocks[1] == clocks[2] else math.nan, offset


def _standard_dates(column: Column, notation: Notation) -> tuple[np.ndarray, np.ndarray] | None:
    """The fast way to clock times and offsets, for timestamps and ISO 8601 text. None for other cells."""
    cells, offsets = column.cells, np.full(len(column), np.nan)
    if not column.in_arrow:
        return None
    if pa.types.is_timestamp(cells.type):
        if cells.type.tz is None:
            return typed_seconds(cells), offsets
        clock = typed_seconds(local_clock(cells))
        return clock, np.rint(clock - typed_seconds(cells))
    if not column.is_text:
        return None
    blank = pc.is_in(cells, pa.array([*BLANKS, *notation.missing], cells.type))
    cells = pc.if_else(blank, pa.scalar(None, cells.type), cells)
    zoned = pc.any(pc.match_substring_regex(cells[:10], r":\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)$")).as_py()
    try:
        seconds = typed_seconds(cells.cast(pa.timestamp("us", "UTC" if zoned else None)))
    except pa.ArrowInvalid:
        return None
    if not zoned:
        return seconds, offsets
    ends = pc.utf8_slice_codeunits(column.cells, -6).combine_chunks().dictionary_encode()
    offsets = np.array(list(map(offset_seconds, ends.dictionary.to_pylist())))[ends.indices.to_numpy()]
    return seconds + offsets, offsets


def _written_dates(
    column: Column, notation: Notation, learned: str | None
) -> tuple[np.ndarray, np.ndarray, OddCells, str | None]:
    """Each row's clock time and offset, the odd cells, and the order if only one is possible."""
    texts, places = column.distinct()
    gaps = np.array([is_gap(text, notation.missing) for text in texts], bool)
    readings = np.array([_readings(text) for text in texts]).reshape(-1, len(_NO_DATE))
    readings[gaps] = np.nan
    *clocks, offsets = readings[places].T
    by_order = dict(zip(ORDERS, clocks, strict=True))
    dated = ~np.isnan(clocks).all(axis=0)
    odd = OddCells.of(column, ~dated & ~gaps[places], "which is not a date such as 2024-01-31")
    if not any(_YEAR_LAST.match(_WEEKDAY.sub("", text.lower())) for text in texts):
        return by_order["dmy"], offsets, odd, None

    orders = [notation.date_order] if notation.date_order else _plausible_orders(texts, learned)
    failures = {order: dated & np.isnan(by_order[order]) for order in orders}
    fewest = min(failed.sum() for failed in failures.values())
    possible = [order for order in orders if failures[order].sum() == fewest]
    if learned in possible:
        possible = [learned]
    chosen = possible[0]
    why = f"{option('date_order')} says" if notation.date_order else "the column's other dates are"
    misfits = OddCells.of(
        column, failures[chosen], f"which is not a date with the {ORDERS[chosen]}, as {why}"
    )
    # A misfit may be a slip, but if the evidence for the order is not far greater, two orders are mixed.
    if misfits and not notation.date_order and 10 * fewest > max(own.sum() for own in failures.values()):
        raise misfits.error()
    differ = np.any([np.abs(by_order[order] - by_order[chosen]) > 0 for order in possible], axis=0)
    if differ.any():
        meanings = " or ".join(ORDERS[order] for order in possible)
        advice = " or ".join(option("date_order", order) for order in possible)
        raise AmbiguousDatesError(*column.error(differ, f"which may be {meanings}: say {advice}").args)
    return by_order[chosen], offsets, odd | misfits, chosen if len(possible) == 1 else None


def _plausible_orders(texts: list[str], learned: str | None) -> list[str]:
    """24/01/31 may start with its year, which is worth asking only if the last field changes faster."""
    fields = [match.groups() for match in map(_YEAR_LAST.match, texts) if match]
    year_first = len({field[0] for field in fields}) < len({field[3] for field in fields})
    return list(ORDERS) if year_first or learned == "ymd" else ["dmy", "mdy"]


def _readings(text: str) -> tuple[float, ...]:
    """The cell's clock time under each of ORDERS, NaN where that is impossible, and then its offset."""
    if len(text) > 60:
        return _NO_DATE
    if match := _YEAR_AFTER_TIME.fullmatch(text):
        text = match.expand(r"\1 \3 \2")
    match = _ENDS_WITH_TIME.fullmatch(text)
    if not match:
        return (*_midnights(text), math.nan)
    time, offset = time_of_day(match[2])
    return (*(midnight + time for midnight in _midnights(match[1])), offset)


@lru_cache(maxsize=1 << 14)
def _midnights(text: str) -> tuple[float, ...]:
    text = _WEEKDAY.sub("", text.lower())
    if match := _YEAR_LAST.fullmatch(text):
        first, _, second, last = match.groups()
        year_first = _midnight(first, second, last) if len(first) == len(last) == 2 else math.nan
        return _midnight(last, second, first), _midnight(last, first, second), year_first
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, *_ = [*(field for field in match.groups() if field and field.isdecimal()), "1"]
        return (_midnight(year, month, day),) * len(ORDERS)
    if match := _MONTH_AND_YEAR.fullmatch(text):
        return (_midnight(match[2], match[1], 1),) * len(ORDERS)
    for pattern in _NAMED:
        if (match := pattern.fullmatch(text)) and match["m"] in _MONTHS:
            return (_midnight(match["y"], _MONTHS[match["m"]], match["d"] or 1),) * len(ORDERS)
    return (math.nan,) * len(ORDERS)


def _midnight(year: str, month: str | int, day: str | int) -> float:
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # as in POSIX
    try:
        return float((date(century + int(year), int(month), int(day)) - date(1970, 1, 1)).days * DAY)
    except ValueError:
        return math.nan
