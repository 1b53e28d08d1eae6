"""The part of fraud.py behind --master: the executors read the log and train, and the driver only reports."""

import csv
import os
import sys

import numpy as np
import pyspark
from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkRuntimeError
from pyspark.ml.functions import vector_to_array
from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F

from mlpcore.spark import MLPClassifier
from mlpcore.tables.addresses import address_number

NAMES = ["source", "destination", "gap", "label"]
ANSWERS = {
    "normal": 0,
    "0": 0,
    "0.0": 0,
    "no": 0,
    "false": 0,
    "fraud": 1,
    "1": 1,
    "1.0": 1,
    "yes": 1,
    "true": 1,
}
DATE_FORMATS = {"dmy": "d/M/yyyy", "mdy": "M/d/yyyy"}
MOST_TEST_ROWS = 1_000_000  # their scores come to the driver


def start(master):
    builder = SparkSession.builder.master(master).appName("fraud").config("spark.log.level", "ERROR")
    # A small log is then cached in a few partitions after a shuffle, rather than in 200.
    builder = builder.config("spark.sql.optimizer.canChangeCachedPlanOutputPartitioning", "true")
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_HOME", os.path.dirname(pyspark.__file__))  # for local-cluster
        builder = builder.config("spark.ui.enabled", "false")
    try:
        return builder.getOrCreate()
    except (PySparkRuntimeError, Py4JJavaError) as error:
        cause = getattr(error, "java_exception", error)
        raise ValueError(f"Spark, which needs Java 17, did not start on {master!r}: {cause}") from None


def find(columns, header):
    """The places of these names, or numbers from 1, in the header; None for any that is not there."""
    places = {str(place + 1): place for place in range(len(header))}
    places |= {name.strip().lower(): place for place, name in enumerate(header)}
    return [places.get(name.strip().lower()) for name in columns]


def read_text(spark, path, columns):
    """The four columns of CSV files with any usual separator, without titles, headers and empty rows."""
    lines = spark.read.text(path)
    head = [row.value for row in lines.head(50)]
    for index, line in enumerate(head):
        separator = max("\t;|,", key=line.count)
        cells = next(csv.reader([line], delimiter=separator))
        if None not in (places := find(columns, cells)):
            above = head[: index + (cells[places[-1]].strip().lower() not in ANSWERS)]
            rows = lines.where(~F.col("value").isin(above) & F.col("value").rlike(r"\w"))
            schema = ", ".join(f"c{place} string" for place in range(len(cells)))
            table = rows.select(F.from_csv("value", schema, {"sep": separator, "escape": '"'}).alias("row"))
            texts = [F.col(f"row.c{place}") for place in places]
            return table.select(
                texts if separator == "," else [F.translate(text, ",", ".") for text in texts]
            )
    raise ValueError(f"{path} has no header with {', '.join(columns)}: see --columns")


def read_columns(spark, path, columns):
    """A file, folder or glob of Parquet, ORC, JSON lines or CSV, as the files' names say."""
    try:
        first = min(spark.read.format("binaryFile").load(path).inputFiles(), default="")
    except AnalysisException as error:
        raise ValueError(str(error)) from None
    kinds = [kind for kind in ("parquet", "orc", "json") if f".{kind}" in first.lower().rpartition("/")[2]]
    if not kinds:
        return read_text(spark, path, columns)
    table = spark.read.load(path, format=kinds[0])
    if None in (places := find(columns, table.columns)):
        raise ValueError(f"{path} has no column {columns[places.index(None)]!r}: see --columns")
    return table.toDF(*(f"c{place}" for place in range(len(table.columns)))).select([f"c{i}" for i in places])


def seconds(table, text, date_order):
    """Dates and times as seconds. Unless the order of day and month is given, only one must fit."""
    slashed = F.translate(text, ".-", "//")
    times = {
        order: F.try_to_timestamp(slashed, F.lit(f"{date}[ H:mm[:ss]]"))
        for order, date in DATE_FORMATS.items()
    }
    if date_order not in times:
        dmy, mdy = table.select([F.count(time) for time in times.values()]).first()
        if dmy == mdy > 0:
            raise ValueError("the dates could have the day or the month first: give --date-order dmy or mdy")
        date_order = "dmy" if dmy > mdy else "mdy"
    return F.coalesce(times[date_order], text.try_cast("timestamp")).cast("double")


def as_numbers(table, date_order):
    """Each cell as a number, or null. Times become seconds since the source's last event, as in fraud.py."""
    text = {name: F.trim(F.col(name).cast("string")) for name in NAMES}
    number = {name: cell.try_cast("double") for name, cell in text.items()}
    address = F.udf(lambda cell: address_number(cell or ""), "double", useArrow=True)
    label = F.create_map(*(F.lit(part) for pair in ANSWERS.items() for part in pair))[F.lower(text["label"])]
    log = table.select(
        *(F.coalesce(number[name], address(text[name])).alias(name) for name in NAMES[:2]),
        number["gap"].alias("gap"),
        label.alias("label"),
        F.when(number["gap"].isNull(), seconds(table, text["gap"], date_order)).alias("time"),
    )
    if (began := log.select(F.min("time")).first()[0]) is not None:
        previous = F.lag("time", default=began).over(Window.partitionBy("source").orderBy("time"))
        log = log.withColumn("gap", F.col("time") - previous)
    return log.select(NAMES)


def train_and_test(spark, source, columns, *, date_order, epochs, seed):
    """Learn from 70% of a path or a pandas table. Return the other rows' labels and scores."""
    table = read_columns(spark, source, columns) if isinstance(source, str) else spark.createDataFrame(source)
    log = as_numbers(table.toDF(*NAMES), date_order).cache()
    gaps = [F.count_if(F.isnull(name) | F.isnan(name)) for name in NAMES]
    *gaps, n_normal, n_fraud = log.select(*gaps, *(F.count_if(F.col("label") == i) for i in (0, 1))).first()
    for name, count in zip(columns, gaps, strict=True):
        if count:
            raise ValueError(f"{count:,} rows have no usable {name!r}: see --help")
    if min(n_normal, n_fraud) < 3:
        raise ValueError("the log needs at least three normal events and three of fraud")

    weight = F.when(F.col("label") == 1, n_normal / n_fraud).otherwise(1.0)
    rows = log.select(F.array(NAMES[:3]).alias("features"), "label", weight.alias("weight"))
    held = min(0.3, MOST_TEST_ROWS / (n_normal + n_fraud))
    train, test = rows.randomSplit([1 - held, held], seed)
    model = MLPClassifier(
        hiddenLayers=[2, 2],
        activation="tanh",
        loss="squared_error",
        weightCol="weight",
        epochs=epochs,
        seed=seed,
    ).fit(train)
    print(
        f"\nAdam, both classes weighted equally, {model.getEpochs()} epochs on {spark.sparkContext.master}:\n"
    )
    scored = model.transform(test).select("label", vector_to_array("probability")[1].alias("fraud")).toArrow()
    fraud = scored["fraud"].to_numpy()
    return scored["label"].to_numpy(), np.column_stack([1 - fraud, fraud])
