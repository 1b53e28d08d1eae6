"""The estimators and models as citizens of Spark ML: columns, pipelines, tuning and saving."""

from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("pyspark")

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PythonException
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder

from mlpcore import MLP
from mlpcore.spark import (
    MLPClassificationModel,
    MLPClassifier,
    MLPRegressionModel,
    MLPRegressor,
    columns,
    scoring,
    transport,
)
from mlpcore.spark.arrow import read_features

X = np.random.default_rng(0).normal(size=(50, 3))
NETWORK = MLP([3, 8, 4], output="softmax", seed=0)


@pytest.fixture(scope="module")
def data(frame):
    return frame(X, np.zeros(len(X)), ends=[0, 20])


def test_transform_gives_the_networks_answers(data):
    model = MLPClassificationModel(NETWORK)
    rows = model.transform(data).collect()
    assert rows[0].__fields__ == ["features", "label", "rawPrediction", "probability", "prediction"]
    np.testing.assert_allclose([row.probability for row in rows], NETWORK.predict(X), atol=1e-6)
    assert [row.prediction for row in rows] == NETWORK.predict(X).argmax(axis=1).tolist()
    odds = np.exp(rows[0].rawPrediction)
    np.testing.assert_allclose(odds / odds.sum(), model.predictProbability(X[0]), atol=1e-6)
    np.testing.assert_allclose(rows[0].rawPrediction, model.predictRaw(X[0]), atol=1e-5)
    assert (model.numFeatures, model.numClasses, model.predict(X[0])) == (3, 4, rows[0].prediction)


@pytest.fixture(scope="module")
def vectors(spark):
    """Dense, sparse and empty vectors, with detail that only float64 holds."""
    rows = [Vectors.dense(1 + 1e-12, -2, 3), Vectors.sparse(3, {1: 1e-3}), Vectors.sparse(3, {})]
    return spark.createDataFrame([(row,) for row in rows], ["features"]).coalesce(1).cache()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("route", ["binary", "large_binary", "list"])
def test_vectors_reach_python_exactly(vectors, monkeypatch, dtype, route):
    def another_catalyst(*_):
        raise Py4JError("no such constructor")

    if route == "list":
        monkeypatch.setattr(transport, "_call_netty", another_catalyst)
    parts = vectors.select(columns.features(vectors, "features", dtype)).toArrow()[0].combine_chunks()
    if route == "large_binary":  # as under spark.sql.execution.arrow.useLargeVarTypes
        parts = parts.cast(pa.struct([*list(parts.type)[:3], (dtype, pa.large_binary())]))
    assert str(parts.type[3].type).startswith(route)
    expected = np.array([[1 + 1e-12, -2, 3], [0, 1e-3, 0], [0, 0, 0]], dtype)
    for rows in (slice(None), slice(0, 1), slice(1, None)):
        np.testing.assert_array_equal(read_features(parts[rows], "features"), expected[rows], strict=True)


def test_a_float64_network_is_given_all_the_detail(vectors):
    network = MLP.from_layers([(np.array([[1e12], [0], [0]]), np.array([-1e12]))], dtype="float64")
    assert MLPRegressionModel(network).transform(vectors).first().prediction == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("vector", "message"), [(None, "contains nulls"), (Vectors.dense(1e39, 0, 0), "too large for float32")]
)
def test_bad_vectors_are_named(spark, vectors, vector, message):
    table = spark.createDataFrame([(vector,)], vectors.schema)
    [parts] = table.select(columns.features(table, "features", "float32")).toArrow()
    with pytest.raises(ValueError, match=f"'features' .*{message}"):
        read_features(parts.combine_chunks(), "features")


def test_a_batch_is_scored_piece_by_piece_in_order(monkeypatch):
    monkeypatch.setattr(scoring, "_PIECE_BYTES", 200)
    monkeypatch.setattr(scoring.TaskContext, "get", lambda: SimpleNamespace(cpus=lambda: 1))
    scores = scoring.Scorer(NETWORK, "features").score(pa.array(X.tolist()), ["probability"])
    np.testing.assert_allclose(scores.field("probability").to_pylist(), NETWORK.predict(X), atol=1e-6)


