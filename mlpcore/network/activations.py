"""The one table of activations: their ranges, their losses, and their names in other libraries."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

_VALUE_LOSSES = ("squared_error", "absolute_error", "huber", "quantile")


class Activation(NamedTuple):
    """What Python needs to know of an activation. Its arithmetic is in engine/math/activation.pxi."""

    onnx: str | None  # the operator, with its default attributes
    keras: str | None
    sklearn: str | None = None
    low: float = -math.inf  # the range of its values
    high: float = math.inf
    losses: tuple[str, ...] = _VALUE_LOSSES  # that suit it as an output, the default first
    hidden: bool = True  # whether a hidden layer may use it
    #: Where the operator is newer than opset 17: the same in older ones, as `lambda op, x: op("Neg", x)`.
    onnx_formula: Callable[[Callable[..., str], str], str] | None = None
    #: Where Keras's function has other defaults, `keras` names a layer, and these are its arguments.
    keras_arguments: dict[str, float] | None = None
    c: str | None = None  # an expression of the double z, which may call libm and `logistic`


ACTIVATIONS = {
    "sigmoid": Activation(
        "Sigmoid", "sigmoid", "logistic", 0, 1, ("cross_entropy", *_VALUE_LOSSES), c="logistic(z)"
    ),
    "tanh": Activation("Tanh", "tanh", "tanh", -1, 1, c="tanh(z)"),
    "relu": Activation("Relu", "relu", "relu", 0, c="z < 0 ? 0 : z"),
    "leaky_relu": Activation(
        "LeakyRelu", "LeakyReLU", keras_arguments={"negative_slope": 0.01}, c="z * (z < 0 ? 0.01 : 1)"
    ),
    "silu": Activation(
        "Swish",
        "silu",
        low=-0.27847,
        onnx_formula=lambda op, x: op("Mul", x, op("Sigmoid", x)),
        c="z * logistic(z)",
    ),
    "gelu": Activation(
        "Gelu",
        "gelu",
        low=-0.16998,
        onnx_formula=lambda op, x: op(
            "Mul", op("Mul", x, 0.5), op("Add", op("Erf", op("Div", x, 2**0.5)), 1)
        ),
        c="0.5 * z * (1 + erf(0.7071067811865476 * z))",
    ),
    "linear": Activation("Identity", "linear", "identity"),
    "softmax": Activation("Softmax", "softmax", "softmax", 0, 1, ("cross_entropy", "squared_error"), False),
    "exp": Activation(
        "Exp", "exponential", "exp", 0, losses=("poisson", *_VALUE_LOSSES), hidden=False, c="exp(z)"
    ),
}
HIDDEN = tuple(name for name, activation in ACTIVATIONS.items() if activation.hidden)
