"""The estimators and models as citizens of Spark ML: columns, pipelines, tuning and saving."""

import numpy as np
import pytest

pytest.importorskip("pyspark")

from pyspark.errors import PythonException
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder

from mlpcore import MLP
from mlpcore.spark import MLPClassificationModel, MLPClassifier, MLPRegressionModel, MLPRegressor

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
    columns = ["id % 20 x", "id div 20 y", "if((id % 20 < 10) = (id < 200), 'even', 'odd') kind"]
    table = spark.range(400, numPartitions=1).selectExpr(*columns)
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
