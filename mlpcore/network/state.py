"""Everything that a network holds, and its plain form for model files and pickles."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from mlpcore import engine
from mlpcore.base.checks import check_choice, check_int, check_number
from mlpcore.engine import Clock
from mlpcore.network.losses import Huber, Quantile, name_of, parameters_of
from mlpcore.network.optimizers import OPTIMIZERS, SGD, ReduceOnPlateau, Schedule
from mlpcore.network.settings import Settings
from mlpcore.network.weights import Layer, allocate, count_weights, places

_BY_NAME = {kind.__name__: kind for kind in (*OPTIMIZERS, *get_args(Schedule), Huber, Quantile)}


def _to_json(setting: object) -> object:
    """An optimizer, schedule or loss becomes its class's name and its fields."""
    if type(setting) in _BY_NAME.values():
        return {"name": type(setting).__name__} | {key: _to_json(one) for key, one in vars(setting).items()}
    return list(setting) if isinstance(setting, tuple) else setting


def _from_json(description: object) -> Any:
    if not isinstance(description, dict):
        return description
    kind = _BY_NAME[check_choice("the optimizer, schedule or loss", description["name"], _BY_NAME)]
    fields = {key: _from_json(one) for key, one in description.items() if key != "name"}
    return Quantile(*fields["levels"]) if kind is Quantile else kind(**fields)


@dataclass
class Plateau:
    """What `ReduceOnPlateau` has seen, and by how much it has cut the rate."""

    best: float | None = None
    waited: int = 0
    factor: float = 1.0

    def observe(self, loss: float, schedule: ReduceOnPlateau) -> None:
        if self.best is None or loss < self.best - schedule.tolerance:
            self.best, self.waited = loss, 0
        elif self.waited + 1 < schedule.patience:
            self.waited += 1
        else:
            self.factor, self.waited = self.factor * schedule.factor, 0


class State:
    """The settings, the weights, the optimizer's memory, and the engine's view of them."""

    def __init__(self, settings: Settings, memory: np.ndarray | None = None) -> None:
        """`memory` holds the weights of a network that starts with the same layers, to be shared."""
        self.settings = settings
        n_weights = count_weights(settings)
        self._memory = memory = allocate(n_weights, settings.dtype) if memory is None else memory
        self._views: dict[tuple[int, str], State] = {}
        self.weights = memory[:n_weights]
        self.layers = tuple(Layer(memory, place, settings.bias) for place in places(settings))
        self.kernels = engine.kernels_for(settings.dtype)
        self.network = self.kernels.Network(
            memory,
            list(places(settings)),
            settings.bias,
            name_of(settings.loss),
            parameters_of(settings.loss, settings.sizes[-1]),
        )
        self.clock = Clock(step=0, epoch=0, beta1_power=1.0, beta2_power=1.0)
        self._forget_optimizer()

    def _forget_optimizer(self) -> None:
        # (n_moments, n_weights), each laid out as the weights are
        self.moments = np.zeros((self.settings.optimizer.n_moments, self.weights.size), self.weights.dtype)
        self.clock["beta1_power"] = self.clock["beta2_power"] = 1.0
        self.plateau = Plateau()

    def change(self, name: str, value: object, *, training: bool) -> None:
        """Change a setting. Another kind of optimizer starts with no memory."""
        old, new = self.settings, replace(self.settings, **dict[str, Any]({name: value}))
        same_kind = type(new.optimizer) is type(old.optimizer)
        same_kind &= new.optimizer.n_moments == len(self.moments)
        if training and (name != "optimizer" or not same_kind):
            raise RuntimeError(f"{name} cannot change in that way while the network is training")
        self.settings = new
        if not same_kind:
            self._forget_optimizer()
        elif new.optimizer != old.optimizer:
            self.plateau = Plateau()

    def prefix(self, n_layers: int) -> State:
        """The first layers as a network of their own, on the same weights."""
        return self._view(n_layers, self.layers[n_layers - 1].activation)

    def without_output(self) -> State:
        """The same network, on the same weights, giving the sums that its output activation would get."""
        return self._view(len(self.layers), "linear")

    def _view(self, n_layers: int, output: str) -> State:
        if (n_layers, output) not in self._views:
            whole = self.settings
            settings = Settings(
                whole.sizes[: n_layers + 1],
                activation=whole.activations[: n_layers - 1],
                output=output,
                optimizer=SGD(),
                bias=whole.bias,
                dtype=whole.dtype,
            )
            self._views[n_layers, output] = State(settings, self._memory)
        return self._views[n_layers, output]

    def check_weights(self) -> None:
        if not np.isfinite(self.weights).all():
            raise ValueError("the network's weights contain NaN or infinity")

    def describe(self, *, resumable: bool = True) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {name: _to_json(value) for name, value in vars(self.settings).items()}
        if not resumable:
            return {"settings": settings, "resumable": False}, {"weights": self.weights.copy()}
        description = {"settings": settings, "clock": dict(self.clock), "plateau": dict(vars(self.plateau))}
        return description, {"weights": self.weights.copy(), "moments": self.moments.copy()}

    @classmethod
    def restore(cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> State:
        """The reverse of `describe`. It allocates nothing until the arrays bear out the description."""
        settings = Settings(**{name: _from_json(value) for name, value in description["settings"].items()})
        n_weights = count_weights(settings)
        shapes: dict[str, tuple[int, ...]] = {"weights": (n_weights,)}
        if resumable := description.get("resumable") is not False:
            shapes["moments"] = settings.optimizer.n_moments, n_weights
        for name, shape in shapes.items():
            if arrays[name].shape != shape or arrays[name].dtype.name != settings.dtype:
                raise ValueError(f"the {name} do not fit the network's description")
        state = cls(settings)
        state.weights[:] = arrays["weights"]
        if not resumable:
            return state
        state.moments[:] = arrays["moments"]
        clock, plateau = description["clock"], description["plateau"]
        above_one = math.nextafter(1, 2)
        state.clock = Clock(
            step=check_int("step", clock["step"], 0),
            epoch=check_int("epoch", clock["epoch"], 0),
            beta1_power=check_number("beta1_power", clock["beta1_power"], below=above_one),
            beta2_power=check_number("beta2_power", clock["beta2_power"], below=above_one),
        )
        state.plateau = Plateau(
            None if plateau["best"] is None else float(plateau["best"]),
            check_int("waited", plateau["waited"], 0),
            check_number("factor", plateau["factor"], below=above_one),
        )
        return state
