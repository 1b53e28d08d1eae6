"""Fitting on a cluster: awkward layouts and units, weights, retries and bad rows."""

import sys
import tracemalloc

import numpy as np
import pytest

pytest.importorskip("pyspark")

from pyspark import TaskContext
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors
from pyspark.sql.functions import when

from mlpcore import DivergenceError, load_digits
from mlpcore.spark import MLPClassifier, MLPRegressor, averaging, gathering


@pytest.fixture(scope="module")
def rings(frame):
    X = np.random.default_rng(0).normal(size=(600, 2))
    return frame(X, (np.hypot(*X.T) > 1.2).astype(int), ends=[200, 400])


def test_raw_pixels_sorted_by_label_in_uneven_and_empty_partitions(frame):
    images, labels = load_digits()
    X, y = images.reshape(len(images), -1), np.asarray(labels, int)
    test, train = np.split(np.random.default_rng(0).permutation(len(y)), [1000])
    train = train[np.argsort(y[train], kind="stable")]
    model = MLPClassifier(numPartitions=2).fit(frame(X[train], y[train], ends=[0, 3, 400, 400]))
    assert model.network.sizes == (784, 100, 10)
    assert np.mean(model.network.predict(X[test]).argmax(axis=1) == y[test]) > 0.925
    assert len(model.lossHistory) == model.getRounds() > 1


def test_money_and_timestamps_need_no_scaling(frame):
    random = np.random.default_rng(0)
    seconds, price, ratio = random.uniform(size=(3, 3000))
    X = np.column_stack([1.7e9 + 60 * seconds, 5e6 * price, 1e-9 * ratio, np.full(3000, 7.7)])
    y = 3e10 + 1000 * (np.sin(4 * seconds) + price * ratio)
    network = MLPRegressor().fit(frame(X[:2500], y[:2500], ends=[1000])).network
    X[:, 3] = 1e6  # a column that never varied has no say
    assert np.std(network.predict(X[2500:]) - y[2500:]) < 0.05 * y.std()
    assert np.mean(network.predict(X[2500:])) == pytest.approx(y[2500:].mean(), abs=20)


def test_weights_count_and_rows_of_no_weight_do_not(frame):
    X, y = np.tile([[0.0], [1.0]], (600, 1)), np.repeat([1e9, 0.0, 10.0], 400)
    data = frame(X, y, ends=[400, 800], weight=np.repeat([0, 1, 3], 400))
    model = MLPRegressor(weightCol="weight", hiddenLayers=[], numPartitions=2, rounds=2).fit(data)
    assert model.predict([1.0]) == pytest.approx(7.5, abs=0.3)


def test_wide_sparse_vectors_among_dense_ones(spark):
    random, width = np.random.default_rng(0), 50_000
    rows = [
        (Vectors.sparse(width, {i % 2: 300.0, 2: 1e4 + i, int(random.integers(3, width)): 1.0}), i % 2)
        for i in range(400)
    ]
    rows[0] = Vectors.dense(rows[0][0].toArray()), 0
    data = spark.createDataFrame(rows, ["features", "label"])
    model = MLPClassifier(hiddenLayers=[4], epochs=10).fit(data)
    assert model.transform(data).where("prediction != label").count() == 0


@pytest.mark.parametrize("n_partitions", [3, 2], ids=["in place", "shuffled"])
def test_retried_tasks_do_not_change_the_result(rings, monkeypatch, tmp_path, n_partitions):
    def fail_once(name):
        context = TaskContext.get()
        if context.partitionId() == 1 and not (tmp_path / name).exists():
            (tmp_path / name).touch()
            raise OSError("the failure that this test asks for")

    def read_unreliably(batches):
        yield from (batch[::-1] for batch in batches)  # as after a shuffle, the order is not the same
        fail_once("reading")

    def train_unreliably(shared, partition):
        yield from sys.modules["mlpcore.spark.averaging"]._train_copy(shared, partition)
        if shared.value.round_index == 1:
            fail_once("training")

    estimator = MLPClassifier(hiddenLayers=[16], numPartitions=n_partitions, rounds=2, epochs=20, dropout=0.1)
    expected = estimator.fit(rings).network.weights
    monkeypatch.setattr(averaging, "_train_copy", train_unreliably)
    model = estimator.fit(rings.mapInArrow(read_unreliably, rings.schema))
    assert {path.name for path in tmp_path.iterdir()} == {"reading", "training"}
    np.testing.assert_array_equal(model.network.weights, expected)


