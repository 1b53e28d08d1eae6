"""`RecordServer`: from a dict, a list of dicts or an array to a table model's answers, in compiled code."""

from __future__ import annotations

import numpy as np

from mlpcore.model.ensemble import Ensemble
from mlpcore.network.mlp import MLP
from mlpcore.network.rows import Rows
from mlpcore.tables.encoding import TableEncoding
from mlpcore.tables.records import record_reader

_FEW_INPUTS = 5000


class RecordServer:
    """Holds what would cost more to prepare than a row costs to answer. It has no copy of any weight."""

    def __init__(self, encoding: TableEncoding, predictor: MLP | Ensemble) -> None:
        self.encoding, self.predictor = encoding, predictor
        self._networks = predictor.networks if isinstance(predictor, Ensemble) else None
        reader = record_reader(encoding)
        #: the values of a source's cells, or None if it has to be read as a table
        self.read = reader.read if reader else lambda source: None
        self._engine, self._most_rows = None, 0
        if reader and isinstance(predictor, Ensemble):
            inputs = encoding.inputs
            self._write = inputs.writer().write
            self._engine, self._most_rows = predictor.for_few_rows(inputs.nonzeros, sparse=inputs.is_sparse)

    def sums(self, values: np.ndarray) -> np.ndarray | None:
        """An ensemble's sums for a few rows of values. None for many rows, or for a lone network."""
        ensemble = self.predictor
        if self._engine is None or len(values) > self._most_rows or not isinstance(ensemble, Ensemble):
            return None
        if ensemble.networks is not self._networks:
            return None
        data, indices, indptr = self._write(values)
        return self._engine.sums(data, indices, indptr, ensemble.weights, ensemble.bias)

    def rows(self, values: np.ndarray) -> np.ndarray | Rows:
        """The inputs, where `sums` declines. A few are dense, since sparse rows take longer to check."""
        inputs = self.encoding.inputs
        return inputs.expand(values) if len(values) * inputs.width <= _FEW_INPUTS else inputs.rows(values)
