"""Split delimited UTF-8 text into records and cells, with Arrow's CSV parser."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mlpcore.tables.reading.layout import is_value
from mlpcore.tables.table import TableError

MAX_RECORD = 1 << 26  # characters

_BLOCK_BYTES = 1 << 21
_BLOCK_BYTES_PER_COLUMN = 1000  # each block has a fixed cost for each column
_MERGED_BLOCKS = 16
_QUOTED = r'"[^"]*(?:""[^"]*)*"'


class Record(NamedTuple):
    """One row as it was written. Quotes let it span several lines."""

    number: int  # from 1
    width: int
    text: str


@dataclass(frozen=True)
class Records:
    """The records of one width as columns, and the others as they were written."""

    columns: list[pa.ChunkedArray]
    numbers: np.ndarray  # of the records in `columns`
    ragged: list[Record]

    def __len__(self) -> int:
        return len(self.numbers) + len(self.ragged)


def normalised(text: bytes, separator: str) -> bytes:
    """Text as Arrow needs it: no space before a quote, and one space for a run of separating blanks."""
    if separator == " ":
        return b"\n".join(b" ".join(line.split()) for line in text.split(b"\n"))
    if b'"' in text and b" " in text and re.search(rf' "(?<![^{separator}\n ] ")'.encode(), text):
        spaced_cell = rf"(?m)(?:^|(?<=[{separator}])) *({_QUOTED}?)"  # its quote may close in the next block
        return re.sub(spaced_cell.encode(), itemgetter(1), text)
    return text


def parse(text: bytes, separator: str, width: int) -> Records:
    """Split normalised text. An empty line is a record of empty cells, or a null if `width` is 1."""
    ragged: list[Record] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(Record(row.number, row.actual_columns, row.text))
        return "skip"

    names = [str(index) for index in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text or b"\n"),
        # Arrow numbers the rows that it sets aside only when it runs on one thread.
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in text,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=width == 1,
            quoted_strings_can_be_null=False,
        ),
    )
    numbers = np.arange(len(table) + len(ragged)) + 1
    return Records(table.columns, np.delete(numbers, [record.number - 1 for record in ragged]), ragged)


def filled_widths(text: bytes, separator: str) -> list[int]:
    """The number of cells in each record that is not empty."""
    records = parse(text, separator, 1)
    widths = [record.width for record in records.ragged if record.text.strip(f'{separator} "')]
    return widths + [1 for cell in records.columns[0].to_pylist() if cell and cell.strip()]


def parse_rows(text: bytes, separator: str) -> list[list[str]]:
    """A few records of any widths, as lists of cells."""
    records = parse(text, separator, 1)
    cells = records.columns[0].to_pylist()
    rows = {number: [cell or ""] for number, cell in zip(records.numbers.tolist(), cells, strict=True)}
    if records.ragged:
        padded = parse_padded(records.ragged, separator, max(record.width for record in records.ragged))
        grid = zip(*(column.to_pylist() for column in padded.columns), strict=True)
        # A last record that ends inside a quote swallows its padding, and has no row.
        rows |= {own.number: list(row[: own.width]) for own, row in zip(records.ragged, grid, strict=False)}
    return [rows[number] for number in sorted(rows)]


def parse_padded(records: Sequence[Record], separator: str, width: int) -> Records:
    """Split records after giving each `width` cells."""
    lines = (f"{record.text}{separator * (width - record.width)}\n" for record in records)
    return parse("".join(lines).encode(), separator, width)


def parse_all(
    pieces: Iterable[bytes], source: str, separator: str, width: int, n_rows: float = math.inf
) -> Iterator[tuple[Records, bool]]:
    """Split pieces of whole lines into groups of at least `n_rows` records, and say which is the last.

    The last has at least a quarter of that, so that what ends a table is judged beside rows of data.
    """
    held: list[Records] = []
    spare: list[Records] = []
    blocks = _parse_blocks(pieces, source, separator, width)
    for records in _merged(blocks) if n_rows == math.inf else blocks:
        (held if sum(map(len, held)) < n_rows else spare).append(records)
        if 4 * sum(map(len, spare)) >= n_rows:
            yield _joined(held), False
            held, spare = spare, []
    yield _joined(held + spare), True


def _merged(blocks: Iterator[Records]) -> Iterator[Records]:
    """Small chunks share pages with other columns', so freeing one column would give no memory back."""
    while parts := list(islice(blocks, _MERGED_BLOCKS)):
        joined = _joined(parts)
        table = pa.table(joined.columns, names=[""] * len(joined.columns))
        yield replace(joined, columns=table.combine_chunks().columns)


