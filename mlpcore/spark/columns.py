"""On the driver: find a DataFrame's columns, check their types, and give them a form that Arrow carries."""

from __future__ import annotations

from pyspark.errors import AnalysisException
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql.functions import unwrap_udt
from pyspark.sql.types import ArrayType, BooleanType, DecimalType, NumericType, StructField


def _field(dataset: DataFrame, name: str) -> StructField:
    try:
        return dataset.select(dataset[name]).schema[0]
    except AnalysisException:
        raise ValueError(f"there is no single column {name!r} among {', '.join(dataset.columns)}") from None


def features(dataset: DataFrame, name: str) -> Column:
    """An array of numbers, or a vector as its (type, size, indices, values) struct."""
    kind = _field(dataset, name).dataType
    if isinstance(kind, VectorUDT):
        return unwrap_udt(dataset[name])
    if isinstance(kind, ArrayType) and isinstance(kind.elementType, BooleanType | DecimalType):
        return dataset[name].cast("array<double>")
    if isinstance(kind, ArrayType) and isinstance(kind.elementType, NumericType):
        return dataset[name]
    raise ValueError(
        f"column {name!r} must hold pyspark.ml vectors or arrays of numbers, not {kind.simpleString()}: "
        "VectorAssembler makes vectors from other columns"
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
