"""Vector columns that come straight from files, and models that version 0.1.0 saved."""

import json
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("pyspark")

from pyspark.ml.linalg import Vectors

from mlpcore import MLP
from mlpcore.spark import MLPClassificationModel, MLPClassifier, MLPRegressionModel

# Two models trained on 200 generated rows, and their answers at the time. Never rewrite them.
RELEASED = Path(__file__).with_name("version-1")
X = np.random.default_rng(0).normal(size=(40, 3))
NETWORK = MLP([3, 8, 2], output="softmax", seed=0)


@pytest.fixture(scope="module")
def parquet(spark, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("vectors") / "rows")
    vectors = [Vectors.dense(x) if i % 2 else Vectors.sparse(3, range(3), x) for i, x in enumerate(X)]
    rows = [(i, vectors[i], x.tolist(), int(x[0] > 0)) for i, x in enumerate(X)]
    spark.createDataFrame(rows, ["id", "features", "numbers", "label"]).coalesce(1).write.parquet(path)
    return path


@pytest.mark.parametrize("column", ["features", "numbers"])
def test_a_parquet_file_with_vectors_is_scored_in_order(spark, parquet, column):
    table = spark.read.parquet(parquet)
    result = MLPClassificationModel(NETWORK, featuresCol=column).transform(table)
    assert result.columns == [*table.columns, "rawPrediction", "probability", "prediction"]
    np.testing.assert_allclose([row.probability for row in result.collect()], NETWORK.predict(X), atol=1e-6)


def test_a_later_filter_still_reaches_the_file(spark, parquet, capsys):
    MLPClassificationModel(NETWORK).transform(spark.read.parquet(parquet)).where("id = 7").explain(
        "formatted"
    )
    assert "EqualTo(id,7)" in capsys.readouterr().out


def test_a_stream_of_parquet_files_is_scored_but_not_trained_on(spark, parquet, tmp_path):
    stream = spark.readStream.schema(spark.read.parquet(parquet).schema).parquet(parquet)
    writer = MLPClassificationModel(NETWORK).transform(stream).writeStream.trigger(availableNow=True)
    writer.start(str(tmp_path / "out"), checkpointLocation=str(tmp_path / "state")).awaitTermination()
    rows = sorted(spark.read.parquet(str(tmp_path / "out")).collect())
    np.testing.assert_allclose([row.probability for row in rows], NETWORK.predict(X), atol=1e-6)
    with pytest.raises(ValueError, match="not readStream"):
        MLPClassifier().fit(stream)


def test_a_parquet_file_with_vectors_is_trained_on(spark, parquet):
    network = MLPClassifier().fit(spark.read.parquet(parquet)).network
    assert np.mean(network.predict(X).argmax(axis=1) == (X[:, 0] > 0)) > 0.9


def test_released_models_open_and_answer_the_same(spark):
    expected = json.loads((RELEASED / "answers.json").read_text())
    classifier = MLPClassificationModel.load(str(RELEASED / "classifier"))
    regressor = MLPRegressionModel.load(str(RELEASED / "regressor"))
    assert (classifier.getThresholds(), regressor.getActivation()) == ([0.4, 0.6], "tanh")
    table = spark.createDataFrame([(x,) for x in expected["features"]], ["features"]).coalesce(1)
    rows = regressor.transform(classifier.transform(table)).collect()
    for name in ("probability", "kind", "prediction"):
        np.testing.assert_allclose([row[name] for row in rows], expected[name], atol=1e-5)
