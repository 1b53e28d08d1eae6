"""What a network is and how it learns. Each setting is declared once, with its default and its check."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass, field, fields
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from mlpcore.base.checks import check_bool, check_choice, check_int, check_number
from mlpcore.network.activations import ACTIVATIONS, HIDDEN
from mlpcore.network.losses import Loss, check_loss, parameters_of
from mlpcore.network.optimizers import Adam, Minimizer, Optimizer, check_optimizer

MOST_LAYERS = 1000
MOST_UNITS = 2**27
MOST_WEIGHTS = 2**31


def _check_sizes(name: str, sizes: Any) -> tuple[int, ...]:
    if not isinstance(sizes, (list, tuple, range, np.ndarray)) or not 2 <= np.size(sizes) <= MOST_LAYERS:
        raise ValueError(
            f"{name} must list from 2 to {MOST_LAYERS} layer sizes, inputs first, such as [784, 100, 10]"
        )
    checked = tuple(check_int("each layer's size", size, 1, MOST_UNITS) for size in sizes)
    n_weights = sum(n_in * n_out for n_in, n_out in pairwise(checked))
    if n_weights > MOST_WEIGHTS:
        raise ValueError(f"these sizes need {n_weights:,} weights; the limit is {MOST_WEIGHTS:,}")
    return checked


def _check_activation(name: str, activation: object) -> str | tuple[str, ...]:
    if isinstance(activation, (list, tuple)):
        return tuple(check_choice(name, one, HIDDEN) for one in activation)
    return check_choice(name, activation, HIDDEN)


def _check_init(name: str, init: object) -> str | None:
    return None if init is None else check_choice(name, init, ("uniform", "xavier", "he"))


def _check_dtype(name: str, dtype: object) -> str:
    for spelling, kind in (("float32", np.float32), ("float64", np.float64)):
        if dtype is not None and (dtype is kind or dtype == spelling):
            return spelling
    raise ValueError(f'{name} must be "float32" or "float64", not {dtype!r}')


def _check_seed(name: str, seed: object) -> int:
    return int.from_bytes(os.urandom(6), "little") if seed is None else check_int(name, seed, 0, 2**64 - 1)


def _setting(default: object, check: Callable[[str, Any], object] | None, *, fixed: bool = False) -> Any:
    """`check(name, value)` gives the value in its plain form. A `fixed` setting cannot be assigned later."""
    return field(default=default, metadata={"check": check, "fixed": fixed})


@dataclass
class Settings:
    """The arguments and attributes of `MLP`, which describes them. Change one with `replace`.

    The engine reads the fields that it needs by name: see Hyperparameters in engine/math/optimizer.pxi.
    """

    sizes: Sequence[int] = field(metadata={"check": _check_sizes, "fixed": True})
    _: KW_ONLY
    activation: str | Sequence[str] = _setting("relu", _check_activation, fixed=True)
    output: str = _setting("linear", partial(check_choice, options=ACTIVATIONS), fixed=True)
    loss: Loss = _setting(None, None, fixed=True)  # noqa: RUF009 (it makes a field)
    optimizer: Optimizer = _setting(Adam(), check_optimizer)  # noqa: RUF009
    batch_size: int = _setting(32, partial(check_int, least=1))
    shuffle: bool = _setting(True, check_bool)
    bias: bool = _setting(True, check_bool, fixed=True)
    init: str | None = _setting(None, _check_init, fixed=True)
    l1: float = _setting(0, check_number)
    l2: float = _setting(0, check_number)
    dropout: float = _setting(0, partial(check_number, below=0.999))
    label_smoothing: float = _setting(0, partial(check_number, below=1))
    averaging: str = _setting("rows", partial(check_choice, options=("rows", "batch")))
    dtype: str = _setting("float32", _check_dtype, fixed=True)
    precision: str = _setting("full", partial(check_choice, options=("full", "bfloat16")))
    seed: int = _setting(None, _check_seed)

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            setattr(self, name, check(name, getattr(self, name)))
        n_hidden = len(self.sizes) - 2
        if isinstance(self.activation, str):
            self.activation = (self.activation,) * n_hidden
        elif len(self.activation) != n_hidden:
            raise ValueError(f"activation has {len(self.activation)} names for {n_hidden} hidden layers")
        self.loss = check_loss(self.loss, self.output)
        parameters_of(self.loss, self.sizes[-1])
        if self.output == "softmax" and self.sizes[-1] == 1:
            raise ValueError('softmax over one output is always 1: use output="sigmoid", or two outputs')
        if self.precision == "bfloat16" and self.dtype != "float32":
            raise ValueError(f'precision="bfloat16" needs dtype="float32", not {self.dtype!r}')
        if self.label_smoothing and self.output not in ("softmax", "sigmoid"):
            raise ValueError(f"label_smoothing needs a softmax or sigmoid output, not {self.output!r}")
        if self.dropout and isinstance(self.optimizer, Minimizer):
            raise ValueError(
                f"{type(self.optimizer).__name__} needs the same loss at each visit, so it cannot use dropout"
            )

    @property
    def activations(self) -> tuple[str, ...]:
        """One name for each hidden layer."""
        return tuple(self.activation)


_CHECKS = {one.name: one.metadata["check"] for one in fields(Settings) if one.metadata["check"]}
DEFAULTS = {one.name: one.default for one in fields(Settings) if one.default is not MISSING}
FIXED = frozenset(one.name for one in fields(Settings) if one.metadata["fixed"])
