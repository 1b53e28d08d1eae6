"""The C functions that do a layer's arithmetic, and the layout of their weights.

A compiler will not reorder a sum, nor at -O2 add a loop for a remainder. So each function has its sizes
written in, and its inner loop runs across independent sums, for a whole number of vectors. The products also
name their vectors where the compiler can: GCC and Clang unroll a short loop first, and then leave it scalar.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from mlpcore.exchange.c.text import TYPES

_LANES = 8  # floats in an AVX vector, and in two of SSE or NEON
_MOST_DOTS = 2  # with no more outputs than this, the vectors run along the inputs


class Kernel(NamedTuple):
    """A static function."""

    name: str
    source: str
    needs: tuple[Kernel, ...] = ()


def padded(n_outputs: int) -> int:
    """How many sums a layer computes. Those beyond its outputs have weights of zero."""
    unit = 1 if n_outputs <= _MOST_DOTS else _LANES // 2 if n_outputs < 2 * _LANES else _LANES
    return -(-n_outputs // unit) * unit


def with_padding(numbers: np.ndarray) -> np.ndarray:
    """A bias or a matrix of weights, for `padded` outputs."""
    *others, n_outputs = numbers.shape
    return np.pad(numbers, [(0, 0)] * len(others) + [(0, padded(n_outputs) - n_outputs)])


def dense(dtype: np.dtype, weights: np.ndarray) -> tuple[Kernel, np.ndarray]:
    """`f(x, w, y)`, which adds x, of this type, times the weights to y; and the `w` to give it."""
    n_inputs, n_outputs = weights.shape
    if weights.dtype == np.int8:
        return (_integers if dtype == np.int16 else _outliers)(n_inputs, n_outputs), weights.T
    if n_outputs <= _MOST_DOTS and n_inputs >= _LANES:
        return _dots(weights.dtype, n_inputs, n_outputs), weights.T
    return _rows(weights.dtype, n_inputs, padded(n_outputs)), with_padding(weights)


def sparse(weights: np.ndarray) -> tuple[Kernel, np.ndarray]:
    """`f(count, places, x, w, y)`, which adds the weights' rows at `places`, times x, to y; and its `w`."""
    real, n = TYPES[weights.dtype], padded(weights.shape[1])
    name = f"add_rows_{real}_{n}"
    source = f"""/* y += x w, where x has only `count` entries, at `places`. */
static void {name}(int32_t count, const int32_t *restrict places,
    const {real} *restrict x, const {real} *restrict w, {real} *restrict y)
{{
    for (int32_t i = 0; i < count; i++)
        for (int32_t j = 0; j < {n}; j += LANES)
            AT(y + j) += x[i] * OF(w + places[i] * {n} + j);
}}
"""
    return _on_vectors(name, source, weights.dtype, n), with_padding(weights)


def _on_vectors(name: str, source: str, dtype: np.dtype, n: int) -> Kernel:
    """A kernel whose source has AT, OF and LANES for the widest vectors that divide n numbers."""
    real = TYPES[dtype]
    lanes = (
        next((size for size in (32, 16) if n * dtype.itemsize % size == 0), dtype.itemsize) // dtype.itemsize
    )
    vector = f"{real}{lanes}" if lanes > 1 else real
    source = source.replace("AT(", f"*({vector} *)(").replace("OF(", f"*(const {vector} *)(")
    source = source.replace("LANES", f"LANES({vector}, {real})")
    typedef = f"typedef {real} {vector} VECTOR({lanes * dtype.itemsize});\n"
    return Kernel(name, source, (_VECTORS, Kernel(vector, typedef)) if lanes > 1 else (_VECTORS,))


_VECTORS = Kernel(
    "VECTOR",
    """/* Where the processor has vectors, GCC and Clang work on several numbers at once.
   Elsewhere a vector is one number. MinGW's GCC cannot align its stack for AVX. */
#if defined(__GNUC__) && defined(__AVX__) && !defined(_WIN32)
#define VECTOR(bytes) __attribute__((vector_size(bytes), aligned(4), may_alias))
#elif defined(__GNUC__) && (defined(__SSE2__) || defined(__aarch64__))
#define VECTOR(bytes) __attribute__((vector_size(16), aligned(4), may_alias))
#else
#define VECTOR(bytes)
#endif
#define LANES(vector, number) (int32_t)(sizeof(vector) / sizeof(number))
""",
)


