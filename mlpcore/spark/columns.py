"""On the driver: find a DataFrame's columns, check their types, and give them a form that Arrow carries."""

from __future__ import annotations

from pyspark.errors import AnalysisException
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql.functions import array, struct, unwrap_udt, when
from pyspark.sql.types import ArrayType, BooleanType, DecimalType, DoubleType, NumericType, StructField

from mlpcore.spark.arrow import SPARSE
from mlpcore.spark.transport import as_bytes


def _field(dataset: DataFrame, name: str) -> StructField:
    try:
        return dataset.select(dataset[name]).schema[0]
    except AnalysisException:
        raise ValueError(f"there is no single column {name!r} among {', '.join(dataset.columns)}") from None


def features(dataset: DataFrame, name: str, dtype: str = "float64") -> Column:
    """The column for `arrow.read_features`, with no more detail than `dtype` holds."""
    kind = _field(dataset, name).dataType
    if isinstance(kind, VectorUDT):
        return _vector_parts(dataset, dataset[name], dtype)
    if isinstance(kind, ArrayType) and isinstance(kind.elementType, DoubleType) and dtype == "float32":
        return dataset[name].cast("array<float>")
    if isinstance(kind, ArrayType) and isinstance(kind.elementType, BooleanType | DecimalType):
        return dataset[name].cast("array<double>")
    if isinstance(kind, ArrayType) and isinstance(kind.elementType, NumericType):
        return dataset[name]
    raise ValueError(
        f"column {name!r} must hold pyspark.ml vectors or arrays of numbers, not {kind.simpleString()}: "
        "VectorAssembler makes vectors from other columns"
    )


def _vector_parts(dataset: DataFrame, vector: Column, dtype: str) -> Column:
    """A struct of the vector's type, size, indices and values. The last field is named after its dtype."""
    parts = unwrap_udt(vector)
    is_sparse, values = parts["type"] == SPARSE, parts["values"]
    if dtype == "float32":  # vector_to_array is twice as quick as a cast, but would fill in a sparse vector
        values = when(is_sparse, values.cast("array<float>")).otherwise(vector_to_array(vector, dtype))
    values = as_bytes(dataset.sparkSession, values, dtype).alias(dtype)
    # A dense vector's indices are null. Spark takes quadratic time to write a run of null lists to Arrow.
    indices = when(is_sparse, parts["indices"]).otherwise(array().cast("array<int>")).alias("indices")
    return when(
        vector.isNotNull(), struct(parts["type"].alias("type"), parts["size"].alias("size"), indices, values)
    )


def numbers(dataset: DataFrame, name: str, advice: str = "cast it to double") -> Column:
    kind = _field(dataset, name).dataType
    if not isinstance(kind, NumericType | BooleanType):
        raise ValueError(f"column {name!r} must hold numbers, not {kind.simpleString()}: {advice}")
    return dataset[name].cast("double")


def declared_classes(dataset: DataFrame, name: str) -> int:
    """The number of classes that StringIndexer and its kin note on a column, or 0."""
    attribute = _field(dataset, name).metadata.get("ml_attr", {})
    return attribute.get("num_vals") or len(attribute.get("vals", ()))
