"""Decide what a column holds, and read it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlpcore.base.sparse import SparseRows
from mlpcore.base.wording import option
from mlpcore.tables.addresses import is_address, read_addresses
from mlpcore.tables.cells.categories import (
    Categories,
    is_boolean,
    is_padded,
    read_categories,
    truth_values,
    zeros_matter,
)
from mlpcore.tables.cells.dates import ORDERS, is_date, read_dates
from mlpcore.tables.cells.missing import is_gap
from mlpcore.tables.cells.numbers import (
    SAMPLE_ROWS,
    Notation,
    Numbers,
    plain_numbers,
    scan_numbers,
    screened,
)
from mlpcore.tables.cells.odd import FEW_ODD, OddCells
from mlpcore.tables.cells.times import counts_days, is_time, read_times
from mlpcore.tables.cells.written import take_apart
from mlpcore.tables.table import CellError, Column, tidy

# Names that no quantity has, unlike "tickets", "invoice total" or "NO".
_CODE = re.compile(r"(?i:((^|[\W_])(id|zip|sku|seat)|(?<!of )code|address|[\W_]no\.?)$)|[a-z](I[dD]|No)$")
_DATE_NAME = re.compile(r"(?i)date|datum|day|_at$|_on$")
_HEDGE = re.compile(r"(?i)([<>~=\u2248\u2264\u2265]+|about|approx\.?|ca\.?) ?")
_LETTERED = re.compile(r"[^\W\d_]")
_FEW = 12  # different values
_FEWEST_PADDED = 0.01  # of the rows


class MixedColumnError(CellError):
    """A column has too many odd cells to be read as its kind, and too few repeats for categories."""

    def __init__(self, *columns: OddCells) -> None:
        named = "; ".join(f"{odd.where}: {odd.example()}" for odd in columns)
        super().__init__(
            f"{named}. That is too many to read as missing unasked: correct them, name the words with"
            f" {option('missing')}, or give the column to {option('numeric')}, {option('categorical')}"
            f" or {option('ignore')}"
        )
        self.columns = columns

    def __reduce__(self) -> tuple[type[CellError], tuple[object, ...]]:
        return CellError, self.args  # the message is already made


@dataclass(frozen=True)
class ParsedColumn:
    """A column's kind and values."""

    kind: str  # number, boolean, category, date, time, address or text
    values: np.ndarray  # float64; NaN where missing or odd
    odd: OddCells
    unit: str = ""
    date_order: str | None = None
    zone: str | None = None
    categories: Categories | None = None
    words: SparseRows | None = None  # of text: the counted hashes of each text, whose place is the value
    remark: str = ""  # how the cells were read. A model saves it, so it never quotes a cell.
    notes: tuple[str, ...] = ()  # what the user should hear. These are never saved.


def recognise(
    column: Column, notation: Notation, kind: str | None = None, tolerance: float = FEW_ODD
) -> ParsedColumn:
    """Read a column as what most of its cells are, or as the `kind` "number" or "category".

    Odd cells count as missing, up to the share `tolerance` of the rows and half of the filled cells. Past
    that, a column of no given kind is read as categories if its cells repeat.
    """
    is_numeric = pa.types.is_integer(column.cells.type) or pa.types.is_floating(column.cells.type)
    is_declared = kind is None and column.categorical and is_numeric
    if kind == "category" or is_declared or pa.types.is_boolean(column.cells.type):
        return _as_categories(column, notation)
    parsed = _as_numbers(scan_numbers(column, notation)) if kind else _by_its_cells(column, notation)
    odd = parsed.odd
    if kind is None and (_too_long_for_floats(column, parsed) or _spells_codes(column, parsed)):
        return _as_categories(column, notation)
    if not odd:
        return parsed
    few = odd.are_few(tolerance) and odd.count <= int(np.count_nonzero(~np.isnan(parsed.values)))
    if kind is None and (_holds_codes(column, parsed, few) or (not few and _repeats(column, parsed))):
        note = f"{odd.where} is read as categories, because {odd.example()}"
        return replace(_as_categories(column, notation), notes=(note,))
    if not few:
        raise odd.error() if kind else MixedColumnError(odd)
    return replace(parsed, notes=(odd.note(),))


def _by_its_cells(column: Column, notation: Notation) -> ParsedColumn:
    if pa.types.is_timestamp(column.cells.type):
        return _as_dates(column, notation)
    if (values := plain_numbers(column, notation)) is not None:
        if pa.types.is_duration(column.cells.type):
            return _as_numbers(screened(column, values, notation))
        if _all_between(values, 1900_01_01, 2099_12_31) and all(map(is_date, _sample(column, notation))):
            return _as_dates(column, notation)
        # A spreadsheet counts days from 1900: these are the years 1927 to 2091, or 2000 to 2036.
        serial = _all_between(
            values, *((10_000, 70_000) if _DATE_NAME.search(column.name) else (36_526, 50_000))
        )
        remark = "if these are a spreadsheet's dates, format them as dates" if serial else ""
        return _as_numbers(screened(column, values, notation)._replace(remark=remark))
    cells = _sample(column, notation)
    if _mostly(is_address, cells):
        return ParsedColumn("address", *read_addresses(column, notation.missing))
    if _mostly(_is_version, cells) or all(map(_is_season, cells)):
        return _as_categories(column, notation)
    if _mostly(is_date, cells):
        return _as_dates(column, notation)
    if _mostly(is_time, cells):
        if any(map(counts_days, cells)):
            return _as_numbers(scan_numbers(column, notation))
        times = read_times(column, notation.missing)
        return ParsedColumn("time", times.values, times.odd, zone=times.zone)
    numeric = [cell for cell in cells if take_apart(cell)]
    words = set(cells).difference(numeric)
    if len(words) > _FEW:
        numeric += filter(_is_hedged, cells)
    # Many different measurements beside a word or two, such as "not taken", are still numbers.
    if 2 * len(numeric) >= len(cells) or len(set(numeric)) > 5 * len(words) + 5:
        return _as_numbers(scan_numbers(column, notation))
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
    return ParsedColumn("number", numbers.values, numbers.odd, numbers.unit, remark=numbers.remark)


