"""Decide what a column holds, and read it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mlpcore.tables.addresses import is_address, read_addresses
from mlpcore.tables.cells.categories import TRUTH, Categories, read_categories, truth_values
from mlpcore.tables.cells.dates import ORDERS, clock_remark, is_date, is_time, read_dates, read_times
from mlpcore.tables.cells.missing import is_gap
from mlpcore.tables.cells.numbers import (
    SAMPLE_ROWS,
    Notation,
    Numbers,
    odd_number_error,
    plain_numbers,
    read_numbers,
    scan_numbers,
    screened,
    take_apart,
)
from mlpcore.tables.table import CellError, Column, shown, tidy

ROW_NUMBER = "a row number"

_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|idx|index|key|no|nr|phone|row|unnamed: \d+|#)\.?$|^id[\W_]"
    r"|(account|card|customer|invoice|order|phone|serial).?(number|no)$)|[a-z]I[dD]$"
)
# Names that no quantity has, unlike "tickets", "invoice total" or "NO".
_CODE = re.compile(r"(?i:((^|[\W_])(id|zip|sku|seat)|(?<!of )code|address|[\W_]no\.?)$)|[a-z](I[dD]|No)$")
_MEASURE = re.compile(r"(?i)year|month|week|day|hour|time|date|age|step|period|^[txn]$")
_DATE_NAME = re.compile(r"(?i)date|datum|day|_at$|_on$")
_HEDGE = re.compile(r"(?i)([<>~=\u2248\u2264\u2265]+|about|approx\.?|ca\.?) ?")
_FEW = 12  # different values


@dataclass(frozen=True)
class ParsedColumn:
    """A column's kind and values."""

    kind: str  # number, boolean, category, date, time or address
    values: np.ndarray  # float64; NaN where missing
    unit: str = ""
    date_order: str | None = None
    categories: Categories | None = None
    remark: str = ""  # anything about the reading that the user should check


def recognise(column: Column, notation: Notation, kind: str | None = None) -> ParsedColumn:
    """Read a column as what most of its cells are, or as the `kind` "number" or "category"."""
    if kind == "category" or pa.types.is_boolean(column.cells.type):
        return _as_categories(column, notation)
    if kind == "number":
        return _as_numbers(read_numbers(column, notation))
    if pa.types.is_timestamp(column.cells.type):
        return _as_dates(column, notation)
    try:
        return _by_its_cells(column, notation)
    except CellError as error:
        advice = "or use --missing for that word, or --categorical or --ignore for the column"
        raise CellError(f"{error}, {advice}") from None


def _by_its_cells(column: Column, notation: Notation) -> ParsedColumn:
    if (values := plain_numbers(column, notation)) is not None:
        if _all_between(values, 1900_01_01, 2099_12_31) and all(map(is_date, _sample(column, notation))):
            return _as_dates(column, notation)
        # A spreadsheet counts days from 1900: these are the years 1927 to 2091, or 2000 to 2036.
        serial = _all_between(
            values, *((10_000, 70_000) if _DATE_NAME.search(column.name) else (36_526, 50_000))
        )
        remark = "if these are a spreadsheet's dates, format them as dates" if serial else ""
        return ParsedColumn("number", screened(column, values, notation), remark=remark)
    cells = _sample(column, notation)
    if _mostly(is_address, cells):
        return ParsedColumn("address", read_addresses(column, notation))
    if _mostly(_is_version, cells) or all(map(_is_season, cells)):
        return _as_categories(column, notation)
    if _mostly(is_date, cells):
        return _as_dates(column, notation)
    if _mostly(is_time, cells):
        return ParsedColumn("time", read_times(column, notation))
    numeric = [cell for cell in cells if take_apart(cell)]
    words = set(cells).difference(numeric)
    if len(words) > _FEW:
        numeric += filter(_is_hedged, cells)
    # Measurements beside a word or two, such as "not taken", are numbers however often the word comes.
    if 2 * len(numeric) >= len(cells) or len(set(numeric)) > 5 * len(words) + 5:
        return _as_numbers_or_codes(column, notation)
    return _as_categories(column, notation)


def _all_between(values: np.ndarray, low: float, high: float) -> bool:
    return not ((values < low) | (values > high)).any() and not np.isnan(values).all()


def _is_version(text: str) -> bool:
    """Such as 2.0.11. Most dates have a day of two digits, and monthly ones look like 1.3.24."""
    return re.fullmatch(r"\d\.\d\d?\.\d\d?", text) is not None and not re.match(r"1\.\d+\.[2-9]\d", text)


def _is_season(text: str) -> bool:
    """2010-11 is a season if 2011-12 and 2012-13 are its only company."""
    match = re.fullmatch(r"(\d{4})[-/](\d\d)", text)
    return match is not None and (int(match[1]) + 1) % 100 == int(match[2])


def _is_hedged(text: str) -> bool:
    """Such as <0.5, ~12 or about 12."""
    match = _HEDGE.match(text)
    return match is not None and take_apart(text[match.end() :]) is not None


