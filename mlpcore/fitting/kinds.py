"""The kinds of network that a table's ensemble is drawn from, and how hard each effort tries.

The numbers were chosen on out-of-fold errors over the training rows of twenty public tables.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple


class Trial(NamedTuple):
    """How the first kinds did on the trial fold."""

    n_rows: int
    is_regression: bool
    unexplained: float  # their loss, as a share of a constant answer's
    shares: Mapping[str, float]  # of the weight, by the kind's name


class Kind(NamedTuple):
    """One way to encode a table and train on it. members.py scales the numbers to the table."""

    name: str
    hidden: tuple[int, ...]
    learning_rate: float
    epochs: float  # times the usual number for this many rows
    decay: float  # weight decay times learning rate times steps
    l1: float = 0  # for 3,000 rows
    dropout: float = 0
    smoothing: float = 0  # of the labels
    knots: float = 0  # the height of a number's ramps; 0 leaves them out
    codes: float = 0.5  # the height of a category's input
    batch: float = 1  # times the usual size
    activation: str = "relu"
    quantiles: bool = True
    integers: bool = True  # whether a whole number is also a category
    betas: tuple[float, float] = (0.9, 0.95)  # Adam's
    #: None, or a test of how the other kinds did on the trial fold. A costly kind is tried only if it passes.
    needs: Callable[[Trial], bool] | None = None


def _underfitted(trial: Trial) -> bool:
    """The least regularised kinds win although there are many rows, so a larger network has more to learn."""
    share = sum(trial.shares.get(kind.name, 0) for kind in (FREE, PLAIN, LONG))
    return trial.n_rows >= 5000 and share > 0.5


def _noiseless(trial: Trial) -> bool:
    """With next to no noise, the length of training is what limits the fit."""
    return trial.unexplained < 0.005 and trial.is_regression


# fmt: off
BALANCED = Kind("balanced", (32, 32),     0.005, 0.7,  4,   l1=3e-5, dropout=0.1, knots=0.16)
FREE     = Kind("free",     (32, 64, 32), 0.005, 1.0,  1,   smoothing=0.1, knots=0.6, codes=1)
CAUTIOUS = Kind("cautious", (32, 32),     0.01,  0.25, 6,   l1=3e-4, knots=0.15, batch=4)
SPARSE   = Kind("sparse",   (48, 32),     0.008, 0.7,  2.5, l1=1.2e-4, dropout=0.2, knots=0.25)
PLAIN    = Kind("plain",    (64, 64),     0.02,  1.5,  6,   l1=1e-5, smoothing=0.1, codes=1, batch=2)
TANH     = Kind("tanh",     (32, 32),     0.015, 1.5,  4,   l1=2e-5, smoothing=0.02, activation="tanh",
                batch=2)
LONG     = Kind("long",     (32, 32),     0.02,  6,    12,  smoothing=0.02, activation="gelu", codes=1,
                batch=4, betas=(0.95, 0.99))
LINEAR   = Kind("linear",   (),           0.008, 0.3,  4,   codes=1, quantiles=False)
WIDE     = Kind("wide",     (128, 128),   0.008, 1.5,  2.5, smoothing=0.02, knots=0.15, codes=1, batch=2,
                needs=_underfitted)
SMOOTH   = Kind("smooth",   (32, 32),     0.02,  96,   15,  activation="gelu", quantiles=False,
                integers=False, batch=3, betas=(0.98, 0.99), needs=_noiseless)
# fmt: on


class Effort(NamedTuple):
    kinds: tuple[Kind, ...]  # all are tried on one fold
    n_kept: int  # the most that go on to the other folds
    n_folds: int  # the most that are trained. The rows are split into five at least.
    epochs: float = 1  # times each kind's
    width: int = 1  # times each kind's layers, and the rows for which all folds are trained


_USUAL = BALANCED, FREE, CAUTIOUS, SPARSE, PLAIN, TANH, LINEAR, WIDE, SMOOTH
EFFORTS = {
    "quick": Effort((BALANCED, FREE, CAUTIOUS, TANH, LINEAR), 3, 3, epochs=0.55),
    "default": Effort(_USUAL, 5, 5),
    "best": Effort((*_USUAL, LONG), 8, 10, epochs=1.3, width=2),
}
#: The only network, where the user chooses its size or its training, or there are too few rows to choose by.
SINGLE = Kind("single", (128, 128), 0.008, 1.3, 2.5, l1=1e-5, knots=0.2, codes=1)
