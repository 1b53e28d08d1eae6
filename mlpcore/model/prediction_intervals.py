"""Prediction intervals: quantiles of held-out errors, each divided by the size expected for its row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mlpcore.base.checks import check_int, check_number
from mlpcore.base.text import counted
from mlpcore.base.wording import option_name
from mlpcore.network.mlp import MLP
from mlpcore.network.modelfile import by_prefix
from mlpcore.network.rows import Rows

if TYPE_CHECKING:
    from mlpcore.base.encoded import Encoded
    from mlpcore.model.model import Model
    from mlpcore.network.modelfile import Arrays, Description

MOST_COVERAGE = 0.99
LEVELS = np.linspace((1 - MOST_COVERAGE) / 2, (1 + MOST_COVERAGE) / 2, 199)
_NUMBERS = ("n_rows", "power", "usual_disagreement")
_MOST_LOG_SIZE = 4.0  # no row's error is expected to be over 55 times the usual, or under a 55th


def size_inputs(inputs: np.ndarray | Rows, places: np.ndarray, standardised: np.ndarray) -> np.ndarray:
    """What tells an error's size: the model's inputs at the rising `places`, and its prediction."""
    from mlpcore.model.attribution import blocks  # loading a model does without it

    width = len(places)
    slots = np.full(inputs.width if isinstance(inputs, Rows) else inputs.shape[1], width)
    slots[places] = np.arange(width)
    picked = np.empty((len(inputs), width + 1), np.float32)
    for rows, block in blocks(inputs):
        n_rows = block.shape[0]
        cells = slots[block.indices] + np.repeat((width + 1) * np.arange(n_rows), np.diff(block.indptr))
        picked[rows] = np.bincount(cells, block.data, n_rows * (width + 1)).reshape(n_rows, -1)
    picked[:, width] = np.arcsinh(standardised)
    return picked


def log_sizes(network: MLP, inputs: np.ndarray) -> np.ndarray:
    return network.logits(inputs, threads=1).astype(np.float64).clip(-_MOST_LOG_SIZE, _MOST_LOG_SIZE)


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """One target's errors are `quantiles`, in units of its scale, times the size that `networks` expect."""

    quantiles: np.ndarray  # at LEVELS
    n_rows: int  # that they were measured on
    places: np.ndarray  # as in `size_inputs`
    networks: tuple[MLP, ...] = ()  # none if the errors are of one size everywhere
    power: float = 1.0  # below 1, it draws the networks' sizes towards the usual one
    #: the most that the members usually disagree, for errors of size 1; or 0 for a lone network
    usual_disagreement: float = 0.0

    def __post_init__(self) -> None:
        check_int("the number of errors", self.n_rows, 1)
        check_number("the power of the errors' sizes", self.power, below=2)
        check_number("the usual disagreement", self.usual_disagreement)
        if not (
            self.quantiles.shape == LEVELS.shape
            and np.isfinite(self.quantiles).all()
            and self.places.ndim == 1
            and self.places.dtype.kind == "i"
            and all((own.sizes[0], own.sizes[-1]) == (len(self.places) + 1, 1) for own in self.networks)
        ):
            raise ValueError("the description of the errors is not sound")

    def check_coverage(self, coverage: float, name: str = "coverage") -> float:
        coverage = check_number(option_name(name), coverage, positive=True, below=1)
        most = min(MOST_COVERAGE, (self.n_rows - 1) / (self.n_rows + 1))
        if coverage > most:
            raise ValueError(
                f"{option_name(name)} can be at most {int(most * 100) / 100} for this model, whose errors"
                f" were measured on {counted(self.n_rows, 'held-out row')}"
            )
        return coverage

    def sizes(self, inputs: np.ndarray | Rows, standardised: np.ndarray) -> np.ndarray:
        """How large each row's error is expected to be, where 1 is usual."""
        if not self.networks:
            return np.ones(len(standardised))
        picked = size_inputs(inputs, self.places, standardised)
        return np.exp(self.power * np.mean([log_sizes(own, picked) for own in self.networks], axis=0))

    def intervals(
        self,
        model: Model,
        index: int,
        data: Encoded,
        outputs: np.ndarray,
        coverage: float,
        threads: int | None,
    ) -> np.ndarray:
        """(rows, 2): low and high for the target at `index`. The prediction always lies between them."""
        target, predictions = model.by_target(outputs)[index]
        if not len(predictions):
            return np.empty((0, 2))
        low, high = np.interp([(1 - coverage) / 2, (1 + coverage) / 2], LEVELS, self.quantiles)
        sizes = self.sizes(data.rows, target.standardised(predictions))
        if self.usual_disagreement and model.ensemble is not None:  # it marks rows unlike any in training
            sizes = np.maximum(
                sizes, model.ensemble.disagreement(data.rows, index, threads) / self.usual_disagreement
            )
        ends = predictions[:, None] + target.scale * sizes[:, None] * [min(low, 0), max(high, 0)]
        return np.maximum(ends, 0) if target.never_negative else ends

    def to_state(self) -> tuple[Description, Arrays]:
        networks, arrays = [], {"quantiles": self.quantiles, "places": self.places}
        for index, network in enumerate(self.networks):
            description, own = network.to_state(resumable=False)
            networks.append(description)
            arrays |= {f"{index}.{name}": array for name, array in own.items()}
        numbers = {name: getattr(self, name) for name in _NUMBERS}
        return numbers | {"networks": networks}, arrays

    @classmethod
    def from_state(cls, description: Description, arrays: Arrays) -> ErrorModel:
        parts = by_prefix(arrays)
        networks = tuple(MLP.from_state(own, parts[str(i)]) for i, own in enumerate(description["networks"]))
        numbers = {name: description[name] for name in _NUMBERS}
        return cls(arrays["quantiles"], places=arrays["places"], networks=networks, **numbers)
