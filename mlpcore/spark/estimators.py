"""MLPClassifier and MLPRegressor: from a DataFrame and parameters to a model."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from pyspark import StorageLevel
from pyspark.ml.base import Predictor
from pyspark.ml.classification import ProbabilisticClassifier
from pyspark.ml.regression import Regressor
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame, is_remote

from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import Adam
from mlpcore.spark import averaging, columns
from mlpcore.spark.hyperparameters import Hyperparameters, choose_hyperparameters
from mlpcore.spark.models import MLPClassificationModel, MLPRegressionModel, NetworkModel
from mlpcore.spark.params import ClassifierParams, NetworkParams
from mlpcore.spark.reading import Reader, Summary
from mlpcore.spark.scaling import Scaling, unscaled

_MOST_WEIGHTS = 40_000_000  # two copies with their moments must fit Spark's default 1 GB of results


class _NetworkEstimator(Predictor, NetworkParams, DefaultParamsReadable, DefaultParamsWritable):
    _model: type[NetworkModel]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def _outputs(self, dataset: DataFrame, summary: Summary) -> tuple[Scaling, dict[str, str]]:
        """The scaling of each output, and the network's `output` and `loss`."""
        raise NotImplementedError

    def _fit(self, dataset: DataFrame) -> NetworkModel:
        if is_remote():
            raise ValueError("training needs a classic Spark session: Spark Connect has no broadcasts")
        if dataset.isStreaming:
            raise ValueError("training passes over the rows many times: read them with read, not readStream")
        reader, table = self._select(dataset)
        packed = reader.pack(table).persist(StorageLevel.MEMORY_AND_DISK)
        try:
            summary = reader.summarise(packed)
            chosen = self._hyperparameters(summary, packed.getNumPartitions())
            n_inputs = len(summary.inputs.mean)
            inputs = (
                Scaling.for_inputs(summary.inputs) if self.getStandardization() else Scaling.none(n_inputs)
            )
            outputs, options = self._outputs(dataset, summary)
            settings = self._settings(chosen) | options
            # As in `fit`, only classes are learned in bfloat16, and only from scaled inputs.
            precision = "bfloat16" if reader.classifies and self.getStandardization() else "full"
            start = self._start(n_inputs, len(outputs.centre), settings | {"precision": precision})
            # The summary does not say how the rows' weights are spread over the partitions.
            shuffle = reader.weight is not None or summary.fair_partitions() != chosen.partitions
            trained, losses = averaging.train(start, packed, chosen, inputs, outputs, shuffle=shuffle)
        finally:
            packed.unpersist()
        layers = unscaled(trained, inputs, outputs)
        dtype = "float32" if inputs.fits_float32 and outputs.fits_float32 else "float64"
        model = self._copyValues(self._model(MLP.from_layers(layers, dtype=dtype, **settings)))
        model.lossHistory = losses
        return model.setParams(
            numPartitions=chosen.partitions,
            epochs=chosen.epochs,
            rounds=chosen.rounds,
            batchSize=chosen.batch_size,
            weightDecay=chosen.weight_decay,
        )

    def _select(self, dataset: DataFrame) -> tuple[Reader, DataFrame]:
        weight = (self.isDefined(self.weightCol) and self.getWeightCol()) or None
        reader = Reader(self.getFeaturesCol(), self.getLabelCol(), weight, isinstance(self, ClassifierParams))
        advice = "StringIndexer numbers classes" if reader.classifies else "cast it to double"
        return reader, dataset.select(
            columns.features(dataset, reader.features).alias("features"),
            columns.numbers(dataset, reader.label, advice).alias("label"),
            *([columns.numbers(dataset, weight).alias("weight")] if weight else []),
        )

    def _hyperparameters(self, summary: Summary, source_partitions: int) -> Hyperparameters:
        return choose_hyperparameters(
            summary.inputs.n_rows,
            summary.stored_values,
            source_partitions,
            partitions=self.getOrDefault(self.numPartitions),
            epochs=self.getOrDefault(self.epochs),
            rounds=self.getOrDefault(self.rounds),
            batch_size=self.getOrDefault(self.batchSize),
            weight_decay=self.getOrDefault(self.weightDecay),
        )

    def _settings(self, chosen: Hyperparameters) -> dict[str, Any]:
        value = self.getOrDefault
        return {
            "activation": value(self.activation),
            "optimizer": Adam(value(self.learningRate), weight_decay=chosen.weight_decay),
            "batch_size": chosen.batch_size,
            "dropout": value(self.dropout),
            "seed": self.getSeed() % 2**64,  # Spark's seeds may be negative
        }

    def _start(self, n_inputs: int, n_outputs: int, settings: dict[str, Any]) -> MLP:
        sizes = [n_inputs, *self.getOrDefault(self.hiddenLayers), n_outputs]
        n_weights = sum(n_in * n_out for n_in, n_out in pairwise(sizes))
        if n_weights > _MOST_WEIGHTS:
            raise ValueError(
                f"layers of {sizes} need {n_weights:,} weights; on Spark the limit is {_MOST_WEIGHTS:,}"
            )
        return MLP(sizes, **settings)


class MLPClassifier(_NetworkEstimator, ProbabilisticClassifier, ClassifierParams):
    """Learns labels 0, 1, 2, ... from a vector or array column. `explainParams()` lists the parameters."""

    __module__ = "mlpcore.spark"  # Spark saves this name, so it must outlast the package's layout
    _model = MLPClassificationModel

    def _outputs(self, dataset: DataFrame, summary: Summary) -> tuple[Scaling, dict[str, str]]:
        declared = columns.declared_classes(dataset, self.getLabelCol())
        n_classes = max(2, declared, len(summary.class_counts))
        return Scaling.none(n_classes), {"output": "softmax", "loss": self.getOrDefault(self.loss)}


class MLPRegressor(_NetworkEstimator, Regressor):
    """Learns numbers of any size from a vector or array column. `explainParams()` lists the parameters."""

    __module__ = "mlpcore.spark"
    _model = MLPRegressionModel

    def _outputs(self, dataset: DataFrame, summary: Summary) -> tuple[Scaling, dict[str, str]]:
        return Scaling.standard(summary.labels), {"output": "linear"}
