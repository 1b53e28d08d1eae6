"""A table as it was read, before any cell is interpreted, and where each of its cells came from."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from mlpcore.base.patterns import lazy_pattern
from mlpcore.base.text import counted, printable
from mlpcore.tables.arrow import pa, pc
from mlpcore.tables.clocks import zoned_text

_UNNAMED = lazy_pattern(r"unnamed: \d{1,6}")
type Cells = pa.ChunkedArray  # a dataclass looks up its fields' types, and an alias keeps PyArrow unimported


class TableError(ValueError):
    """A table cannot be read without guessing."""


class CellError(TableError):
    """A cell does not fit its column."""


def tidy(text: str) -> str:
    """Text without what the eye cannot see: spare spaces, NULs, and Unicode's other forms of a letter."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(text.replace("\0", "").split())


def name_key(name: object) -> str:
    """What two spellings of one column name have in common. To pandas, "column 1" is "Unnamed: 0"."""
    key = tidy(str(name)).casefold()
    return f"column {int(key[9:]) + 1}" if _UNNAMED.fullmatch(key) else key


def shown(value: object) -> str:
    """A cell or name, quoted and cut short for a message."""
    text = printable(value)
    return f"'{text[:40]}...'" if len(text) > 43 else f"'{text}'"


def listed(names: Sequence[str], limit: int = 12) -> str:
    """Some names for a message."""
    return ", ".join(map(shown, names[:limit])) + (", ..." if len(names) > limit else "")


def skipped_rows(numbers: Sequence[int] | np.ndarray, noun: str, why: str = "", limit: int = 10) -> str:
    """Such as "3 rows of totals, starting with row 4 (then 9, 12)"."""
    later = ", ".join(map(str, numbers[1:limit])) + (", ..." if len(numbers) > limit else "")
    which = f"{counted(len(numbers), noun)} {why}".rstrip()
    return f"{which}, starting with row {numbers[0]}" + (f" (then {later})" if later else "")


@dataclass(frozen=True)
class Column:
    """One column's cells: text, or the numbers, booleans or timestamps of a source that has types."""

    name: str
    cells: Cells
    source: str  # the file's name
    rows: np.ndarray  # each cell's row number, as a spreadsheet would show it
    categorical: bool = False  # its source declares it so, as with a pandas Categorical
    typed: bool = False  # its source has types, so "1" is text on purpose
    originals: np.ndarray | None = None  # the Python objects that became its text, in any order
    in_workbook: bool = False
    in_arrow: ClassVar[bool] = True  # so Arrow's quick ways to read a whole column are open

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_string(self.cells.type) or pa.types.is_large_string(self.cells.type))

    @property
    def is_duration(self) -> bool:
        return bool(pa.types.is_duration(self.cells.type))

    @property
    def zone(self) -> str | None:
        """The time zone that the column's type names."""
        return getattr(self.cells.type, "tz", None)

    def cell(self, index: int) -> object:
        return self.cells[index].as_py()

    def opening(self, size: int) -> list[Any]:
        """The first cells."""
        return list(self.cells[:size].to_pylist())

    def text(self) -> pa.ChunkedArray:
        """The cells as text, empty where they are missing."""
        if self.is_text:
            return self.cells
        return pc.fill_null(zoned_text(self.cells) if self.zone else self.cells.cast(pa.string()), "")

    def is_empty(self) -> bool:
        return not pc.any(pc.not_equal(pc.utf8_trim_whitespace(self.text()), "")).as_py()

    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The different cells, tidied, and each row's place among them."""
        encoded = self.text().cast(pa.large_string()).combine_chunks().dictionary_encode()
        return [tidy(cell) for cell in encoded.dictionary.to_pylist()], encoded.indices.to_numpy()

    def sample(self, size: int) -> Column:
        """About `size` rows from all over the column."""
        if len(self) <= size:
            return self
        picks = np.sort(np.random.default_rng(0).integers(len(self), size=size))
        return replace(self, cells=self.cells.take(picks), rows=self.rows[picks])

    def cite(self, index: int) -> str:
        """Such as "row 7 has 'abc'"."""
        return f"row {self.rows[index]} has {shown(self.cell(int(index)))}"

    def error(self, wrong: np.ndarray, problem: str) -> CellError:
        """Name the first of the cells that `wrong` marks."""
        more = int(wrong.sum()) - 1
        others = f" (and {more:,} more)" if more else ""
        first = self.cite(int(wrong.argmax()))
        return CellError(f"{self.source}, column {shown(self.name)}: {first}{others}, {problem}")


