"""Read CSV, TSV and their kin into columns of text."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlpcore.base.text import counted
from mlpcore.base.wording import option
from mlpcore.tables.reading.layout import HEAD_ROWS, Expected, Layout, find_layout, tidied
from mlpcore.tables.reading.non_data_rows import is_footnote, make_table
from mlpcore.tables.reading.records import (
    MAX_RECORD,
    Record,
    Records,
    filled_widths,
    normalised,
    parse_all,
    parse_padded,
    parse_rows,
)
from mlpcore.tables.reading.separators import MAX_COLUMNS, choose_separator, usual_width
from mlpcore.tables.table import Table, TableError, shown, skipped_rows

MAX_RAGGED_SHARE = 0.05

_HEAD_BYTES = 1 << 22  # past this, a few lines are enough to show the layout
_FEWEST_HEAD_LINES = 10
_PIECE_CHARACTERS = 1 << 17  # small enough to be decoded in the cache
_BLANK = b" \n\x1a"
_ARFF = re.compile(rb"(?i)(?:\s|%[^\n]*\n)*@relation\s")
_LIBSVM = re.compile(rb"[-+\d.,eE]+(?:\s+(?:qid|\d+):[-+\d.eE]+)*")
_NOT_A_CLOCK = re.compile(rb":(?![0-5]\d(?:\s|$))")


def read_delimited(
    stream: IO[bytes], source: str, expected: Expected, encoding: str | None, skip_ragged: bool, n_rows: float
) -> Iterator[Table]:
    """The table in pieces of about `n_rows`. The stream is read once from its start, so it may be a pipe."""
    try:
        with _decoding(stream, encoding) as lines:
            head = _read_head(lines, source)
            _refuse_other_formats(head, source)
            separator = choose_separator(head, expected)
            layout, width = _find_table(normalised(head, separator), source, separator, expected)
            groups = parse_all(_pieces(head, lines, source), source, separator, width, n_rows)
            for records, is_last in groups:
                yield _table_of(records, source, separator, layout, width, skip_ragged, is_last)
                layout = replace(layout, start=0, skipped=())
    except UnicodeError:
        raise TableError(
            f"{source} is not {encoding or 'UTF-8'} text: name its encoding, such as"
            f" {option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}"
        ) from None


def _table_of(
    records: Records,
    source: str,
    separator: str,
    layout: Layout,
    width: int,
    skip_ragged: bool,
    is_last: bool,
) -> Table:
    mended, comments, broken = _sort_ragged(records.ragged, separator, layout, width)
    skipped = [skipped_rows(comments, "comment")] if comments else []
    if broken:
        allowed = MAX_RAGGED_SHARE * (len(records) - layout.start) if skip_ragged else 0
        skipped.append(_tell_broken(broken, allowed, source, separator, width))
    cells, rows = _rows_of_table(records, mended, separator, layout.start)
    if width == 1:
        cells, rows, empty = _without_blank_lines(cells[0], rows)
        skipped += [skipped_rows(empty, "empty row")] if len(empty) else []
    is_first = 1 in records.numbers[:1] or any(record.number == 1 for record in records.ragged[:1])
    layout = replace(layout, skipped=(*layout.skipped, *skipped))
    return make_table(source, layout, cells, rows, separator, is_first=is_first, is_last=is_last)


def _decoding(stream: IO[bytes], encoding: str | None) -> IO[str]:
    try:
        return io.TextIOWrapper(stream, encoding or "utf-8")
    except LookupError, TypeError:
        raise TableError(f"{option('encoding', encoding)} is not the name of a text encoding") from None


def _read_line(lines: IO[str], source: str) -> str:
    line = lines.readline(MAX_RECORD)
    if len(line) == MAX_RECORD:
        raise TableError(f"{source} has a line of more than {MAX_RECORD:,} characters")
    return line


def _read_head(lines: IO[str], source: str) -> bytes:
    """The opening lines, in UTF-8."""
    head = bytearray()
    for count in range(HEAD_ROWS):
        if count >= _FEWEST_HEAD_LINES and len(head) > _HEAD_BYTES:
            break
        head += _read_line(lines, source).removeprefix("\ufeff").encode()
    return bytes(head).replace(b"\0", b"")


def _pieces(head: bytes, lines: IO[str], source: str) -> Iterator[bytes]:
    """The whole text in UTF-8, in pieces of whole lines. The blank lines at its end are no rows."""
    piece, n_blank = head, 0
    while piece:
        if (
            not n_blank and piece[-1:] == b"\n" and piece[-2:-1] not in _BLANK
        ):  # the usual piece needs no copy
            yield piece
        else:
            if filled := piece.rstrip(_BLANK):
                yield b"\n" * n_blank + filled + b"\n"
                n_blank = 0
            n_blank += piece.count(b"\n", len(filled)) - bool(filled)
        piece = (lines.read(_PIECE_CHARACTERS) + _read_line(lines, source)).encode()
        piece = piece.replace(b"\0", b"") if b"\0" in piece else piece  # the search alone is far quicker


def _refuse_other_formats(head: bytes, source: str) -> None:
    """These would otherwise be taken for tables with very odd cells."""
    lines = [data for line in head.splitlines() if (data := line.partition(b"#")[0].strip())]
    if _ARFF.match(head):
        raise TableError(f"{source} is in ARFF format, which is not read: save it as CSV")
    if all(map(_LIBSVM.fullmatch, lines)) and any(map(_NOT_A_CLOCK.search, lines)):
        raise TableError(f"{source} is in libsvm format, which is not read: save it as CSV")


def _find_table(head: bytes, source: str, separator: str, expected: Expected) -> tuple[Layout, int]:
    """Where the table starts, and its number of columns."""
    widest = max(filled_widths(head, separator), default=0)
    if widest > MAX_COLUMNS:
        raise TableError(f"{source} has {widest:,} columns, and the limit is {MAX_COLUMNS:,}")
    rows = tidied(parse_rows(head, separator))
    if not any(map(any, rows)):
        raise TableError(f"{source} is empty")
    layout = find_layout(rows, expected)
    if layout.header:
        return layout, len(layout.header)
    return layout, usual_width(len(row) for row in rows[layout.start :] if any(row))[0]


def _sort_ragged(
    ragged: list[Record], separator: str, layout: Layout, width: int
) -> tuple[list[Record], list[int], list[Record]]:
    """The records that differ only in empty cells at their end, the comments' numbers, and the rest."""
    needed = max((index + 1 for index, name in enumerate(layout.header or ()) if name), default=width)
    mended, comments, broken = [], [], []
    for record in ragged:
        if record.number <= layout.start:
            continue
        trimmed = _without_empty_end(record, separator)
        first_cell = trimmed.text.strip('"')
        is_no_data = trimmed.width == 1 and (not first_cell or is_footnote([first_cell]))
        if trimmed.width > width:
            broken.append(record)
        elif record.width < needed and record.text.startswith(("#", "```")):
            comments.append(record.number)
        elif record.width >= needed or is_no_data:
            mended.append(trimmed)
        else:
            broken.append(record)
    return mended, comments, broken


