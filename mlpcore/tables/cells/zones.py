"""Turn clock times into UTC, so that one instant has one value however its zone is written.

A column's zone is a name such as "Asia/Tokyo", an offset such as "+09:00", NO_ZONE or SEVERAL_ZONES.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from mlpcore.base.patterns import lazy_pattern
from mlpcore.tables.cells.odd import OddCells
from mlpcore.tables.clocks import instants_of
from mlpcore.tables.table import Column

NO_ZONE = ""
SEVERAL_ZONES = "several"  # text that spans a change to summer time shows two offsets and no name
OFFSET = r"(?:z|utc|gmt)? ?(?:[-+]\d\d:?(?:\d\d)?)?"  # matches the empty text too

_SIGNED = lazy_pattern(r"([-+])(\d\d):?(\d\d)?$")


class Instants(NamedTuple):
    """A column of dates or times of day."""

    values: np.ndarray  # seconds, in UTC if the column has a zone; NaN where missing or odd
    clock: np.ndarray  # the same, as the local clock showed them
    zone: str
    odd: OddCells
    order: str | None = None  # of day and month, if a cell needed one


def offset_seconds(text: str) -> float:
    """How far a match of OFFSET is ahead of UTC, or NaN if it is empty."""
    if match := _SIGNED.search(text):
        return (3600 * int(match[2]) + 60 * int(match[3] or 0)) * (-1 if match[1] == "-" else 1)
    return 0.0 if text.strip() else math.nan


def in_utc(
    column: Column, clock: np.ndarray, offsets: np.ndarray, odd: OddCells, learned: str | None
) -> Instants:
    """Subtract each cell's offset. A cell without one is in the zone of training, or else of its column.

    Where that zone is unknown the cell is odd, and so is one with an offset if training had no zone.
    """
    filled = ~np.isnan(clock)
    zoned = filled & ~np.isnan(offsets)
    zone = _zone_of(column, offsets[zoned]) if learned is None else learned
    bare = filled & ~zoned
    if zone == NO_ZONE:
        unplaced = OddCells.of(column, zoned, "which has a time zone, though training's times had none")
        values = np.where(zoned, np.nan, clock)
    elif zone == SEVERAL_ZONES:
        others = "the column's other" if learned is None else "training's"
        unplaced = OddCells.of(column, bare, f"which has no time zone, though {others} times have offsets")
        values = clock - offsets
    else:
        unplaced, values = OddCells(np.zeros(len(clock), bool)), clock - offsets
        if bare.any():
            values[bare] = _from_zone(clock[bare], zone)
    if learned is not None:
        unplaced.check()  # these are real times, so a model that is used to odd cells must not drop them
    return Instants(values, clock, zone, odd | unplaced)


def lone_instant(clock: float, offset: float, learned: str | None) -> float:
    """What `in_utc` gives for one cell that has an offset just if training's had. NaN for any other."""
    if learned:
        return clock - offset
    return clock if math.isnan(offset) else math.nan


def _zone_of(column: Column, offsets: np.ndarray) -> str:
    if name := column.zone:
        return str(name)
    if not len(offsets):
        return NO_ZONE
    if np.ptp(offsets):
        return SEVERAL_ZONES
    hours, minutes = divmod(int(abs(offsets[0])) // 60, 60)
    return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"


def _from_zone(clock: np.ndarray, zone: str) -> np.ndarray:
    if _SIGNED.match(zone):
        return clock - offset_seconds(zone)
    whole = np.floor(clock)
    return instants_of(whole, zone) + (clock - whole)
