"""Read a column of numbers, settling its decimal mark, its unit and its codes for missing values."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mlpcore.base.patterns import lazy_pattern
from mlpcore.base.wording import option
from mlpcore.tables.arrow import pa, pc
from mlpcore.tables.cells.missing import BLANKS, is_gap
from mlpcore.tables.cells.odd import FEW_ODD, OddCells
from mlpcore.tables.cells.times import counts_days, duration, typed_seconds
from mlpcore.tables.cells.written import CURRENCY, Written, take_apart
from mlpcore.tables.table import Column, Table, shown, tidy

SAMPLE_ROWS = 300
LARGEST = 1e150  # larger numbers overflow when squared
SECONDS = "s"  # the unit of durations
BOOLEANS = {"true": 1, "false": 0}

_IPV4 = lazy_pattern(r"(\d{1,3}\.){3}\d{1,3}")
_SCALES = lazy_pattern(r"%|.*\b(k|m|mm|mn|b|bn|thousand|million|billion|lakh|crore)", re.I)


@dataclass(frozen=True)
class Notation:
    """What settles cells that could be read in two ways."""

    decimal: str | None = None  # for a column such as 1,234 and 5,678, which does not show its own mark
    date_order: str | None = None
    missing: frozenset[str] = frozenset()  # the user's own words for a missing value, case-folded
    version: int = 2  # 1 for a model of the first file format, which keeps that format's rules


class Numbers(NamedTuple):
    """A column of numbers."""

    values: np.ndarray  # float64; NaN where missing or odd
    unit: str
    odd: OddCells
    remark: str = ""  # how an ambiguous spelling was taken


def check_mark(mark: str | None) -> str | None:
    if mark not in (None, ".", ","):
        raise ValueError(f"{option('decimal')} must be . or , but is {shown(mark)}")
    return mark


def notation_of(
    table: Table, *, decimal: str | None = None, date_order: str | None = None, missing: Sequence[object] = ()
) -> Notation:
    """The user's options, completed by what the table shows."""
    words = set()
    for item in [missing] if isinstance(missing, str | int | float) else missing:
        word = tidy(str(item)).casefold()
        words |= {word} if take_apart(word) else {word, *map(str.strip, word.split(","))}
    return Notation(
        check_mark(decimal) or shown_mark(table) or customary_mark(table), date_order, frozenset(words)
    )


def shown_mark(table: Table) -> str | None:
    """The decimal mark that the table's numbers show, if they agree."""
    marks = {_commonest_mark(_opening(column)) for column in table.columns() if column.is_text} - {None}
    return marks.pop() if len(marks) == 1 else None


def customary_mark(table: Table) -> str | None:
    """The decimal mark of a table that shows none. Semicolons go with either, so they settle nothing."""
    if table.separator == ",":
        return "."
    cells = (cell for column in table.columns() if column.is_text for cell in _opening(column))
    doubtful = table.separator == ";" or any("," in cell and take_apart(cell) for cell in cells)
    return None if doubtful else "."


def missing_codes(notation: Notation) -> list[float]:
    """The numbers that the user's words for "no value" stand for."""
    written = filter(None, map(take_apart, sorted(notation.missing)))
    codes = [code.value(code.mark or notation.decimal) for code in written]
    if notation.version > 1:  # a float32 column holds -999.9 as -999.90002
        codes += [float(np.float32(code)) for code in codes if code % 1]
    return codes + [float(word) for word in sorted(notation.missing & {"inf", "-inf"})]


def read_numbers(column: Column, notation: Notation, unit: str | None = None) -> Numbers:
    """Read a column that must hold only numbers, in `unit` if that is known."""
    numbers = scan_numbers(column, notation, unit)
    numbers.odd.refuse()
    return numbers


def scan_numbers(column: Column, notation: Notation, unit: str | None = None) -> Numbers:
    """Read what numbers a column has, and mark its other cells."""
    values = None if column.is_text and not fits_unit("", unit or "") else plain_numbers(column, notation)
    if values is not None:
        return screened(column, values, notation, unit)
    written = _plain_but_for_words(column, notation, unit) or _written_numbers(column, notation, unit)
    numbers = screened(column, written.values, notation, written.unit)
    return numbers._replace(odd=written.odd | numbers.odd, remark=written.remark)


