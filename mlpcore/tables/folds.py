"""Split a table's rows into folds, so that no row is judged by a network that saw its copy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlpcore.base.splitting import folds_in_order, folds_of_groups
from mlpcore.base.wording import option
from mlpcore.tables.cells.recognise import ParsedColumn
from mlpcore.tables.table import TableError, shown

UNORDERED_KINDS = ("category", "boolean", "address", "text")
_FINE_VALUES = 100  # a network interpolates between this many numbers, so it loses little with one unseen
_MOST_COPIES, _MOST_COPIES_SHARE = 10, 0.02  # a larger set of equal rows is a common case, as new rows are
_FEWEST_OVERSAMPLED = 5  # so many such sets among fine numbers are a rare class, repeated for balance
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


@dataclass(frozen=True)
class Folds:
    """A split of the usable rows."""

    of_row: np.ndarray  # from 0 to count - 1
    count: int
    groups: np.ndarray  # numbered from 0. Rows of one group are not independent, and share a fold.
    ordered: bool  # each fold is later than the one before
    description: str  # such as "5 folds at random"


def random_folds(copies: np.ndarray, classes: np.ndarray | None, n_folds: int, seed: int) -> Folds:
    n_groups = int(copies.max()) + 1
    count = min(n_folds, n_groups)
    description = f"{count} folds at random"
    description += ", each with its share of every class" if classes is not None else ""
    description += ", with copies of a row kept together" if n_groups < len(copies) else ""
    return Folds(folds_of_groups(copies, count, seed, classes), count, copies, False, description)


def folds_by(
    name: str, kind: str, values: np.ndarray, classes: np.ndarray | None, n_folds: int, seed: int
) -> Folds:
    """Folds that a column decides: whole groups, or consecutive blocks of a number or date."""
    distinct, groups = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        raise TableError(f"{option('split_by')} cannot split the rows: they all have the same {shown(name)}")
    ordered = kind not in UNORDERED_KINDS
    if ordered:
        of_row = folds_in_order(groups, n_folds)
    else:
        of_row = folds_of_groups(groups, min(n_folds, len(distinct)), seed, classes)
    count = int(of_row.max()) + 1
    how = "in the order of" if ordered else "of whole groups of"
    return Folds(of_row, count, groups, ordered, f"{count} folds {how} {shown(name)}")


def find_copies(columns: Sequence[ParsedColumn], rows: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """A number for each of `rows`, from 0, that only its copies share.

    Rows with the same inputs are copies, unless they are the same by chance. New rows will then match old
    ones as often, and to hold all of them out together would hide what there is to learn.
    """
    _, firsts, groups, sizes = np.unique(
        _hashes(columns, rows), return_index=True, return_inverse=True, return_counts=True
    )
    if len(sizes) == len(rows):
        return np.arange(len(rows))
    by_chance = sizes > max(_MOST_COPIES, _MOST_COPIES_SHARE * len(rows))
    disagreeing = np.unique(groups[answers != answers[firsts][groups]])
    if not any(_is_fine(column, rows) for column in columns):
        by_chance |= sizes <= 2 * _expected_sizes(columns, rows, firsts)
        # Related columns, such as a town and its postcode, coincide more often than that. The answers tell.
        by_chance |= np.median(sizes[groups]) >= 3 and sizes[disagreeing].sum() > 0.1 * len(rows)
    elif by_chance.sum() >= _FEWEST_OVERSAMPLED:
        oversampled = by_chance & (sizes > 2 * _expected_sizes(columns, rows, firsts))
        oversampled[disagreeing] = False
        by_chance &= ~oversampled | (oversampled.sum() < _FEWEST_OVERSAMPLED)
    leaders = np.where(by_chance[groups], np.arange(len(rows)), firsts[groups])
    return np.unique(leaders, return_inverse=True)[1]


def _hashes(columns: Sequence[ParsedColumn], rows: np.ndarray) -> np.ndarray:
    hashes = np.zeros(len(rows), np.uint64)
    for column in columns:
        values = column.values[rows] + 0.0  # so that -0.0 is 0.0
        values[np.isnan(values)] = np.nan  # NaN has many bit patterns
        hashes ^= values.view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MIXER
    return hashes


def _is_fine(column: ParsedColumn, rows: np.ndarray) -> bool:
    if column.kind in UNORDERED_KINDS:
        return column.kind == "text"
    return len(np.unique(column.values[rows])) > _FINE_VALUES


def _expected_sizes(columns: Sequence[ParsedColumn], rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """How many rows would equal each of the `chosen`, if the columns were independent."""
    expected = np.full(len(chosen), float(len(rows)))
    for column in columns:
        _, places, counts = np.unique(column.values[rows], return_inverse=True, return_counts=True)
        expected *= counts[places[chosen]] / len(rows)
    return expected