def test_thresholds_and_column_names(data):
    model = MLPClassificationModel(NETWORK, rawPredictionCol="", probabilityCol="").setPredictionCol("a.b")
    result = model.setThresholds([1, 1, 0, 1]).transform(data)
    assert result.columns == ["features", "label", "a.b"]
    assert {row["a.b"] for row in result.collect()} == {2}
    with pytest.raises(ValueError, match=r"already a column 'a\.b'"):
        model.transform(result)
    with pytest.raises(ValueError, match="thresholds must be 4"):
        model.setThresholds([1, 1]).transform(data)


def test_rows_of_another_width_are_refused(data):
    with pytest.raises(PythonException, match="takes 5 values, but 'features' has 3"):
        MLPRegressionModel(MLP([5, 1])).transform(data).collect()


def test_a_tuned_pipeline_is_saved_and_loaded(spark, tmp_path):
    cells = ["id % 20 x", "id div 20 y", "if((id % 20 < 10) = (id < 200), 'even', 'odd') kind"]
    table = spark.range(400, numPartitions=1).selectExpr(*cells)
    classifier = MLPClassifier()
    stages = [
        StringIndexer(inputCol="kind", outputCol="label"),
        VectorAssembler(inputCols=["x", "y"], outputCol="features"),
        classifier,
    ]
    tuned = CrossValidator(
        estimator=Pipeline(stages=stages),
        estimatorParamMaps=ParamGridBuilder().addGrid(classifier.hiddenLayers, [[], [16]]).build(),
        evaluator=BinaryClassificationEvaluator(),
        numFolds=2,
        parallelism=2,
        seed=0,
    ).fit(table)
    assert tuned.avgMetrics[0] < 0.7 < 0.97 < tuned.avgMetrics[1]
    tuned.save(str(tmp_path / "tuned"))
    loaded = CrossValidatorModel.load(str(tmp_path / "tuned"))
    assert isinstance(loaded.bestModel, PipelineModel)
    assert loaded.bestModel.stages[-1].getHiddenLayers() == [16]
    assert loaded.transform(table).collect() == tuned.transform(table).collect()


def test_a_large_model_is_saved_whole(spark, tmp_path):
    path = str(tmp_path / "model")
    model = MLPRegressionModel(MLP([600, 600, 1], seed=0), predictionCol="price")
    model.save(path)
    loaded = MLPRegressionModel.load(path)
    assert (loaded.uid, loaded.getPredictionCol()) == (model.uid, "price")
    np.testing.assert_array_equal(loaded.network.weights, model.network.weights)
    with pytest.raises(ValueError, match=r"holds a mlpcore\.spark\.MLPRegressionModel, not"):
        MLPClassificationModel.load(path)
    next((tmp_path / "model" / "data").glob("*.parquet")).unlink()
    with pytest.raises(ValueError, match="model is damaged"):
        MLPRegressionModel.load(path)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"layers": [4, 3]}, r"no parameter 'layers'; it has .*hiddenLayers"),
        ({"hiddenLayers": 100}, "must be a list"),
        ({"hiddenLayers": [0]}, "each of hiddenLayers must be a whole number"),
        ({"activation": "softmax"}, "activation must be one of"),
        ({"learningRate": 0}, "learningRate must be a finite number, above 0"),
        ({"seed": "a"}, "seed"),
        ({"epochs": 2.5}, "epochs must be a whole number"),
    ],
)
def test_bad_parameters_are_refused_as_they_are_set(params, message):
    with pytest.raises(ValueError, match=message):
        MLPRegressor(**params)


def test_parameters_have_accessors():
    estimator = MLPClassifier(epochs=3).setWeightCol("w").setLoss("squared_error")
    assert (estimator.getEpochs(), estimator.getWeightCol(), estimator.getSeed()) == (3, "w", 0)
    assert estimator.copy().setEpochs(None).getEpochs() is None
    with pytest.raises(ValueError, match="softmax"):
        MLPClassificationModel(MLP([3, 2]))