def lone_number(text: str, unit: str) -> float:
    """A tidied cell's value if it has no comma, fits the unit and can be read in only one way; else NaN."""
    written = None if "," in text or unit == SECONDS else take_apart(text)
    if not written or not fits_unit(written.unit, unit):
        return math.nan
    return written.with_point if written.mark or written.with_point == written.with_comma else math.nan


def screened(column: Column, values: np.ndarray, notation: Notation, unit: str | None = None) -> Numbers:
    """The values with NaN for the user's missing codes, and for any that cannot be computed with."""
    if codes := missing_codes(notation):
        values = np.where(np.isin(values, codes), np.nan, values)
    odd = OddCells.of(column, np.abs(values) > LARGEST, "which is infinite or too large")
    unit = SECONDS if column.is_duration else unit or ""
    return Numbers(np.where(odd.mask, np.nan, values) if odd else values, unit, odd)


def plain_numbers(column: Column, notation: Notation) -> np.ndarray | None:
    """The fast way, for a column of bare numbers. None for any other."""
    cells = column.cells
    if not column.in_arrow:
        return None if column.is_text else np.array(cells, float)
    if pa.types.is_timestamp(cells.type):
        return None
    if pa.types.is_duration(cells.type):
        return typed_seconds(cells)
    try:
        if column.is_text:
            cells = _bare_text(column, notation)
        return None if cells is None else np.asarray(cells.cast(pa.float64(), safe=False).to_numpy())
    except pa.ArrowInvalid:
        return None


def _plain_but_for_words(column: Column, notation: Notation, unit: str | None) -> Numbers | None:
    """The fast way past a few cells that are no numbers at all, so that they do not slow a long column."""
    if not (column.in_arrow and column.is_text) or unit or len(column) <= SAMPLE_ROWS:
        return None
    bare = pc.match_substring_regex(column.cells, r"^ *([-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?)? *$")
    rest = ~np.asarray(bare.to_numpy())
    if not 0 < rest.mean() <= FEW_ODD:
        return None
    texts, places = replace(column, cells=column.cells.filter(pc.invert(bare))).distinct()
    if any(take_apart(text) or text.casefold() in BOOLEANS for text in texts):
        return None
    values = plain_numbers(replace(column, cells=pc.if_else(bare, column.cells, "")), notation)
    rest[rest.copy()] = np.array([not is_gap(text, notation.missing) for text in texts])[places]
    return None if values is None else Numbers(values, "", OddCells.of(column, rest, _problem(None, "")))


def _bare_text(column: Column, notation: Notation) -> pa.ChunkedArray | None:
    opening = [cell for cell in _opening(column, 40) if not is_gap(cell, notation.missing)]
    if any(cell.strip("0123456789+-.,eE") for cell in opening):
        return None
    cells = column.cells
    mark = _commonest_mark(opening) or notation.decimal
    if mark != "." and _commonest_mark(opening, least=3) != mark and any("," in cell for cell in opening):
        return None  # one slip, such as 1,20 among 1,200s, must not decide unnoticed
    if mark != "." and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    if mark == ",":
        cells = pc.replace_substring(cells, ",", ".")
    cells = pc.ascii_trim_whitespace(cells)
    blank = pc.is_in(cells, pa.array([*BLANKS, *notation.missing], cells.type))
    return pc.if_else(blank, pa.scalar(None, cells.type), cells) if pc.any(blank).as_py() else cells


def _opening(column: Column, size: int = SAMPLE_ROWS) -> list[str]:
    return [tidy(cell) for cell in dict.fromkeys(column.opening(size))]


def _commonest_mark(cells: Iterable[str], least: int = 1) -> str | None:
    marked = (cell for cell in cells if ("." in cell or "," in cell) and not _IPV4.fullmatch(cell))
    votes: Counter[str] = Counter()
    for written in map(take_apart, marked):
        if written and written.mark:
            votes[written.mark] += 1
            if votes[written.mark] == 5:
                break
    return next((mark for mark, count in votes.most_common(1) if count >= least), None)