def _without_empty_end(record: Record, separator: str) -> Record:
    parts = record.text.split(separator)
    width = record.width
    while width > 1 and parts[-1].strip() in ("", '""'):
        parts.pop()
        width -= 1
    return Record(record.number, width, separator.join(parts).rstrip())


def _tell_broken(broken: list[Record], allowed: float, source: str, separator: str, width: int) -> str:
    """A note on rows whose cells may be in the wrong columns, or an error if there are too many."""
    first = broken[0]
    example = f"row {first.number} has {counted(first.width, 'cell')}, not {width}"
    if len(broken) > allowed:
        others = f" (and {len(broken) - 1:,} more are uneven)" if len(broken) > 1 else ""
        raise TableError(f"{source}: {example}{others}: look for a missing or unquoted {separator!r}")
    which = skipped_rows([record.number for record in broken], "row", "with too many or too few cells")
    return f"{which}; {example}: {shown(first.text)}"


def _rows_of_table(
    records: Records, mended: list[Record], separator: str, start: int
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """The columns below the first `start` records, with the mended rows in their places."""
    first = int(np.searchsorted(records.numbers, start + 1))
    cells, rows = [column[first:] for column in records.columns], records.numbers[first:]
    if not mended:
        return cells, rows
    extra = parse_padded(mended, separator, len(cells))
    cells = [
        pa.chunked_array([*own.chunks, *more.chunks], pa.string())
        for own, more in zip(cells, extra.columns, strict=True)
    ]
    rows = np.r_[rows, [record.number for record in mended]]
    if (np.diff(rows) > 0).all():
        return cells, rows
    order = np.argsort(rows)
    return [column.take(order) for column in cells], rows[order]


def _without_blank_lines(
    cells: pa.ChunkedArray, rows: np.ndarray
) -> tuple[list[pa.ChunkedArray], np.ndarray, np.ndarray]:
    """A lone column and its rows, and the blank lines' numbers. A missing cell is written "" there."""
    blank = pc.utf8_is_space(cells).fill_null(True).to_numpy()
    return [cells.filter(~blank)], rows[~blank], rows[blank]
