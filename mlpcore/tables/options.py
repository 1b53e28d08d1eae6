"""The options for reading a table. This module needs no optional package."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from mlpcore.base.options import declare


@dataclass(frozen=True)
class TableOptions:
    """What the user said about a training table. Columns go by name or 1-based number."""

    task: str | None = declare("classification to predict a label, or regression for a value", "TASK")
    ignore: Sequence[str] = declare("leave these columns out", "COLUMNS", default=())
    categorical: Sequence[str] = declare("read these columns as categories", "COLUMNS", default=())
    numeric: Sequence[str] = declare("read these columns as numbers", "COLUMNS", default=())
    text: Sequence[str] = declare("read these columns as free text", "COLUMNS", default=())
    missing: Sequence[str] = declare("a cell that means 'unknown', such as -200", "VALUE", default=())
    weight: str | ArrayLike | None = declare("how much each row counts", "COLUMN")  # noqa: RUF009
    split_by: str | None = declare("judge on later rows, or on whole groups", "COLUMN")
    date_order: str | None = declare("dmy, mdy or ymd, for a date such as 01/02/03", "ORDER")
    decimal: str | None = declare(". or , for a number such as 1,234", "MARK")
    encoding: str | None = declare(
        "a text file's character encoding, such as cp1252 (default: UTF-8)", "NAME"
    )