@dataclass(frozen=True)
class Table:
    """Named columns of equal length. Those without a name are called "column 1", "column 2", ..."""

    source: str
    names: tuple[str, ...]
    cells: tuple[pa.ChunkedArray, ...]
    rows: np.ndarray
    has_header: bool = True
    separator: str = ""  # empty unless the source is delimited text
    notes: tuple[str, ...] = ()  # what was skipped on the way
    categorical: frozenset[int] = frozenset()  # the columns that the source declares to be categories
    typed: bool = False  # the source has types, as a DataFrame does and a CSV file does not
    originals: Mapping[int, np.ndarray | None] = field(default_factory=dict)  # by column, as in `Column`

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, index: int) -> Column:
        return Column(
            self.names[index],
            self.cells[index],
            self.source,
            self.rows,
            index in self.categorical,
            self.typed,
            self.originals.get(index),
            in_workbook=not (self.typed or self.separator),
        )

    def columns(self) -> list[Column]:
        return [self.column(index) for index in range(len(self.names))]

    def numbered(self) -> Table:
        """The table with a repeated name told apart as pandas does it: other, other.1, other.2."""
        names: dict[str, None] = {}
        repeats: Counter[str] = Counter()
        for name in self.names:
            own = name
            while own in names:
                repeats[name] += 1
                own = f"{name}.{repeats[name]}"
            names[own] = None
        return replace(self, names=tuple(names))

    def locate(self, names: Sequence[str]) -> list[int | None]:
        """Where each name is, in any letter case. The exact spelling decides between "x" and "X"."""
        places: dict[str, list[int]] = {}
        for index, own in enumerate(self.names):
            places.setdefault(name_key(own), []).append(index)
        found: list[int | None] = []
        for name in names:
            matches = places.get(name_key(name), [])
            matches = [index for index in matches if self.names[index] == name] or matches
            if len(matches) > 1:
                raise TableError(f"{self.source} has {len(matches)} columns named {shown(name)}: rename them")
            found.append(matches[0] if matches else None)
        return found

    def find(self, name: str | int) -> int:
        """The index of the column with this name or, failing that, this 1-based number."""
        (index,) = self.locate([str(name)])
        if index is not None:
            return index
        if str(name).isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        import difflib  # slow to import, and needed only for this mistake

        if not self.has_header:
            hint = f"it has no header, so give a column number from 1 to {len(self.names)}"
        elif close := difflib.get_close_matches(str(name), self.names, n=1):
            hint = f"did you mean {shown(close[0])}?"
        else:
            hint = f"its columns are {listed(self.names)}"
        raise TableError(f"{self.source} has no column {shown(name)}: {hint}")

    def find_all(self, names: Sequence[str | int] | str) -> list[int]:
        """The columns of an option, in which one item may be several names with commas between them."""
        found: list[int] = []
        for name in [names] if isinstance(names, str) else map(str, names):
            parts = name.split(",") if self.locate([name]) == [None] else [name]
            found += map(self.find, parts)
        return list(dict.fromkeys(found))

    def skipping(self, unwanted: np.ndarray, noun: str, why: str = "") -> Table:
        """The table less the rows that `unwanted` marks, with a note that names them."""
        if not unwanted.any():
            return self
        return self.without(unwanted, f"skipped {skipped_rows(self.rows[unwanted], noun, why)}")

    def without(self, unwanted: np.ndarray, note: str | None = None) -> Table:
        """The table less the rows that `unwanted` marks."""
        if not unwanted.any():
            return self
        # Slices share the memory; a filter would copy the whole table to drop one row.
        runs = np.flatnonzero(np.diff(unwanted, prepend=True, append=True)).reshape(-1, 2)
        if len(runs) <= 100:
            cells = tuple(
                pa.chunked_array([part for a, b in runs for part in cells[a:b].chunks], cells.type)
                for cells in self.cells
            )
        else:
            cells = tuple(cells.filter(pa.array(~unwanted)) for cells in self.cells)
        notes = (*self.notes, f"{self.source}: {note}") if note else self.notes
        return replace(self, cells=cells, rows=self.rows[~unwanted], notes=notes)
