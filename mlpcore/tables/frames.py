"""`read_table`: the reader behind `fit`, for programs that build their own network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mlpcore.base.notes import warn
from mlpcore.extras import require
from mlpcore.tables.answers import labelled
from mlpcore.tables.cells.dates import check_order
from mlpcore.tables.cells.numbers import notation_of
from mlpcore.tables.cells.recognise import ParsedColumn, recognise
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.sources import open_table

if TYPE_CHECKING:
    import pandas as pd


def read_table(
    source: object,
    columns: Sequence[str] | None = None,
    *,
    numeric: Sequence[str] = (),
    missing: Sequence[str] = (),
    date_order: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A DataFrame of all columns, or of those named, indexed by the rows' numbers in the file.

    Numbers, booleans, IP addresses and times of day (in seconds) become floats, dates become datetime64,
    and the rest becomes text with one spelling for each value. The `numeric` columns must hold numbers.
    Skipped rows are reported as warnings.
    """
    table = open_table(source, Expected(columns or ()), encoding=encoding, skip_ragged=True)
    notation = notation_of(table, decimal=decimal, date_order=check_order(date_order), missing=missing)
    names = table.names if columns is None else columns
    kinds = dict.fromkeys(table.find_all(numeric), "number")
    places = {name: table.find(name) for name in names}
    parsed = {name: recognise(table.column(i), notation, kinds.get(i)) for name, i in places.items()}
    data = {name: _as_array(own) for name, own in parsed.items()}
    warn([*table.notes, *(note for own in parsed.values() for note in own.notes)])
    return require("pandas", extra="tables").DataFrame(data, index=table.rows)


def as_datetimes(seconds: np.ndarray) -> np.ndarray:
    """Seconds since 1970 as datetime64, with NaT for NaN."""
    return np.datetime64(0, "ms") + np.rint(seconds * 1000) * np.timedelta64(1, "ms")


def _as_array(found: ParsedColumn) -> np.ndarray:
    if found.kind == "category" and found.categories:
        return labelled(found.values, found.categories.spellings)
    return as_datetimes(found.values) if found.kind == "date" else found.values
