"""Choose what separates a text file's cells, from its opening lines."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from mlpcore.tables.cells.written import take_apart
from mlpcore.tables.reading.layout import Expected
from mlpcore.tables.reading.records import filled_widths, normalised

MAX_COLUMNS = 50_000

_SEPARATORS = "\t;|,"  # a comma comes last, since it also turns up inside numbers
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?")


class _Split:
    """What the opening lines look like under one separator."""

    def __init__(self, head: bytes, separator: str, expected: Expected) -> None:
        self._text, self.separator, self._expected = normalised(head, separator), separator, expected
        self.width, self.share = usual_width(filled_widths(self._text, separator))

    @cached_property
    def n_named(self) -> int:
        """The most expected names that one line holds."""
        if self.width > MAX_COLUMNS or not self._expected.names:
            return 0
        lines = self._text.decode().replace('"', "").split("\n")
        return max(self._expected.count_in(line.split(self.separator, MAX_COLUMNS)) for line in lines)

    @property
    def plausible(self) -> bool:
        return self.width > 1 or self.n_named > 0

    @property
    def merit(self) -> tuple[int, bool, float]:
        return self.n_named, self.plausible, round(self.share, 1)


def usual_width(widths: Iterable[int]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    counts = Counter(widths)
    width = max(counts, key=lambda width: (counts[width], width), default=0)
    return width, counts[width] / max(counts.total(), 1)


def choose_separator(head: bytes, expected: Expected) -> str:
    """The separator that shows the expected names, or else gives rows of one width. " " is any blanks."""
    present = [separator for separator in _SEPARATORS if separator.encode() in head]
    splits = [_Split(head, separator, expected) for separator in present or ["\t"]]
    best = splits[0] if len(splits) == 1 else max(splits, key=lambda split: split.merit)
    if best.plausible and best.separator != "\t":
        return best.separator
    spaced = _Split(head, " ", expected)
    if best.plausible:
        return " " if _mixes_blanks(head, best, spaced) else "\t"
    return " " if spaced.n_named or (spaced.width > 1 and round(spaced.share, 1) >= 0.9) else best.separator


def _mixes_blanks(head: bytes, tabbed: _Split, spaced: _Split) -> bool:
    """Whether a file with tabs is split at spaces too. One row that this makes ragged rules it out."""
    if spaced.share < 1 or spaced.n_named < tabbed.n_named:
        return False
    if tabbed.share < 1 or spaced.n_named > tabbed.n_named:
        return True
    lines = head.decode().strip().split("\n")
    return 2 * sum(any(map(_is_several_cells, line.split("\t"))) for line in lines) > len(lines)


def _is_several_cells(text: str) -> bool:
    """Such as "18.0 8" or "Oslo   50", but not "New York" or "1 200"."""
    words = text.split()
    if len(words) < 2 or '"' in text:
        return False
    return "  " in text.strip() or (all(map(_PLAIN_NUMBER.fullmatch, words)) and not take_apart(text.strip()))
