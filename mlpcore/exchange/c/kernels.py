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
from mlpcore.network.activations import ACTIVATIONS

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


def dense(weights: np.ndarray) -> tuple[Kernel, np.ndarray]:
    """`f(x, w, y)`, which adds x times the weights to y; and the `w` to give it."""
    n_inputs, n_outputs = weights.shape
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

_EXPONENTIAL = Kernel(
    "exponential",
    """/* exp(x) - less, for x held within 80 of 0. It has no branch or call, so it is vectorised. */
static inline float exponential(float x, float less)
{
    union { float real; uint32_t bits; } v;
    v.real = x;
    const int32_t size = (int32_t)(v.bits & 0x7FFFFFFFu);
    v.bits -= (uint32_t)((size - 0x42A00000) & -((size > 0x42A00000) & (size <= 0x7F800000)));
    x = v.real;
    v.real = x * 1.44269504f + 12583039.0f; /* the low bits now hold 127 + n, where x = n ln 2 + r */
    const float n = (float)((int32_t)(v.bits & 0xFFu) - 127);
    const float r = x - n * 0.693359375f + n * 2.12194440e-4f, r2 = r * r;
    v.bits <<= 23; /* 2 to the n */
    const float high = (1.0f / 24 + r * (1.0f / 120)) + r2 * (1.0f / 720);
    return v.real * (r + r2 * ((0.5f + r * (1.0f / 6)) + r2 * high)) + (v.real - less);
}
""",
)
_TANH = Kernel(
    "hyperbolic_tangent",
    """static inline float hyperbolic_tangent(float x)
{
    const float e = exponential(2 * x, 1);
    return e / (e + 2);
}
""",
    (_EXPONENTIAL,),
)
_LOGISTIC = {
    np.dtype(np.float32): Kernel(
        "logistic",
        "static inline float logistic(float x)\n{\n    return 1 / exponential(-x, -1);\n}\n",
        (_EXPONENTIAL,),
    ),
    np.dtype(np.float64): Kernel(
        "logistic_double",
        "static inline double logistic_double(double x)\n{\n    return 1 / (1 + exp(-x));\n}\n",
    ),
}


def activation(name: str, dtype: np.dtype, width: int, room: int) -> Kernel:
    """`f(y)`, which applies it to `width` values. It may also change the rest of the `room` in y."""
    if name == "softmax":
        return _softmax(dtype, width, room)
    if (formula := ACTIVATIONS[name].c) is None:
        raise ValueError(f"the activation {name} cannot be exported to C")
    own = {"logistic": _LOGISTIC[dtype]} | ({"tanh": _TANH} if dtype == np.float32 else {})
    needs = tuple(kernel for called, kernel in own.items() if f"{called}(" in formula)
    suffix, real = "f" if dtype == np.float32 else "", TYPES[dtype]
    formula = re.sub(r"\d\.\d+", rf"\g<0>{suffix}", formula)
    formula = re.sub(r"\w+(?=\()", lambda f: own[f[0]].name if f[0] in own else f[0] + suffix, formula)
    source = f"""static void {name}_{real}_{room}({real} *y)
{{
    for (int32_t j = 0; j < {room}; j++) {{
        const {real} z = y[j];
        y[j] = {formula};
    }}
}}
"""
    return Kernel(f"{name}_{real}_{room}", source, needs)


def _softmax(dtype: np.dtype, width: int, room: int) -> Kernel:
    real, is_single = TYPES[dtype], dtype == np.float32
    name = f"softmax_{real}_{width}_of_{room}"
    source = f"""static void {name}({real} *y)
{{
    {real} top = y[0], sum = 0;
    for (int32_t j = 1; j < {width}; j++)
        top = y[j] > top ? y[j] : top;
    for (int32_t j = 0; j < {room}; j++)
        y[j] = {"exponential(y[j] - top, 0)" if is_single else "exp(y[j] - top)"};
    for (int32_t j = 0; j < {width}; j++)
        sum += y[j];
    for (int32_t j = 0; j < {room}; j++)
        y[j] /= sum;
}}
"""
    return Kernel(name, source, (_EXPONENTIAL,) if is_single else ())
