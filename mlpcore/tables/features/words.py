"""Read free text as bags of hashed words and pairs of words."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from mlpcore.base.sparse import SparseRows
from mlpcore.tables.cells.missing import is_blank
from mlpcore.tables.features import word_kernels
from mlpcore.tables.features.definitions import Words
from mlpcore.tables.table import Column

MAX_WORDS = 50_000  # for one column, pairs included
_SAMPLE_ROWS = 100_000  # enough to find the commonest


def count_words(column: Column, missing: Collection[str]) -> tuple[np.ndarray, SparseRows]:
    """Each row's place among the column's different texts, or NaN; and how often each text has each hash."""
    texts, places = column.distinct()
    blank = np.array([is_blank(text, missing) for text in texts], bool)
    return np.where(blank[places], np.nan, places), count_in(texts)


def count_in(texts: list[str]) -> SparseRows:
    """How often each tidied text has each hash."""
    folded = [text.casefold() for text in texts]
    room = 2 * sum(map(len, folded))
    counts, hashes = np.empty(room, np.float32), np.empty(room, np.uint32)
    indptr = np.empty(len(texts) + 1, np.int64)
    word_kernels.count_words(folded, counts, hashes, indptr)
    return SparseRows(counts[: indptr[-1]], hashes[: indptr[-1]], indptr, (len(texts), 2**32))


def choose_words(counted: SparseRows, places: np.ndarray) -> Words | None:
    """The commonest words of the texts at `places`. One that only one row has is never kept."""
    places = places[~np.isnan(places)].astype(np.intp)
    places = places[:: len(places) // _SAMPLE_ROWS + 1]
    rows_with_entry = np.repeat(np.bincount(places, minlength=counted.shape[0]), np.diff(counted.indptr))
    hashes, n_rows = np.unique(np.repeat(counted.indices, rows_with_entry), return_counts=True)
    kept = np.sort(np.argsort(-n_rows, kind="stable")[: min(np.count_nonzero(n_rows > 1), MAX_WORDS)])
    idf = 1 + np.log((1 + len(places)) / (1 + n_rows[kept]))
    return Words(hashes[kept], idf.astype(np.float32)) if len(kept) else None


def weigh_words(counted: SparseRows, words: Words) -> SparseRows:
    """The inputs that each text gives."""
    data, indices = np.empty(len(counted.data), np.float32), np.empty(len(counted.data), np.int32)
    indptr = np.empty_like(counted.indptr)
    word_kernels.weigh_words(*counted[:3], words.hashes, words.idf, data, indices, indptr)
    return SparseRows(data[: indptr[-1]], indices[: indptr[-1]], indptr, (counted.shape[0], words.width))
