"""How a table's columns are given to an exported model: one number each, with no text to parse."""

from __future__ import annotations

from collections.abc import Iterator

from mlpcore.base.text import printable
from mlpcore.tables.cells.dates import missing_dates
from mlpcore.tables.cells.numbers import Notation, missing_codes
from mlpcore.tables.cells.zones import NO_ZONE
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.features.columns import ColumnEncoding

MAX_LISTED_CATEGORIES = 12

_MEANINGS = {
    "boolean": "1 for true or yes, 0 for false or no",
    "date": "seconds since 1970-01-01 00:00",
    "time": "seconds since midnight",
    "address": "an IPv4 address as its 32-bit number; IPv6 as 2**32 plus its first 48 bits",
}


def numbered_categories(column: ColumnEncoding) -> list[int]:
    """Categories such as postcodes go in as themselves, which is what a caller would expect."""
    if all(
        key.isascii() and key.removeprefix("-").isdecimal() and len(key) < 16 for key in column.categories
    ):
        numbers = list(map(int, column.categories))
        return numbers if len(set(numbers)) == len(numbers) else []
    return []


def is_given_by_place(column: ColumnEncoding) -> bool:
    return column.kind == "category" and not numbered_categories(column)


def codes_for_missing(column: ColumnEncoding, notation: Notation) -> list[float]:
    """The numbers that mean "no value" in this column. A category's place, 1 for true and 0 never do."""
    if column.kind == "date":
        return missing_dates(notation) if column.zone == NO_ZONE else []
    codes = missing_codes(notation)
    if column.kind == "boolean":
        return [code for code in codes if code not in (0, 1)]
    return codes if column.kind == "number" or numbered_categories(column) else []


def described_columns(encoding: TableEncoding) -> str:
    lines = ["with NaN for a missing value."]
    if any(column.kind != "number" for column in encoding.columns):
        lines[0] += " Give each column as the number described, not as text."
    lines += (printable(f"  {i} {own.name}: {meaning(own)}") for i, own in enumerate(encoding.columns))
    return "\n".join(lines)


def meaning(column: ColumnEncoding) -> str:
    """Which number stands for a cell."""
    if is_given_by_place(column):
        places = [f"{i} for {name}" for i, name in enumerate(column.spellings[:MAX_LISTED_CATEGORIES])]
        if len(column.categories) > MAX_LISTED_CATEGORIES:
            places.append(f"and so on for all {len(column.categories):,} that the file lists")
        return ", ".join([*places, "-1 for any other"])
    words = _MEANINGS.get(column.kind, "the number")
    if column.kind in ("date", "time") and column.zone is not None:
        words += ", by the local clock" if column.zone == NO_ZONE else " UTC"
    elif column.kind == "date":
        words += " UTC"
    return f"{words}, in {column.unit}" if column.unit else words


def long_lists(encoding: TableEncoding) -> Iterator[str]:
    """For each column whose categories `meaning` cuts short, all of them, a line each."""
    for i, column in enumerate(encoding.columns):
        if is_given_by_place(column) and len(column.categories) > MAX_LISTED_CATEGORIES:
            places = (f"  {place} {name}" for place, name in enumerate(column.spellings))
            yield "\n".join(map(printable, [f"The categories of column {i}, {column.name}:", *places]))
