import os
import shutil
import sys
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import pytest

import mlpcore

# Short-lived JVMs spend more on optimising code than they get back.
JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Two cores, on loopback. A failed task is tried once more.

    MLPCORE_TEST_SPARK_MASTER="local-cluster[2,1,3072]" gives each core a JVM of its own, which is slower.
    """
    if not find_spec("pyspark"):
        pytest.skip("pyspark is not installed")
    if not shutil.which("java") and "JAVA_HOME" not in os.environ:
        pytest.skip("Spark needs Java 17, and there is no java on the path")
    import pyspark
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": JVM_OPTIONS,
        "spark.executor.extraJavaOptions": JVM_OPTIONS,
        "spark.executorEnv.PYTHONPATH": str(Path(mlpcore.__file__).parent.parent),
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.locality.wait": "0",
        # A busy machine must not look like a lost executor.
        "spark.network.timeout": "900s",
        "spark.executor.heartbeatInterval": "120s",
        "spark.worker.timeout": "900",
        "spark.python.authenticate.socketTimeout": "900s",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_HOME", str(Path(pyspark.__file__).parent))
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        master = os.environ.get("MLPCORE_TEST_SPARK_MASTER", "local[2,2]")
        session = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def frame(spark):
    """Make a DataFrame with an array column `features`, whose partitions end at the given rows."""
    pa = pytest.importorskip("pyarrow")

    def make(X, y, ends=(), **columns):
        table = pa.table({"features": X.tolist(), "label": y, **columns})
        edges = [0, *ends, len(y)]
        parts = [table.slice(start, end - start).to_pylist() for start, end in pairwise(edges)]
        rows = spark.sparkContext.parallelize(parts, len(parts)).flatMap(lambda part: part)
        return spark.createDataFrame(rows, spark.createDataFrame(table.slice(0, 0)).schema).cache()

    return make