def _head(name: str, dtype: np.dtype) -> str:
    real = TYPES[dtype]
    return f"static void {name}(const {real} *restrict x, const {real} *restrict w, {real} *restrict y)"


def _sum(terms: list[str]) -> str:
    """In pairs, so that the additions need not wait for each other."""
    if len(terms) <= 2:
        return " + ".join(terms)
    half = (len(terms) + 1) // 2
    return " + ".join(f"({_sum(own)})" if own[1:] else own[0] for own in (terms[:half], terms[half:]))


def _rows(dtype: np.dtype, n_inputs: int, n: int) -> Kernel:
    """Eight rows of weights are added at a time, which spares most of the loads and stores of y."""
    name, whole = f"multiply_{TYPES[dtype]}_{n_inputs}x{n}", n_inputs // _LANES * _LANES

    def add(n_rows: int, indent: str) -> str:
        terms = [f"x[{k}] * OF(w + {f'{k * n} + ' if k else ''}j)" for k in range(n_rows)]
        total = re.sub(r"\)\) \+ ", f"))\n{indent}        + ", _sum(terms))
        return f"{indent}for (int32_t j = 0; j < {n}; j += LANES)\n{indent}    AT(y + j) += {total};\n"

    body = ""
    if whole:
        steps = f"i += {_LANES}, x += {_LANES}, w += {_LANES * n}"
        body += f"    for (int32_t i = 0; i < {whole}; {steps})\n{add(_LANES, ' ' * 8)}"
    if n_inputs > whole:
        body += add(n_inputs - whole, " " * 4)
    source = f"/* y += x w, with a row of w for each input. */\n{_head(name, dtype)}\n{{\n{body}}}\n"
    return _on_vectors(name, source, dtype, n)


def _dots(dtype: np.dtype, n: int, n_outputs: int) -> Kernel:
    name, whole = f"multiply_{TYPES[dtype]}_{n}x{n_outputs}", n // _LANES * _LANES
    rest = "".join(f"\n        y[j] += x[{i}] * w[{i}];" for i in range(whole, n))
    source = f"""/* y += x w, with a row of w for each output. */
{_head(name, dtype)}
{{
    for (int32_t j = 0; j < {n_outputs}; j++, w += {n}) {{
        {TYPES[dtype]} s[4] = {{0}};
        for (int32_t i = 0; i < {whole}; i += 8)
            for (int32_t k = 0; k < 4; k += LANES)
                AT(s + k) += OF(x + i + k) * OF(w + i + k)
                    + OF(x + i + k + 4) * OF(w + i + k + 4);
        y[j] += (s[0] + s[2]) + (s[1] + s[3]);{rest}
    }}
}}
"""
    return _on_vectors(name, source, dtype, 4)


def _integers(n: int, n_outputs: int) -> Kernel:
    """Integer sums may be reordered, so compilers vectorise a plain dot product of a round length."""
    name, whole = f"multiply_integers_{n}x{n_outputs}", n - n % 32
    loops = "".join(
        f"        for (int32_t i = {start}; i < {end}; i++)\n            sum += x[i] * w[i];\n"
        for start, end in ((0, whole), (whole, n))
        if start < end
    )
    source = f"""/* y += x w in integers, with a row of w for each output. */
static void {name}(const int16_t *restrict x, const int8_t *restrict w, int32_t *restrict y)
{{
    for (int32_t j = 0; j < {n_outputs}; j++, w += {n}) {{
        int32_t sum = 0;
{loops}        y[j] += sum;
    }}
}}
"""
    return Kernel(name, source)


def _outliers(n: int, n_outputs: int) -> Kernel:
    name = f"multiply_outliers_{n}x{n_outputs}"
    source = f"""/* The same for floats, of which nearly all are zero. */
static void {name}(const float *restrict x, const int8_t *restrict w, float *restrict y)
{{
    for (int32_t i = 0; i < {n}; i++)
        if (x[i] != 0)
            for (int32_t j = 0; j < {n_outputs}; j++)
                y[j] += x[i] * (float)w[j * {n} + i];
}}
"""
    return Kernel(name, source)


SEARCH = Kernel(
    "search",
    """/* The place of the last of `length` entries from `start` that is at or below x, or else `start`. */
static int32_t search(const double *rising, int32_t start, int32_t length, double x)
{
    for (; length > 1; length -= length / 2)
        start += rising[start + length / 2] <= x ? length / 2 : 0;
    return start;
}
""",
)
