"""On the executors: a network's answers for a batch of rows, in the form of Spark's output columns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from mlpcore.network.mlp import MLP
from mlpcore.spark.arrow import as_lists, read_features
from mlpcore.spark.scaling import Matrix

_PIECE_BYTES = 2 << 20  # rows are decoded, checked and scored while they are in the processor's cache


@dataclass(frozen=True)
class Scorer:
    network: MLP
    features: str  # the column's name, for messages
    thresholds: Sequence[float] | None = None

    def answers(self, X: Matrix, threads: int | None = None) -> dict[str, np.ndarray]:
        """`prediction` for each row, and for a classifier `rawPrediction` and `probability`."""
        if X.shape[1] != self.network.sizes[0]:
            raise ValueError(
                f"the model takes {self.network.sizes[0]} values, but {self.features!r} has {X.shape[1]}"
            )
        outputs = self.network.predict(X, threads=threads)
        if outputs.ndim == 1:
            return {"prediction": outputs.astype(np.float64)}
        probability = outputs / outputs.sum(axis=1, keepdims=True, dtype=np.float64)
        # Centred logarithms still rank the rows whose best probability has been rounded to 1.
        logarithms = np.log(probability.clip(np.finfo(outputs.dtype).tiny))
        return {
            "rawPrediction": logarithms - logarithms.mean(axis=1, keepdims=True),
            "probability": probability,
            "prediction": self._winners(probability).astype(np.float64),
        }

    def _winners(self, probability: np.ndarray) -> np.ndarray:
        if self.thresholds is None:
            return probability.argmax(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.nan_to_num(probability / self.thresholds).argmax(axis=1)

    def score(self, column: pa.Array, wanted: Sequence[str]) -> pa.StructArray:
        step = math.ceil(len(column) / math.ceil(column.nbytes / _PIECE_BYTES))
        pieces = (column[start : start + step] for start in range(0, len(column), step))
        return pa.concat_arrays([self._score_piece(piece, wanted) for piece in pieces])

    def _score_piece(self, column: pa.Array, wanted: Sequence[str]) -> pa.StructArray:
        context = TaskContext.get()
        assert context is not None
        answers = self.answers(read_features(column, self.features), context.cpus())
        fields = [answers[name] if name == "prediction" else as_lists(answers[name]) for name in wanted]
        return pa.StructArray.from_arrays(fields, wanted)
