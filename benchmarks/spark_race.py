"""Race Spark's own MultilayerPerceptronClassifier, 784-100-10, with two executors of one core each.

python -m benchmarks.spark_race [race] [accuracy] [memory]

`race` reads Fashion-MNIST from $MLPCORE_FASHION_MNIST, or from Debian's dataset-fashion-mnist.
`accuracy` reads MNIST from $MLPCORE_TEST_DATA/mnist.
"""

import argparse
import os
import sys
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
from pyspark.ml.classification import MultilayerPerceptronClassifier
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import mlpcore
from mlpcore import MLP, Adam, Cosine, Rows, load_images
from mlpcore.spark import MLPClassifier

from .race.problems import IMAGE_SETS
from .timing import best_time, describe_machine, format_seconds, format_table, timed

SIZES = [784, 100, 10]
DATA = {"race": "fashion", "accuracy": "mnist"}


def start_spark() -> SparkSession:
    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_HOME=str(Path(pyspark.__file__).parent),
        PYSPARK_PYTHON=sys.executable,
    )
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.executor.memory": "3g",
        "spark.executorEnv.PYTHONPATH": str(Path(mlpcore.__file__).parent.parent),
        "spark.network.timeout": "900s",
        "spark.worker.timeout": "900",
    }
    return SparkSession.builder.master("local-cluster[2,1,3072]").config(map=settings).getOrCreate()


def read_images(name: str, part: str) -> tuple[np.ndarray, np.ndarray]:
    images, labels = load_images(IMAGE_SETS[name] / f"{part}-images-idx3-ubyte.gz")
    return images.reshape(len(images), -1), np.asarray(labels, int)


def cached_frame(spark, folder, pixels, labels, partitions):
    """Vectors of pixels / 255, which Spark's classifier needs, in the executors' memory."""
    folder = tempfile.mkdtemp(dir=folder)
    for index, rows in enumerate(np.array_split(np.arange(len(labels)), partitions)):
        lists = pa.FixedSizeListArray.from_arrays(pixels[rows].ravel(), pixels.shape[1])
        pq.write_table(pa.table({"pixels": lists, "label": labels[rows] * 1.0}), f"{folder}/{index}.parquet")
    spark.conf.set("spark.sql.files.openCostInBytes", spark.conf.get("spark.sql.files.maxPartitionBytes"))
    features = array_to_vector(F.transform("pixels", lambda pixel: pixel / 255)).alias("features")
    frame = spark.read.parquet(folder).select(features, "label").cache()
    assert (frame.count(), frame.rdd.getNumPartitions()) == (len(labels), partitions)
    return frame


def race(spark, folder) -> str:
    """Each contestant first fits the test rows for an instant, so that neither pays for a cold cluster."""
    train, test = (
        cached_frame(spark, folder, *read_images(DATA["race"], part), 2) for part in ("train", "t10k")
    )
    ours = MLPClassifier(hiddenLayers=SIZES[1:-1], seed=0)
    theirs = MultilayerPerceptronClassifier(layers=SIZES, maxIter=50, seed=0)
    results = {
        "mlpcore": run(ours, {ours.epochs: 1, ours.rounds: 2}, train, test),
        "Spark, 50 iterations": run(theirs, {theirs.maxIter: 1}, train, test),
    }
    spark.catalog.clearCache()
    rows = [[name, f"{share:.2%}", *map(format_seconds, times)] for name, (share, *times) in results.items()]
    ratios = np.divide(*reversed(results.values()))[1:]
    rows.append(["ratio", "", *(f"{ratio:.1f}x" for ratio in ratios)])
    return format_table(["", "test accuracy", "fit", "transform", "of ten more"], rows)


def run(estimator, briefly, train, test) -> tuple[float, ...]:
    """The test accuracy, and the seconds for `fit` and `transform`, which quickens as the JVM compiles it."""
    estimator.fit(test, briefly)
    model, fitting = timed(estimator.fit, train)
    accuracy = model.transform(test).select(F.avg(F.expr("int(prediction = label)"))).first()[0]
    scored = model.transform(train).select("probability", "prediction")
    save = scored.write.format("noop").mode("overwrite").save
    return accuracy, fitting, best_time(save), best_time(save, repeats=10)


def accuracy(spark, folder) -> str:
    """On Spark the rows are sorted by label, which is the worst layout for averaging."""
    (pixels, labels), (test_pixels, test_labels) = (
        read_images(DATA["accuracy"], part) for part in ("train", "t10k")
    )
    optimizer = Adam(0.01, weight_decay=0.05, schedule=Cosine())
    networks = {
        "one machine, 20 epochs": MLP(SIZES, output="softmax", optimizer=optimizer, batch_size=128, seed=0)
    }
    networks["one machine, 20 epochs"].train(Rows(pixels, 1 / 255), labels, epochs=20, progress=False)
    order = np.argsort(labels, kind="stable")
    for partitions in (2, 16):
        frame = cached_frame(spark, folder, pixels[order], labels[order], partitions)
        model = MLPClassifier(hiddenLayers=SIZES[1:-1], numPartitions=partitions, seed=0).fit(frame)
        name = f"{partitions} partitions, {model.getEpochs()} epochs, {model.getRounds()} rounds"
        networks[name] = model.network
        frame.unpersist()
    rows = [
        [name, f"{np.mean(network.predict(test_pixels / 255).argmax(axis=1) == test_labels):.2%}"]
        for name, network in networks.items()
    ]
    return format_table(["", "test accuracy"], rows)


def memory(spark, folder) -> str:
    """The driver's peak during a fit on generated rows: Python's allocations, and the JVM's live objects."""
    runtime, rows = spark.sparkContext._jvm.Runtime.getRuntime(), []
    for n_rows in (1000, 30_000, 300_000, 3_000_000):  # the first only loads the code
        frame = spark.range(n_rows, numPartitions=2).select(
            F.array(*map(F.rand, range(20))).alias("features"), F.expr("features[0] > features[1] as label")
        )
        tracemalloc.start()
        with ThreadPoolExecutor() as pool:
            fitting, heap = pool.submit(MLPClassifier(numPartitions=2, rounds=3).fit, frame), 0
            while not heap or not wait([fitting], timeout=1).done:
                runtime.gc()
                heap = max(heap, runtime.totalMemory() - runtime.freeMemory())
        fitting.result()
        sizes = (n_rows * 20 * 8, tracemalloc.get_traced_memory()[1], heap)
        tracemalloc.stop()
        rows.append([f"{n_rows:,}", *(f"{size / 1e6:.1f} MB" for size in sizes)])
    return format_table(["rows", "data", "driver's Python", "driver's JVM"], rows[1:])


def main() -> None:
    parts = {part.__name__: part for part in (race, accuracy, memory)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; all by default")
    wanted = parser.parse_args().parts or list(parts)
    if not set(wanted) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    for name in set(wanted) & set(DATA):
        if not IMAGE_SETS[DATA[name]].is_dir():
            parser.error(f"{name} needs {IMAGE_SETS[DATA[name]]}")
    with tempfile.TemporaryDirectory() as folder, start_spark() as spark:
        print(f"Spark {spark.version} on {describe_machine()}")
        for name in wanted:
            print(f"\n{parts[name](spark, folder)}", flush=True)


if __name__ == "__main__":
    main()
