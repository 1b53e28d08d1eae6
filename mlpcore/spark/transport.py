"""On the driver: have the JVM hand each vector's values to Arrow as one string of bytes.

Spark writes an array to Arrow an element at a time, which is most of the cost of a wide row's trip to Python.
It copies bytes in bulk, but has no SQL function that makes them, so this builds one from Catalyst's calls.
"""

from __future__ import annotations

from contextlib import suppress

from py4j.protocol import Py4JError
from pyspark.sql import Column, SparkSession, is_remote

_JAVA_TYPES = {"float32": ("Float", "[F"), "float64": ("Double", "[D")}


def as_bytes(session: SparkSession, values: Column, dtype: str) -> Column:
    """Arrays of `dtype` that hold no nulls, as big-endian bytes.

    Catalyst is not a public interface. Where it differs, the arrays stay as they are, which is only slower.
    """
    if not is_remote():
        with suppress(Py4JError, TypeError):  # py4j raises TypeError for a class that is not there
            return _call_netty(session, values, dtype)
    return values


def _call_netty(session: SparkSession, values: Column, dtype: str) -> Column:
    """For float32, the expression `Unpooled.copyFloat(values.toFloatArray()).array()`."""
    jvm = session._jvm
    assert jvm is not None
    sql, seq, java_class = jvm.org.apache.spark.sql, jvm.PythonUtils.toSeq, jvm.java.lang.Class.forName
    calls, columns = sql.catalyst.expressions.objects, sql.classic.ExpressionUtils
    element, array_class = _JAVA_TYPES[dtype]
    array_type, buffer_type = (
        sql.types.ObjectType(java_class(name)) for name in (array_class, "io.netty.buffer.ByteBuf")
    )
    none = seq([])
    flags = True, False, True  # propagateNull, returnNullable, isDeterministic
    array = calls.Invoke(columns.expression(values._jc), f"to{element}Array", array_type, none, none, *flags)
    unpooled, no_function = java_class("io.netty.buffer.Unpooled"), jvm.scala.Option.empty()
    buffer = calls.StaticInvoke(
        unpooled, buffer_type, f"copy{element}", seq([array]), none, *flags, no_function
    )
    return Column(
        columns.column(calls.Invoke(buffer, "array", sql.types.DataTypes.BinaryType, none, none, *flags))
    )