def why_unusable(name: str, found: ParsedColumn) -> str | None:
    """Why a column would teach a network nothing that holds for new rows, if so."""
    filled = found.values[~np.isnan(found.values)]
    if found.categories is not None and found.kind == "category":
        counts = np.bincount(filled.astype(np.intp))
        once = int((counts == 1).sum())
        words = np.mean([spelling.count(" ") + 1 for spelling in found.categories.spellings[:1000]] or [0])
        if words >= 5 and 3 * once >= len(counts):
            return "free text"
        if len(filled) >= 10 and 2 * len(counts) > len(filled) and 2 * counts[counts > 2].sum() < len(filled):
            return "free text" if words >= 3 else "an identifier"
    if found.kind == "number" and len(filled) >= 3 and not found.unit and is_whole(filled):
        steps = np.diff(filled)
        counts_rows = filled[0] in (0, 1, 2) and steps.min() >= 1 and steps.mean() < 1.5 and len(filled) >= 10
        if counts_rows and not _MEASURE.search(name):
            return ROW_NUMBER
        if _IDENTIFIER.search(name) and len(np.unique(filled)) > 0.9 * len(filled):
            return "an identifier"
    return None


def is_whole(values: np.ndarray) -> bool:
    """Whether all values, of which none is NaN, are integers."""
    return all(bool((part == np.rint(part)).all()) for part in (values[:100], values))


def _sample(column: Column, notation: Notation) -> list[str]:
    """Some filled cells, looking further in a column that is mostly empty."""
    for size in (SAMPLE_ROWS, 30 * SAMPLE_ROWS, len(column)):
        cells = (tidy(cell) for cell in column.sample(size).text().to_pylist() if cell)
        filled = [cell for cell in cells if not is_gap(cell, notation.missing)]
        if len(filled) >= 30 or size >= len(column):
            break
    return filled[:: len(filled) // SAMPLE_ROWS + 1]


def _mostly(test: Callable[[str], bool], cells: list[str]) -> bool:
    return 2 * sum(map(test, cells)) > len(cells)


def _as_numbers(numbers: Numbers) -> ParsedColumn:
    return ParsedColumn("number", numbers.values, numbers.unit, remark=numbers.remark)


def _as_dates(column: Column, notation: Notation) -> ParsedColumn:
    dates = read_dates(column, notation)
    remarks = [ORDERS.get(dates.order or ""), clock_remark(column, dates.values)]
    return ParsedColumn("date", dates.values, date_order=dates.order, remark=", ".join(filter(None, remarks)))


def _as_categories(column: Column, notation: Notation, remark: str = "") -> ParsedColumn:
    found = read_categories(column, notation)
    if {TRUTH.get(key) for key in found.keys} == {0, 1} and not all(map(str.isdecimal, found.keys)):
        return ParsedColumn("boolean", truth_values(found), categories=found)
    return ParsedColumn("category", found.codes, categories=found, remark=remark)


def _as_numbers_or_codes(column: Column, notation: Notation) -> ParsedColumn:
    """Odd cells among numbers are an error, unless they are so regular that the column must hold codes."""
    numbers = scan_numbers(column, notation)
    if not numbers.odd.any():
        return _as_numbers(numbers)
    texts, places = column.distinct()
    odd_places, odd_counts = np.unique(places[numbers.odd], return_counts=True)
    values = numbers.values[~np.isnan(numbers.values)]
    share = odd_counts.sum() / (odd_counts.sum() + len(values))
    written = [take_apart(texts[place]) for place in odd_places]
    units = {number.unit for number in written if number}
    n_words = sum(not _is_hedged(texts[place]) for place in odd_places) - sum(map(bool, written))
    levels = max(len(np.unique(values)), len(odd_places)) <= _FEW and odd_counts.max() >= 3  # 0, 1, 2, 3+
    codes = len(odd_places) > _FEW and (len(units) > 4 or 2 * n_words > len(written))  # 113803, PC 17599
    named = _CODE.search(column.name)  # 536365, C536379
    if not (is_whole(values) and (named or (levels and share >= 0.02) or (codes and share >= 0.1))):
        raise odd_number_error(column, numbers)
    return _as_categories(column, notation, f"not numbers, because {column.cite(int(numbers.odd.argmax()))}")


def suspect_code(name: str, values: np.ndarray) -> str | None:
    """A hint if an extreme such as -200 or 9999 is frequent and far from all else."""
    for extreme in (values.min(), values.max()):
        if re.fullmatch(r"-?9{2,}|-[1-9]0{2,}", f"{extreme:.10g}"):
            rest = values[values != extreme]
            count = len(values) - len(rest)
            if count > 2 and len(rest) > 2 and np.abs(rest - extreme).min() > 0.5 * abs(extreme):
                advice = f"if that means no value, use --missing {extreme:.0f}"
                return f"{shown(name)} is {extreme:.0f} in {count:,} rows: {advice}"
    return None
