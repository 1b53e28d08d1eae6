"""Encode a long file a piece at a time, so that memory does not grow with it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlpcore.base.encoded import Encoded
from mlpcore.base.files import FilePath
from mlpcore.base.wording import option
from mlpcore.tables.cells.dates import ORDERS
from mlpcore.tables.encoder import TableEncoder, TargetLabels
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.matching import expected_header, named
from mlpcore.tables.reading.sources import open_pieces
from mlpcore.tables.table import TableError, shown

PIECE_ROWS = 100_000
_PIECE_CELLS = 4_000_000  # a wide table has fewer rows in a piece
_FEWEST_ROWS = 2000  # enough to judge a column's share of odd cells


def encode_pieces(
    learned: TableEncoding,
    path: FilePath,
    *,
    labelled: bool,
    labels: TargetLabels,
    keep: Sequence[str] = (),
    date_order: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Iterator[Encoded]:
    """As `TableEncoding.encode`. What one piece shows of decimals and dates holds for the rest."""
    encoder = TableEncoder(
        learned, labels, labelled=labelled, keep=keep, decimal=decimal, date_order=date_order
    )
    n_rows = min(PIECE_ROWS, max(_PIECE_CELLS // len(learned.names), _FEWEST_ROWS))
    orders: dict[str, str] = {}
    tables = open_pieces(path, expected_header(learned, labelled), encoding, labelled, n_rows)
    for index, table in enumerate(tables):
        table = named(learned, table, path)
        if not index:
            notation = encoder.notation_of(table)
        part = encoder.read(table, notation)
        for name, order in part.orders.items():
            if orders.setdefault(name, order) != order:
                raise TableError(
                    f"{table.source}, column {shown(name)}: earlier dates were read with the"
                    f" {ORDERS[orders[name]]}, but those from row {table.rows[0]:,} have the {ORDERS[order]}:"
                    f" say which with {option('date_order')}"
                )
        if any(orders.get(own.name, own.date_order) != own.date_order for own in learned.columns):
            columns = (
                replace(own, date_order=orders.get(own.name, own.date_order)) for own in learned.columns
            )
            learned = encoder.learned = replace(learned, columns=tuple(columns))
        yield encoder.encoded([part])