def test_vectors_and_arrays_give_the_same_network_and_leave_the_session_as_it_was(spark, rings):
    def cached():
        return set(spark.sparkContext._jsc.getPersistentRDDs())

    estimator = MLPClassifier(hiddenLayers=[8], seed=-1)
    rings.count()
    before = cached()
    networks = [
        estimator.fit(data).network
        for data in (rings, rings.withColumn("features", array_to_vector("features")))
    ]
    assert cached() == before
    assert spark.conf.get("spark.sql.execution.arrow.maxBytesPerBatch", None) is None
    first, second = (network.predict([[0, 0], [2, 2]]) for network in networks)
    np.testing.assert_allclose(first, [[1, 0], [0, 1]], atol=0.05)
    np.testing.assert_allclose(first, second, atol=0.02)


def test_the_rows_stay_off_the_driver(spark):
    data = spark.range(200_000, numPartitions=2).selectExpr(
        "array(rand(1), rand(2)) features", "id % 2 label"
    )
    estimator = MLPClassifier(hiddenLayers=[4], rounds=2, epochs=1)
    estimator.fit(data.limit(10))  # so that imports do not count
    tracemalloc.start()
    try:
        assert estimator.fit(data).getNumPartitions() == 2
        assert tracemalloc.get_traced_memory()[1] < 1_000_000  # the labels alone take 1.6 MB
    finally:
        tracemalloc.stop()


def test_a_tree_of_tasks_merges_in_order_and_passes_errors_on(spark):
    letters = spark.sparkContext.parallelize("abc", 5)
    assert gathering.gather(letters, str.__add__, result_bytes=10**9) == "abc"
    with pytest.raises(ValueError, match="invalid literal"):
        gathering.gather(letters.map(int), max, result_bytes=80 << 20)


@pytest.mark.parametrize(
    ("features", "label", "weight", "message"),
    [
        ("if(id = 7, null, array(id))", "0", "1", "'features' contains nulls"),
        ("array(1, if(id = 7, null, id))", "0", "1", "'features' contains nulls"),
        ("array(double('nan'))", "0", "1", "'features' contains NaN"),
        ("array(1e200 * id)", "0", "1", "'features' has values too large"),
        ("if(id = 7, array(1), array(1, 2))", "0", "1", "ragged: some rows have 1 values and others 2"),
        ("if(id < 5, array(1), array(1, 2))", "0", "1", "ragged: some rows have 1 values and others 2"),
        ("array(id)", "if(id = 7, null, 1)", "1", "'label' contains nulls"),
        ("array(id)", "id - 1", "1", "but has -1: StringIndexer"),
        ("array(id)", "0.5", "1", "but has 0.5"),
        ("array(id)", "'cat'", "1", "'label' must hold numbers, not string: StringIndexer"),
        ("array(id)", "0", "id - 1", "negative weight, -1"),
        ("array(id)", "0", "0", "no rows with a weight above zero"),
        ("id", "0", "1", "not bigint: VectorAssembler"),
    ],
)
def test_bad_rows_are_named(spark, features, label, weight, message):
    data = spark.range(10, numPartitions=2).selectExpr(
        f"{features} features", f"{label} label", f"{weight} w"
    )
    with pytest.raises(ValueError, match=message):
        MLPClassifier(weightCol="w").fit(data)


def test_other_failures_are_named(rings):
    with pytest.raises(ValueError, match="'features' contains nulls"):
        MLPRegressor().fit(rings.withColumn("features", when(rings.label == 1, array_to_vector("features"))))
    with pytest.raises(ValueError, match="no single column 'price' among features, label"):
        MLPRegressor(labelCol="price").fit(rings)
    with pytest.raises(ValueError, match=r"there are no rows$"):
        MLPRegressor().fit(rings.limit(0))
    with pytest.raises(ValueError, match="on Spark the limit is"):
        MLPRegressor(hiddenLayers=[10_000, 10_000]).fit(rings)
    with pytest.raises(DivergenceError, match="lower the learning rate"):
        MLPRegressor(learningRate=1e30).fit(rings)
