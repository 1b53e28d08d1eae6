"""Read CSV, TSV and their kin into columns of text."""

from __future__ import annotations

import csv
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mlpcore.base.wording import option
from mlpcore.tables.reading.layout import HEAD_ROWS, Expected, Layout, find_layout, is_value, tidied
from mlpcore.tables.reading.non_data_rows import is_footnote, make_table
from mlpcore.tables.table import Table, TableError

MAX_COLUMNS = 50_000
_MAX_LINE = 1 << 24  # characters
_SEPARATORS = "\t;|,"  # a comma comes last, since it also turns up inside numbers
_BATCH_CELLS = 200_000


def read_delimited(path: Path, expected: Expected, encoding: str | None = None) -> Table:
    """Read UTF-8 text, gzipped if its name says so."""
    try:
        return _read(path.name, _opener(path, encoding), expected)
    except UnicodeDecodeError:
        raise TableError(
            f"{path.name} is not {encoding or 'UTF-8'} text: name its encoding, as in"
            f" {option('encoding', 'cp1252')}"
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TableError(f"{path.name} is not a whole gzip file: {error}") from None
    except csv.Error as error:
        raise TableError(f"{path.name} is not a table, or a quote in it is never closed: {error}") from None


def _opener(path: Path, encoding: str | None) -> Callable[[], Any]:
    piped = None if path.is_file() else path.read_bytes()  # a pipe can be read only once

    def open_bytes() -> IO[bytes] | gzip.GzipFile:
        if path.suffix.lower() == ".gz":
            return gzip.open(path if piped is None else io.BytesIO(piped))
        return path.open("rb") if piped is None else io.BytesIO(piped)

    if encoding is None:
        return open_bytes
    with open_bytes() as stream:
        utf8 = stream.read().decode(encoding).encode()
    return lambda: io.BytesIO(utf8)


def _lines(source: str, stream: IO[bytes]) -> Iterator[str]:
    with io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as text:
        while line := text.readline(_MAX_LINE):
            if len(line) == _MAX_LINE:
                raise TableError(f"{source} has a line of more than {_MAX_LINE:,} characters")
            yield line.replace("\0", "")


def _read(source: str, open_bytes: Callable[[], Any], expected: Expected) -> Table:
    lines = list(islice(_lines(source, open_bytes()), HEAD_ROWS))
    separator = _choose_separator(lines, expected)
    reader = _split(lines, separator)
    records = [(record, reader.line_num) for record in reader]
    head = tidied([record for record, _ in records])
    if not any(map(any, head)):
        raise TableError(f"{source} is empty")
    layout = find_layout(head, expected)
    width = len(layout.header) if layout.header else _usual_width(head[layout.start :])[0]
    if width > MAX_COLUMNS:
        raise TableError(f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    n_skipped = records[layout.start - 1][1] if layout.start else 0
    with open_bytes() as stream:
        cells = _read_regular(stream, separator, width, n_skipped)
    if cells is not None:
        rows = np.arange(len(cells[0])) + layout.start + 1
    else:
        body = islice(_lines(source, open_bytes()), n_skipped, None)
        cells, rows = _gather(_checked_records(source, body, separator, layout, width), width)
    return make_table(source, layout, cells, rows, separator)


def _split(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _usual_width(rows: Iterable[list[str]]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if any(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(widths.total(), 1)


def _choose_separator(lines: list[str], expected: Expected) -> str:
    def merit(separator: str) -> tuple[int, bool, float]:
        try:
            rows = list(_split(lines, separator))
        except csv.Error:  # with the wrong separator, a long line is one oversized cell
            return -1, False, 0
        named = max(map(expected.count_in, rows), default=0)
        width, share = _usual_width(rows)
        return named, width > 1 or named > 0, round(share, 1)

    present = [separator for separator in _SEPARATORS if any(separator in line for line in lines)]
    merits = {separator: merit(separator) for separator in present}
    best = max(merits, key=merits.__getitem__, default=None)
    if best is not None and merits[best][1]:
        return best
    alone, spaced = merit("\t"), merit(" ")
    return " " if spaced[:2] > alone[:2] and (spaced[0] or spaced[2] >= 0.9) else best or "\t"


def _read_regular(
    stream: IO[bytes], separator: str, width: int, n_skipped: int
) -> list[pa.ChunkedArray] | None:
    """The fast way, for rows of one width and one line, with ordinary quoting. None for any others."""
    if separator == " " or width == 1:  # Arrow cannot tell an empty line from an empty cell
        return None
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=n_skipped, block_size=1 << 22, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    for cells in table.columns:
        for chunk in cells.chunks:
            characters = bytes(chunk.buffers()[2] or b"")
            if any(special in characters for special in (b'"', b"\n", b"\r", b"\0")):
                return None
    return list(table.columns)


def _checked_records(
    source: str, lines: Iterable[str], separator: str, layout: Layout, width: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row's number and its `width` cells, refusing rows whose cells may be in the wrong columns."""
    own_lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            own_lines.append(line)
            yield line

    needed = max((index + 1 for index, name in enumerate(layout.header or ()) if name), default=width)
    for number, record in enumerate(_split(remembered(), separator), layout.start + 1):
        if len(own_lines) > 1 and _has_stray_quote(own_lines, separator, width):
            raise TableError(f"{source}: row {number} opens a quote and does not close it")
        blank = not own_lines[0].strip()
        own_lines.clear()
        if blank:
            continue
        if len(record) != width:
            if not "".join(record).strip() or (len(record) < needed and record[0].startswith(("#", "```"))):
                continue
            if (len(record) < needed and not is_footnote(record)) or "".join(record[width:]).strip():
                raise TableError(
                    f"{source}: row {number} has {len(record)} cells, not {width}: look for a missing or"
                    f" unquoted {separator!r}"
                )
            record = [*record, *[""] * width][:width]
        yield number, record


def _has_stray_quote(lines: list[str], separator: str, width: int) -> bool:
    """Whether a record of several lines is never closed, or is whole rows between two stray quotes."""
    try:
        list(_split(lines, separator, strict=True))
    except csv.Error:
        return True
    first, *others = ([is_value(cell.strip()) for cell in line.split(separator)] for line in lines)
    return len(first) == width and any(first) and all(other == first for other in others)


def _gather(records: Iterator[tuple[int, list[str]]], width: int) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    numbers: list[int] = []
    while batch := list(islice(records, max(_BATCH_CELLS // width, 500))):
        numbers += [number for number, _ in batch]
        for own, cells in zip(chunks, zip(*(record for _, record in batch), strict=True), strict=True):
            own.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(own, pa.string()) for own in chunks], np.array(numbers, np.int64)