def _joined(parts: Sequence[Records]) -> Records:
    """The records of consecutive parts."""
    columns = [
        pa.chunked_array([chunk for own in column for chunk in own.chunks], pa.string())
        for column in zip(*(part.columns for part in parts), strict=True)
    ]
    ragged = [record for part in parts for record in part.ragged]
    return Records(columns, np.concatenate([part.numbers for part in parts]), ragged)


def _parse_blocks(pieces: Iterable[bytes], source: str, separator: str, width: int) -> Iterator[Records]:
    """A stray quote is refused, since it would swallow the rows after it."""
    n_done, unfinished, is_plain = 0, b"", False
    for block in _blocks(pieces, max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * width)):
        # The last record is the empty line added here, unless a quote is open and goes on in the next block.
        given = b"".join([unfinished, *block, b"\n"])
        # After a plain block, it is quicker to parse and then see from the cells that this one was plain too.
        text = given if is_plain else normalised(given, separator)
        records = parse(text, separator, width)
        is_unquoted = b'"' not in text or _is_unquoted(records)
        if is_plain and not is_unquoted and (text := normalised(given, separator)) is not given:
            records = parse(text, separator, width)
        is_plain = is_unquoted and text is given
        spanning, unfinished = ([], b"") if is_unquoted else _spanning_records(text, records)
        for number, written in spanning:
            if _has_stray_quote(written, separator, width):
                raise _open_quote(source, n_done + number)
        n_whole = int(np.searchsorted(records.numbers, len(records)))
        ragged = [
            own._replace(number=n_done + own.number) for own in records.ragged if own.number < len(records)
        ]
        yield Records([own[:n_whole] for own in records.columns], records.numbers[:n_whole] + n_done, ragged)
        n_done += len(records) - 1
        if len(unfinished) > MAX_RECORD:
            break
    if unfinished:
        raise _open_quote(source, n_done + 1)


def _blocks(pieces: Iterable[bytes], size: int) -> Iterator[list[bytes]]:
    """The pieces in groups of about `size` bytes."""
    block, length = [], 0
    for piece in pieces:
        block.append(piece)
        length += len(piece)
        if length >= size:
            yield block
            block, length = [], 0
    if block:
        yield block


def _open_quote(source: str, number: int) -> TableError:
    return TableError(f"{source}: row {number} opens a quote and does not close it")


def _is_unquoted(records: Records) -> bool:
    """Whether the parser took every quote off, and none of them held a line break."""
    buffers = (chunk.buffers()[2] for column in records.columns for chunk in column.chunks)
    characters = map(bytes, filter(None, buffers))
    return not records.ragged and not any(b'"' in own or b"\n" in own for own in characters)


def _spanning_records(text: bytes, records: Records) -> tuple[list[tuple[int, str]], bytes]:
    """The number and text of each record of several lines but the last, and the last one's text."""
    line_ends = np.frombuffer(text, np.uint8) == ord("\n")
    if np.count_nonzero(line_ends) == len(records):
        return [], b""
    line_starts = np.r_[0, np.flatnonzero(line_ends) + 1]
    n_lines = np.ones(len(records), np.int64)
    for column in records.columns:
        n_lines[records.numbers - 1] += pc.count_substring(column, "\n").fill_null(0).to_numpy()
    for record in records.ragged:
        n_lines[record.number - 1] += record.text.count("\n")
    starts = line_starts[np.r_[0, np.cumsum(n_lines[:-1])]].tolist()
    several = np.flatnonzero(n_lines[:-1] > 1).tolist()
    return [(i + 1, text[starts[i] : starts[i + 1] - 1].decode()) for i in several], text[starts[-1] : -1]


def _has_stray_quote(record: str, separator: str, width: int) -> bool:
    """Whether a record's quote closes in the middle of a cell, or it is whole rows between two quotes."""
    padding = "" if separator == " " else " *"
    cell = rf'(?:{_QUOTED}{padding}|[^"{separator}][^{separator}]*|)'
    if not re.fullmatch(rf"{cell}(?:[{separator}]{cell})*", record):
        return True
    lines = record.split("\n")
    if any(line.count(separator) != width - 1 for line in lines):
        return False
    first, *others = ([is_value(cell.strip()) for cell in line.split(separator)] for line in lines)
    return any(first) and all(other == first for other in others)
