"""The options for reading a table. This module needs no optional package."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TableOptions:
    """What the user said about a training table. Columns go by name or 1-based number."""

    task: str | None = None  # "classification" or "regression"
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    missing: Sequence[str] = ()  # further words or codes that mean "no value"
    date_order: str | None = None
    decimal: str | None = None
    split_by: str | None = None
    encoding: str | None = None  # the character encoding of a text file