def _written_numbers(column: Column, notation: Notation, unit: str | None) -> Numbers:
    texts, places = column.distinct()
    gaps = np.array([is_gap(text, notation.missing) for text in texts], bool)
    if unit is None and any(map(counts_days, texts)):
        unit = SECONDS
    parsed = _taken_apart(texts, gaps, unit)
    both = np.array([written[:2] if written else (np.nan, np.nan) for written in parsed]).reshape(-1, 2)
    mark, doubtful = _decimal_mark(column, both[places], notation)
    if unit is None:
        units: Counter[str] = Counter()
        for written, count in zip(parsed, np.bincount(places, minlength=len(texts)).tolist(), strict=True):
            if written:
                units[written.unit] += count
        unit = _column_unit(units)
    fitting = {own: fits_unit(own, unit) for own in {written.unit for written in parsed if written}}
    values = np.where(
        [bool(written and fitting[written.unit]) for written in parsed], both[:, int(mark == ",")], np.nan
    )
    odd = (np.isnan(values) & ~gaps)[places]
    problem = _problem(parsed[places[odd.argmax()]], unit) if odd.any() else ""
    remark = f"read with a decimal {'comma' if mark == ',' else 'point'}" if doubtful else ""
    return Numbers(values[places], unit, OddCells.of(column, odd, problem), remark)


def _taken_apart(texts: list[str], gaps: np.ndarray, unit: str | None) -> list[Written | None]:
    """Also read 26:00:00 among durations, and true and false where the only numbers are 1 and 0."""
    parsed = [None if gap else take_apart(text) for text, gap in zip(texts, gaps, strict=True)]
    flags = all(written.with_point in (0, 1) for written in parsed if written)
    for index, text in enumerate(texts):
        if not gaps[index] and (parsed[index] is None or unit == SECONDS):
            value = duration(text) if unit == SECONDS else math.nan
            value = BOOLEANS.get(text.casefold(), value) if flags else value
            parsed[index] = parsed[index] if math.isnan(value) else Written(value, value, "")
    return parsed


def _problem(written: Written | None, unit: str) -> str:
    if written is None:
        return "which is not a number"
    if written.unit.casefold() != unit.casefold():
        return f"but the column's numbers {f'are in {shown(unit)}' if unit else 'have no unit'}"
    return "but the column's other numbers have the other decimal mark"


def _decimal_mark(column: Column, both: np.ndarray, notation: Notation) -> tuple[str | None, bool]:
    """The mark, from each row's value under either, and whether few cells show it."""
    with_point, with_comma = ~np.isnan(both.T)
    only_comma = with_comma & ~with_point
    n_point, n_comma = int((with_point & ~with_comma).sum()), int(only_comma.sum())
    mark = notation.decimal if not (n_point or n_comma) else "," if n_comma > n_point else "."
    twofold = with_point & with_comma & (both[:, 0] != both[:, 1])
    if not twofold.any():
        return mark, False
    if mark is None:
        problem = (
            f"whose mark may be for decimals or thousands: say which with {option('decimal')} '.' or ','"
        )
        raise column.error(twofold, problem)
    lone = (n_point, n_comma) == (0, 1) and twofold.sum() >= 50
    if lone and not re.search(r",\d{3}", str(column.cell(int(only_comma.argmax())))):
        raise column.error(only_comma, "but all other marks have three digits after them: correct it")
    return mark, n_point + n_comma < 3


def _column_unit(units: Counter[str]) -> str:
    """The commonest unit. A currency counts even if most cells go without it."""
    ranked = [unit for unit, _ in units.most_common()] or [""]
    return ranked[0] or next((unit for unit in ranked if re.fullmatch(CURRENCY, unit)), "")


def fits_unit(own: str, unit: str) -> bool:
    """Whether a cell in the unit `own` belongs in a column in `unit`. Beside 15%, 0.2 could be 20%."""
    if not own:
        return not _SCALES.fullmatch(unit) or unit in ("m", "mm")
    if not unit:
        return re.fullmatch(CURRENCY, own) is not None
    return (
        own.casefold().removesuffix("s") == unit.casefold().removesuffix("s")
        if len(unit) > 2
        else own == unit
    )
