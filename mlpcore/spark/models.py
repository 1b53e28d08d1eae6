"""The fitted models: a plain MLP as a Spark transformer."""

from __future__ import annotations

from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from pyspark.ml.base import PredictionModel
from pyspark.ml.classification import ProbabilisticClassificationModel
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import DenseVector, Vector
from pyspark.ml.regression import RegressionModel
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import DataFrame
from pyspark.sql.functions import array, arrow_udf, explode, lit

from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import SGD
from mlpcore.network.rows import as_numbers
from mlpcore.spark import columns
from mlpcore.spark.params import ClassifierParams, NetworkParams
from mlpcore.spark.scoring import Scorer
from mlpcore.spark.storage import ModelReader, ModelWriter


def _row_by_row(dataset: DataFrame) -> DataFrame:
    """The same rows, behind a step that is not columnar.

    Spark 4.3 hands a Parquet or ORC scan's batches straight to an Arrow UDF, and fails there if any column
    holds vectors. Exploding one constant prevents that. It keeps the rows' order and partitions, lets later
    filters reach the scan, works on streams, and changes no setting of the session.
    """
    spare = f"_{uuid4().hex}"
    return dataset.withColumn(spare, explode(array(lit(0)))).drop(spare)


class NetworkModel(PredictionModel, NetworkParams, MLReadable, MLWritable):
    _answers: tuple[str, ...]  # each has a parameter that names its column

    def __init__(self, network: MLP, **params: Any) -> None:
        super().__init__()
        #: The plain network. It takes the features as they are, and answers in the label's units.
        self.network = network
        #: The training loss of each round of `fit`; a regressor's is on standardised labels. Not saved.
        self.lossHistory: list[float] = []
        self.setParams(**params)

    @property
    def numFeatures(self) -> int:
        return self.network.sizes[0]

    def predict(self, value: Vector | ArrayLike) -> float:
        """The prediction for one vector or sequence of numbers."""
        return float(self._answer(value, "prediction"))

    def write(self) -> ModelWriter:
        return ModelWriter(self)

    @classmethod
    def read(cls) -> ModelReader:
        return ModelReader(cls)

    def _thresholds(self) -> list[float] | None:
        return None

    def _answer(self, value: Vector | ArrayLike, name: str) -> np.ndarray:
        row = as_numbers("value", value.toArray() if isinstance(value, Vector) else value).reshape(1, -1)
        return Scorer(self.network, "value", self._thresholds()).answers(row)[name][0]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        names = {answer: name for answer in self._answers if (name := self.getOrDefault(f"{answer}Col"))}
        taken = [name.lower() for name in (*dataset.columns, *names.values())]
        for answer, name in names.items():
            if taken.count(name.lower()) > 1:
                raise ValueError(f"there is already a column {name!r}: drop it, or set another {answer}Col")
        network = MLP.from_state(*self.network.to_state())
        network.optimizer = SGD()  # so that Adam's moments are not sent to the executors
        scorer, wanted = Scorer(network, self.getFeaturesCol(), self._thresholds()), list(names)
        fields = [f"{answer} {'double' if answer == 'prediction' else 'array<double>'}" for answer in wanted]

        @arrow_udf(f"struct<{', '.join(fields)}>")  # type: ignore[call-overload]
        def score(column: pa.Array) -> pa.Array:
            return scorer.score(column, wanted)

        scores = score(columns.features(dataset, scorer.features, network.dtype))
        return _row_by_row(dataset).withColumns(
            {
                name: scores[answer] if answer == "prediction" else array_to_vector(scores[answer])
                for answer, name in names.items()
            }
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}: uid={self.uid}, sizes={list(self.network.sizes)}"


class MLPClassificationModel(NetworkModel, ProbabilisticClassificationModel, ClassifierParams):
    """What `MLPClassifier.fit` gives. It also wraps any network with a softmax output."""

    __module__ = "mlpcore.spark"  # Spark saves this name, so it must outlast the package's layout
    _answers = ("rawPrediction", "probability", "prediction")

    def __init__(self, network: MLP, **params: Any) -> None:
        if not isinstance(network, MLP) or network.output != "softmax":
            raise ValueError(f"a classification model needs an MLP with a softmax output, not {network!r}")
        super().__init__(network, **params)

    @property
    def numClasses(self) -> int:
        return self.network.sizes[-1]

    def predictRaw(self, value: Vector | ArrayLike) -> Vector:
        return DenseVector(self._answer(value, "rawPrediction"))

    def predictProbability(self, value: Vector | ArrayLike) -> Vector:
        return DenseVector(self._answer(value, "probability"))

    def _thresholds(self) -> list[float] | None:
        if not self.isDefined(self.thresholds):
            return None
        values = self.getThresholds()
        if len(values) != self.numClasses or not all(value >= 0 for value in values) or values.count(0) > 1:
            raise ValueError(
                f"thresholds must be {self.numClasses} positive numbers, of which one may be 0, not {values}"
            )
        return values


class MLPRegressionModel(NetworkModel, RegressionModel):
    """What `MLPRegressor.fit` gives. It also wraps any network with one output."""

    __module__ = "mlpcore.spark"
    _answers = ("prediction",)

    def __init__(self, network: MLP, **params: Any) -> None:
        if not isinstance(network, MLP) or network.sizes[-1] != 1:
            raise ValueError(f"a regression model needs an MLP with one output, not {network!r}")
        super().__init__(network, **params)
