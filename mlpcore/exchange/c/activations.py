"""The C functions that apply an activation in place. The formulas are in `mlpcore.network.activations`."""

from __future__ import annotations

import re

import numpy as np

from mlpcore.exchange.c.kernels import Kernel
from mlpcore.exchange.c.text import TYPES
from mlpcore.network.activations import ACTIVATIONS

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
