"""`RecordServer`: from a dict, a list of dicts or an array to a table model's answers, in compiled code."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlpcore.base.sparse import SparseRows, stacked
from mlpcore.model.ensemble import Ensemble
from mlpcore.network.mlp import MLP
from mlpcore.network.rows import Rows
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.records import bags_of_words, record_reader

_FEW_INPUTS = 5000
_FEW_TEXTS = 24  # rows: the writer gives each one room for the words of all
_USUAL_WORDS = 100  # and pairs, in a cell: only to judge a row's work


class RecordServer:
    """Holds what would cost more to prepare than a row costs to answer. It has no copy of any weight."""

    def __init__(self, encoding: TableEncoding, predictor: MLP | Ensemble) -> None:
        self.encoding, self.predictor = encoding, predictor
        self._texts = [(i, own.name, own.words) for i, own in enumerate(encoding.columns) if own.words]
        reader = record_reader(encoding)
        #: the values of a source's cells, or None if it has to be read as a table
        self.read = reader.read if reader else lambda source: None
        self._write = encoding.inputs.writer().write
        self._most_rows = 0
        if isinstance(predictor, Ensemble):
            nonzeros = encoding.inputs.nonzeros + _USUAL_WORDS * len(self._texts)
            engine, most_rows = predictor.for_few_rows(nonzeros, sparse=encoding.inputs.is_sparse)
            if engine is not None:
                self._ensemble, self._networks = predictor, predictor.networks
                self._sums, self._most_rows = engine.sums, most_rows

    def sums(self, source: Any, values: np.ndarray) -> np.ndarray | None:
        """An ensemble's sums for a few rows that were `read`. None for many rows, or for a lone network."""
        if len(values) > self._most_rows or (ensemble := self._ensemble).networks is not self._networks:
            return None
        data, indices, indptr = self._with_words(source, values) if self._texts else self._write(values)
        return self._sums(data, indices, indptr, ensemble.weights, ensemble.bias)

    def rows(self, source: Any, values: np.ndarray) -> np.ndarray | Rows:
        """The inputs, where `sums` declines. A few are dense, since sparse rows take longer to check."""
        inputs = self.encoding.inputs
        if not self._texts and len(values) * inputs.width <= _FEW_INPUTS:
            return inputs.expand(values)
        if self._texts and len(values) <= _FEW_TEXTS:
            data, indices, indptr = self._with_words(source, values)
            if indices is None or indptr is None:
                return data.reshape(len(values), -1)
            return Rows(
                SparseRows(data[: indptr[-1]], indices[: indptr[-1]], indptr, (len(values), inputs.width))
            )
        return inputs.with_bags(bags_of_words(source, self._texts) if self._texts else {}).rows(values)

    def _with_words(
        self, source: Any, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        """The writer takes all the texts as one list, a column after another."""
        bags = bags_of_words(source, self._texts)
        if len(bags) > 1:
            values = values.copy()
            for index, place in enumerate(bags):
                values[:, place] += index * len(values)
        return self._write(values, stacked(list(bags.values())))