def _as_dates(column: Column, notation: Notation) -> ParsedColumn:
    dates = read_dates(column, notation)
    remark = ORDERS.get(dates.order or "", "")
    return ParsedColumn("date", dates.values, dates.odd, "", dates.order, dates.zone, remark=remark)


def _as_categories(column: Column, notation: Notation) -> ParsedColumn:
    found, no_odd = read_categories(column, notation), OddCells(np.zeros(len(column), bool))
    if is_boolean(found):
        return ParsedColumn("boolean", truth_values(found), no_odd, categories=found)
    remark = "zeros tell codes apart" if any(map(is_padded, found.keys)) else ""
    return ParsedColumn("category", found.codes, no_odd, categories=found, remark=remark)


def _too_long_for_floats(column: Column, parsed: ParsedColumn) -> bool:
    """Whether many different integers would become one float. They are codes, unlike times in nanoseconds."""
    if parsed.kind != "number" or not (long := np.abs(parsed.values) >= 2**53).any():
        return False
    return len(np.unique(parsed.values[long])) < 0.9 * len(np.unique(column.distinct()[1][long]))


def _spells_codes(column: Column, parsed: ParsedColumn) -> bool:
    """Whether text that reads as numbers is declared as categories, or tells 01 from 1 or 1.10 from 1.1."""
    if parsed.kind != "number" or parsed.unit or not column.is_text:
        return False
    if not is_whole(parsed.values[~np.isnan(parsed.values)]):
        return _counts_versions(column, parsed)
    if column.categorical or not has_leading_zeros(column):
        return column.categorical
    texts, places = column.distinct()
    counts = np.bincount(places).tolist()
    n_padded = sum(count for text, count in zip(texts, counts, strict=True) if is_padded(text))
    # A few padded cells among quantities are slips, and values that do not repeat are no codes.
    return (
        n_padded >= _FEWEST_PADDED * len(column) and _repeats(column, parsed) and zeros_matter(texts, counts)
    )


def has_leading_zeros(column: Column) -> bool:
    if not column.is_text:
        return False
    cells = column.cells  # the pattern is slow, so it sees only the cells that sort before "1"
    suspects = cells.filter(pc.and_(pc.less(cells, "1"), pc.greater(pc.binary_length(cells), 1)))
    return bool(pc.any(pc.match_substring_regex(suspects, r"^\s*0\d+\s*$")).as_py())


def _counts_versions(column: Column, parsed: ParsedColumn) -> bool:
    """Whether the digits after the point count on their own: 1.9 leads to 1.10, and there is no 1.05."""
    fractions = parsed.values[:SAMPLE_ROWS] % 1
    if ((fractions > 0) & (fractions < 0.095)).any() or not pc.any(pc.ends_with(column.cells, ".10")).as_py():
        return False
    texts, places = column.distinct()
    padded = [text.partition(".") for text in texts if is_padded(text)]
    previous = {f"{major}.{int(minor or 0) - 1}" for major, _, minor in padded}
    return previous <= set(texts) and zeros_matter(texts, np.bincount(places).tolist())


def _repeats(column: Column, parsed: ParsedColumn) -> bool:
    """Whether the filled cells average five rows each, and hardly any stands alone."""
    _, places = column.distinct()
    _, counts = np.unique(places[parsed.odd.mask | ~np.isnan(parsed.values)], return_counts=True)
    return bool(5 * len(counts) <= counts.sum() and 20 * np.count_nonzero(counts == 1) <= counts.sum())


def _holds_codes(column: Column, parsed: ParsedColumn, few: bool) -> bool:
    """Whether the odd cells among whole numbers are so regular that the column must hold codes."""
    values = parsed.values[~np.isnan(parsed.values)]
    if parsed.kind != "number" or not is_whole(values):
        return False
    if _CODE.search(column.name):  # 536365, C536379
        return True
    texts, places = column.distinct()
    odd_places, odd_counts = np.unique(places[parsed.odd.mask], return_counts=True)
    odd_texts = [texts[place] for place in odd_places]
    share = odd_counts.sum() / (odd_counts.sum() + len(values))
    if len(odd_texts) <= _FEW:  # 0, 1, 2, 3+
        is_level = not few or any(map(str.isdecimal, odd_texts[odd_counts.argmax()]))
        return bool(is_level and len(np.unique(values)) <= _FEW and odd_counts.max() >= 3 and share >= 0.02)
    written = list(filter(None, map(take_apart, odd_texts)))
    lettered = sum(bool(_LETTERED.search(text)) and not _is_hedged(text) for text in odd_texts)
    varied = len({number.unit for number in written}) > 4 or 2 * (lettered - len(written)) > len(odd_texts)
    return bool(varied and share >= 0.1)  # 113803, PC 17599
