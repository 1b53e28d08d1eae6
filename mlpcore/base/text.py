"""Keep the user's names and labels as text, in a terminal and in a spreadsheet."""

from __future__ import annotations

import re
from collections.abc import Sequence

from mlpcore.base.patterns import lazy_pattern

# Control characters, line separators, direction overrides, and the undecodable bytes of file names.
_UNPRINTABLE = lazy_pattern("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = lazy_pattern(r"[\t\r]|\s*[=+\-@].", re.DOTALL)
_NUMBER = lazy_pattern(r"\s*[+-][\d.,]+([eE][+-]?\d+)?%?\s*")
_NEEDS_QUOTES = lazy_pattern(r'[",;\t\r\n]')  # spreadsheets also split at semicolons and tabs


def printable(value: object) -> str:
    """One line of text, with anything that a terminal would obey spelt out as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def csv_cell(value: object) -> str:
    """A CSV field. What a spreadsheet would run as a formula gets a leading apostrophe."""
    text = str(value)
    if text.isalnum():
        return text
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def aligned(rows: Sequence[Sequence[object]]) -> str:
    """A table with its first column set to the left and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]).rstrip()
        for row in cells
    )


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
