"""The one pass over the DataFrame: its rows become cached blocks, and the driver gets only their summary."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from mlpcore.spark.arrow import read_features, read_numbers
from mlpcore.spark.blocks import Block, Chunk, common_width, compact, unpack
from mlpcore.spark.gathering import gather
from mlpcore.spark.mixing import Mixing, aligned
from mlpcore.spark.scaling import Statistics

if TYPE_CHECKING:
    from pyspark import RDD
    from pyspark.sql import DataFrame, Row, SparkSession

MOST_CLASSES = 100_000
_SUMMARY_BYTES = 10 << 20  # for 2**18 inputs, as HashingTF gives
_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
_SETTING = threading.Lock()  # CrossValidator fits from several threads


@contextmanager
def _small_batches(session: SparkSession) -> Iterator[None]:
    """Use Arrow batches that fit the processor's cache. Wide rows move twice as fast as in Spark's 64 MB."""
    with _SETTING:
        before = session.conf.get(_BATCH_BYTES, None)
        session.conf.set(_BATCH_BYTES, "2m")
        try:
            yield
        finally:
            if before is None:
                session.conf.unset(_BATCH_BYTES)
            else:
                session.conf.set(_BATCH_BYTES, before)


class Summary(NamedTuple):
    inputs: Statistics
    labels: Statistics
    class_counts: np.ndarray  # empty for a regressor
    stored_values: int
    mixing: Mixing | None = None  # known for whole partitions

    def fair_partitions(self) -> int:
        """The number of partitions that hold rows, if each is a fair sample. Otherwise 0."""
        assert self.mixing is not None
        return self.mixing.n_partitions * self.mixing.is_fair(self.inputs, self.labels, self.class_counts)


@dataclass(frozen=True)
class Reader:
    """Reads columns of features, labels and perhaps weights. It knows their names for its messages."""

    features: str
    label: str
    weight: str | None
    classifies: bool

    def pack(self, table: DataFrame) -> RDD[Row]:
        """A table of just those columns as chunks, for `unpack`.

        After a shuffle, Spark gives a retried task the same rows in another order. Sorting undoes that.
        """
        from pyspark.sql.functions import xxhash64

        ordered = table.sortWithinPartitions(xxhash64(*table.columns))
        with _small_batches(table.sparkSession):  # `rdd` takes a copy of the settings
            return ordered.mapInArrow(self._pack, "block binary").rdd

    def summarise(self, packed: RDD[Row]) -> Summary:
        """Merge the blocks' statistics on the driver. Any ValueError from reading the rows is raised here."""
        with np.errstate(all="ignore"):
            summary = gather(packed.map(unpack).mapPartitions(self._summarise), self._merge, _SUMMARY_BYTES)
        if summary is None:
            raise ValueError("there are no rows" + (" with a weight above zero" if self.weight else ""))
        for name, columns in ((self.features, summary.inputs), (self.label, summary.labels)):
            if not (columns.squares < 1e300).all() or not (np.abs(columns.mean) < 1e140).all():
                raise ValueError(f"column {name!r} has values too large to learn from")
        return summary

    def _pack(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in filter(len, batches):
            result: Chunk | ValueError | None
            try:
                block = self._read(batch)
                result = None if block is None else block.compress()
            except ValueError as error:
                result = error
            if result is not None:
                yield pa.record_batch({"block": [pickle.dumps(result, pickle.HIGHEST_PROTOCOL)]})

    def _read(self, batch: pa.RecordBatch) -> Block | None:
        block = Block(
            compact(read_features(batch[0], self.features)),
            read_numbers(batch[1], self.label),
            read_numbers(batch[2], self.weight) if self.weight else None,
        )
        if self.classifies:
            self._check_classes(block.y)
        if block.weights is None or block.weights.min() > 0:
            return block
        if block.weights.min() < 0:
            raise ValueError(f"column {self.weight!r} has a negative weight, {block.weights.min():g}")
        return block.take(np.flatnonzero(block.weights)) if block.weights.any() else None

    def _check_classes(self, labels: np.ndarray) -> None:
        wrong = labels[(labels < 0) | (labels >= MOST_CLASSES) | (labels != np.floor(labels))]
        if len(wrong):
            raise ValueError(
                f"column {self.label!r} must number the classes 0, 1, 2 and so on, below {MOST_CLASSES:,}, "
                f"but has {wrong[0]:g}: StringIndexer numbers classes, and MLPRegressor learns amounts"
            )

    def _merge(self, one: Summary, other: Summary) -> Summary:
        common_width(np.array([len(one.inputs.mean), len(other.inputs.mean)]), self.features)
        return Summary(
            one.inputs.merge(other.inputs),
            one.labels.merge(other.labels),
            np.add(*aligned(one.class_counts, other.class_counts)),
            one.stored_values + other.stored_values,
            one.mixing.merge(other.mixing) if one.mixing and other.mixing else None,
        )

    def _summarise(self, partition: Iterable[Chunk]) -> Iterator[Summary]:
        summaries = (self._summarise_block(chunk.expand()) for chunk in partition)
        if first := next(summaries, None):
            whole = reduce(self._merge, summaries, first)
            yield whole._replace(mixing=Mixing.of_partition(whole.inputs, whole.labels, whole.class_counts))

    def _summarise_block(self, block: Block) -> Summary:
        class_counts = np.bincount(block.y.astype(int)) if self.classifies else np.zeros(0, int)
        return Summary(Statistics.of(block.X), Statistics.of(block.y[:, None]), class_counts, block.X.size)
