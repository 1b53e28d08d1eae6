"""What passes between `fit` and a recipe: the user's options in, a plan for training out."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.model.encoding import Encoding
from mlpcore.model.target import Target
from mlpcore.tables.options import TableOptions

if TYPE_CHECKING:
    from mlpcore.network.mlp import MLP


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


def _is_below(limit: float) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, Real) and 0 <= float(value) < limit


_RANGES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "hidden": ("layer sizes of 1 or more", lambda sizes: all(map(_is_count, sizes))),
    "epochs": ("a whole number, 1 or more", _is_count),
    "batch_size": ("a whole number, 1 or more", _is_count),
    "threads": ("a whole number, 1 or more", _is_count),
    "seed": ("a whole number, 0 or more", lambda seed: isinstance(seed, Integral) and int(seed) >= 0),
    "learning_rate": ("a number above 0", lambda rate: _is_below(math.inf)(rate) and rate > 0),
    "target_loss": ("a number, 0 or more", _is_below(math.inf)),
    "momentum": ("at least 0 and below 1", _is_below(1)),
    "validation": ("a share of the rows, at least 0 and below 1", _is_below(1)),
}
_OWNERS = dict.fromkeys(("classic", "handwriting", "size"), "images") | dict.fromkeys(
    (field.name for field in fields(TableOptions)), "tables"
)


@dataclass(frozen=True)
class Options(TableOptions):
    """The keywords of `fit`. None leaves the choice to the recipe."""

    hidden: Sequence[int] | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    momentum: float | None = None  # asks for SGD in place of Adam
    batch_size: int | None = None
    target_loss: float | None = None
    validation: float | None = None  # the share of rows to hold out; 0 trains on all
    seed: int = 0
    threads: int | None = None
    # Images only
    classic: bool = False
    handwriting: bool = False
    size: tuple[int, int] | None = None  # as in load_images

    @classmethod
    def of(cls, **given: Any) -> Options:
        """Check the user's keywords. A lone value stands for a list of one."""
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in given if name not in known]:
            raise TypeError(f"fit has no option {unknown[0]!r}; it has {', '.join(known)}")
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() & {"hidden", "ignore", "categorical", "numeric", "missing"}:
            given[name] = (given[name],) if np.isscalar(given[name]) else tuple(given[name])
        for name, (expected, is_valid) in _RANGES.items():
            if name in given and not is_valid(given[name]):
                raise ValueError(f"{name.replace('_', ' ')} must be {expected}, not {given[name]!r}")
        return cls(**given)

    def check_suits(self, kind: str) -> None:
        """Refuse an option that "images" or "tables" would silently ignore."""
        for name, owner in _OWNERS.items():
            if owner != kind and getattr(self, name):
                raise ValueError(f"the {name.replace('_', '-')} option is for {owner}, not {kind}")


@dataclass(frozen=True)
class Plan:
    """All that `fit` needs to run `network.train(rows, targets, **train)` and to judge the result."""

    encoding: Encoding
    target: Target
    network: MLP
    rows: Any  # an array or Rows
    targets: np.ndarray
    train: dict[str, Any]  # epochs, validation, patience, ...; fit adds threads, progress and callback
    held_out: Encoded | None = None  # rows that are not trained on, with their answers
    notes: Sequence[str] = ()  # told before training, after encoding.describe()
    finish: Callable[[], MLP] | None = None  # after training, gives a better network to use instead
