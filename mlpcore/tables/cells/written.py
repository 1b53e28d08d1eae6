"""Take apart one number as people write it: 1,234.5, 1.234,5, $12, (40), 15% or 3 kg."""

from __future__ import annotations

import math
from typing import NamedTuple

from mlpcore.base.patterns import lazy_pattern
from mlpcore.tables.cells.times import counts_days, duration

_SYMBOL = "[$\xa2-\xa5\u20a0-\u20bf]"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|HKD|SGD|NZD|MXN|BRL|ZAR|KRW|AED|CZK|HUF|IDR|MYR"
CURRENCY = rf"[A-Z]{{0,2}}{_SYMBOL}|{_CODES}|R[sp]\.?|RM|R(?= )|kr\.?"
_WRITTEN = lazy_pattern(
    rf"'?(?P<open>\()?(?P<sign>[-+])? ?(?P<currency>{CURRENCY})? ?(?P<inner>[-+(])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?:,--?|(?P<exponent>[eE][-+]?[0-9]+)?(?P<after>-)?)"
    rf" ?(?P<unit>(?:[^\W\d_]|[%\xb0/]|{_SYMBOL})(?:[^\d()]{{0,14}}[23]?))?(?P<close>\))?"
)
_DIGITS = {
    mark: lazy_pattern(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?P<group>[{other}' ])(?:[0-9]{{2,3}}(?P=group))*[0-9]{{3}})"
        rf"(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
_ZERO = lazy_pattern(rf"({CURRENCY}) ?-|- ?({CURRENCY})")
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")


class Written(NamedTuple):
    """A number taken apart. Its value is NaN under a decimal mark that it cannot have."""

    with_point: float
    with_comma: float
    unit: str

    def value(self, mark: str | None) -> float:
        return self.with_comma if mark == "," else self.with_point

    @property
    def mark(self) -> str | None:
        """The decimal mark, if only one is possible."""
        if math.isnan(self.with_comma):
            return "."
        return "," if math.isnan(self.with_point) else None


def take_apart(text: str) -> Written | None:
    """Parse one tidied cell, or give None if it is no number."""
    text = text if text.isascii() else text.translate(_TYPOGRAPHY)
    match = _WRITTEN.fullmatch(text)
    if not match:
        return _without_usual_digits(text)
    opening, sign, currency, inner, digits, exponent, after, unit, closing = match.groups("")
    signs = opening + sign + inner + after
    if len(signs) > 1 or (signs == "(") != bool(closing):
        return None
    factor = 1.0 if signs in ("", "+") else -1.0
    values = []
    for mark, pattern in _DIGITS.items():
        fits = pattern.fullmatch(digits)
        plain = digits.replace(fits["group"], "") if fits and fits["group"] else digits
        values.append(factor * float(plain.replace(mark, ".") + exponent) if fits else math.nan)
    if math.isnan(values[0]) and math.isnan(values[1]):
        return None
    return Written(values[0], values[1], f"{currency} {unit}".strip())


def _without_usual_digits(text: str) -> Written | None:
    """A spreadsheet's accounting format writes zero as "$ -", and pandas a duration as "1 days 02:00:00"."""
    if match := _ZERO.fullmatch(text):
        return Written(0.0, 0.0, match[1] or match[2])
    return Written(duration(text), duration(text), "") if counts_days(text) else None
