"""What a network is and how it learns: the constructor's arguments, checked."""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from mlpcore.base.checks import check_bool, check_choice, check_int, check_number, set_frozen
from mlpcore.engine import Recipe
from mlpcore.network.optimizers import (
    SGD,
    Adagrad,
    Adam,
    Cosine,
    InverseScaling,
    Minimizer,
    Optimizer,
    check_optimizer,
)

MOST_LAYERS = 1000
MOST_UNITS = 2**27
MOST_WEIGHTS = 2**31

HIDDEN = ("sigmoid", "tanh", "relu", "linear")
#: The losses that make sense for each output, the default first.
LOSSES = {
    "linear": ("squared_error",),
    "relu": ("squared_error",),
    "tanh": ("squared_error",),
    "sigmoid": ("cross_entropy", "squared_error"),
    "softmax": ("cross_entropy", "squared_error"),
    "exp": ("poisson", "squared_error"),
}
# A smaller epsilon would be flushed to zero, and a weight with no gradient would become 0 / 0.
_LEAST_EPSILON = {"float32": 1e-37, "float64": 1e-307}


@dataclass(frozen=True)
class Settings:
    """See `MLP`. Once built, every field is in its plain, explicit form."""

    sizes: tuple[int, ...]
    activation: tuple[str, ...]
    output: str
    loss: str
    optimizer: Optimizer
    batch_size: int
    shuffle: bool
    bias: bool
    init: str | None
    l1: float
    l2: float
    dropout: float
    label_smoothing: float
    averaging: str
    dtype: str
    seed: int

    def __post_init__(self) -> None:
        sizes = _check_sizes(self.sizes)
        output = check_choice("output", self.output, LOSSES)
        set_frozen(
            self,
            sizes=sizes,
            activation=_check_activation(self.activation, len(sizes) - 2),
            output=output,
            loss=LOSSES[output][0]
            if self.loss is None
            else check_choice(f"with output={output!r}, loss", self.loss, LOSSES[output]),
            optimizer=check_optimizer(self.optimizer),
            batch_size=check_int("batch_size", self.batch_size, 1),
            shuffle=check_bool("shuffle", self.shuffle),
            bias=check_bool("bias", self.bias),
            init=None if self.init is None else check_choice("init", self.init, ("uniform", "xavier", "he")),
            l1=check_number("l1", self.l1),
            l2=check_number("l2", self.l2),
            dropout=check_number("dropout", self.dropout, below=0.999),
            label_smoothing=check_number("label_smoothing", self.label_smoothing, below=1),
            averaging=check_choice("averaging", self.averaging, ("rows", "batch")),
            dtype=_check_dtype(self.dtype),
            seed=int.from_bytes(os.urandom(6), "little")
            if self.seed is None
            else check_int("seed", self.seed, 0, 2**64 - 1),
        )
        self._check_combinations()

    def _check_combinations(self) -> None:
        if self.output == "softmax" and self.sizes[-1] == 1:
            raise ValueError('softmax over one output is always 1: use output="sigmoid", or two outputs')
        if self.label_smoothing and self.output not in ("softmax", "sigmoid"):
            raise ValueError(f"label_smoothing needs a softmax or sigmoid output, not {self.output!r}")
        if self.dropout and isinstance(self.optimizer, Minimizer):
            raise ValueError(
                f"{type(self.optimizer).__name__} needs the same loss at each visit, so it cannot use dropout"
            )

    def recipe(self, rate_factor: float = 1.0) -> Recipe:
        """These settings in the engine's terms."""
        optimizer = self.optimizer
        schedule = getattr(optimizer, "schedule", None)
        return Recipe(
            method=_method(optimizer),
            learning_rate=getattr(optimizer, "learning_rate", 0) * rate_factor,
            momentum=optimizer.beta1 if isinstance(optimizer, Adam) else getattr(optimizer, "momentum", 0),
            beta2=getattr(optimizer, "beta2", 0),
            epsilon=max(getattr(optimizer, "epsilon", 0), _LEAST_EPSILON[self.dtype]),
            weight_decay=getattr(optimizer, "weight_decay", 0),
            l1=self.l1,
            l2=self.l2,
            dropout=self.dropout,
            label_smoothing=self.label_smoothing,
            power=schedule.power if isinstance(schedule, InverseScaling) else 0,
            warmup=schedule.warmup if isinstance(schedule, Cosine) else 0,
            cosine=isinstance(schedule, Cosine),
            batch_averaging=self.averaging == "batch",
            shuffle=self.shuffle,
            seed=self.seed,
        )


def _method(optimizer: Optimizer) -> str:
    if isinstance(optimizer, SGD):
        return "descent" if not optimizer.momentum else "nesterov" if optimizer.nesterov else "momentum"
    if isinstance(optimizer, Adam):
        return "adam"
    return "adagrad" if isinstance(optimizer, Adagrad) else "accumulate"


def _check_sizes(sizes: Any) -> tuple[int, ...]:
    if not isinstance(sizes, (list, tuple, range, np.ndarray)) or not 2 <= np.size(sizes) <= MOST_LAYERS:
        raise ValueError(
            f"sizes must list from 2 to {MOST_LAYERS} layer sizes, inputs first, such as [784, 100, 10]"
        )
    checked = tuple(check_int("each layer's size", size, 1, MOST_UNITS) for size in sizes)
    n_weights = sum(n_in * n_out for n_in, n_out in pairwise(checked))
    if n_weights > MOST_WEIGHTS:
        raise ValueError(f"these sizes need {n_weights:,} weights; the limit is {MOST_WEIGHTS:,}")
    return checked


def _check_activation(activation: Any, n_hidden: int) -> tuple[str, ...]:
    if not isinstance(activation, (list, tuple)):
        return (check_choice("activation", activation, HIDDEN),) * n_hidden
    if len(activation) != n_hidden:
        raise ValueError(f"activation has {len(activation)} names for {n_hidden} hidden layers")
    return tuple(check_choice("activation", name, HIDDEN) for name in activation)


def _check_dtype(dtype: Any) -> str:
    for name, kind in (("float32", np.float32), ("float64", np.float64)):
        if dtype is not None and (dtype is kind or dtype == name):
            return name
    raise ValueError(f'dtype must be "float32" or "float64", not {dtype!r}')
