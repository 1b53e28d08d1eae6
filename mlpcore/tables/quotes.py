"""Read daily stock quotes as Nasdaq and Yahoo publish them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mlpcore.base.notes import warn
from mlpcore.extras import require
from mlpcore.tables.cells.dates import check_order, is_clock, read_dates
from mlpcore.tables.cells.numbers import notation_of, read_numbers
from mlpcore.tables.frames import as_datetimes
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.sources import open_table
from mlpcore.tables.table import Column, Table, TableError, listed, shown

if TYPE_CHECKING:
    import pandas as pd

_NAMES = {
    "date": ("date", "datetime", "timestamp"),
    "open": ("open",),
    "high": ("high",),
    "low": ("low",),
    "close": ("close", "close/last", "close*", "last"),  # never the adjusted close: the open is not adjusted
    "volume": ("volume", "vol", "vol."),
}


def read_quotes(
    source: object, *, date_order: str | None = None, decimal: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Open, high, low, close and volume, indexed by the exchange's own date, oldest first.

    Rows that have a clock time for a date, lack a figure or repeat another are skipped with a warning.
    """
    expected = Expected([name for names in _NAMES.values() for name in names])
    table = open_table(source, expected, encoding=encoding, skip_ragged=True)
    notation = notation_of(table, decimal=decimal, date_order=check_order(date_order))
    texts, places = _column(table, "date").distinct()
    live = np.array([is_clock(text) for text in texts], bool)[places]
    table = table.skipping(live, "row", "with a clock time for a date")
    dates = _column(table, "date")
    instants = read_dates(dates, notation)
    instants.odd.refuse()
    days = instants.clock
    fields = list(_NAMES)[1:]
    figures = np.column_stack([read_numbers(_column(table, field), notation).values for field in fields])
    for index, field in enumerate(fields):
        # A future's price can be negative, as oil's was in April 2020. Feeds write 0 for a missing price.
        wrong = figures[:, index] < 0 if field == "volume" else figures[:, index] == 0
        if wrong.any():
            raise _column(table, field).error(wrong, f"which cannot be a day's {field}")

    complete = np.flatnonzero(~np.isnan(days) & ~np.isnan(figures).any(axis=1))
    rows = complete[np.argsort(days[complete], kind="stable")]
    repeats = np.diff(days[rows], prepend=np.nan) == 0
    conflicts = rows[repeats & np.diff(figures[rows], axis=0, prepend=np.nan).any(axis=1)]
    if len(conflicts):
        raise dates.error(np.isin(np.arange(len(table)), conflicts), "as does another row with other figures")
    rows = rows[~repeats]
    unused = ~np.isin(np.arange(len(table)), rows)
    warn(table.skipping(unused, "row", "with a missing figure or a repeated day").notes)
    frame = require("pandas", extra="tables").DataFrame(figures[rows], as_datetimes(days[rows]), fields)
    return frame.rename_axis("date")


def _column(table: Table, field: str) -> Column:
    for index in table.locate(_NAMES[field]):
        if index is not None:
            return table.column(index)
    raise TableError(f"{table.source} has no column {shown(field)}: its columns are {listed(table.names)}")
