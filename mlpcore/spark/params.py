"""The parameters that the estimators and their models share, each checked as it is set."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasSeed, HasStandardization, HasWeightCol

from mlpcore.base.checks import check_choice, check_int, check_number
from mlpcore.network.activations import ACTIVATIONS, HIDDEN

MOST_PARTITIONS = 100_000
_LOSSES = ACTIVATIONS["softmax"].losses


def _param(name: str, doc: str, check: Callable[[str, Any], Any]) -> Param[Any]:
    return Param(Params._dummy(), name, doc, partial(check, name))


def _sizes(name: str, sizes: object) -> list[int]:
    if not isinstance(sizes, list | tuple | np.ndarray) or not np.ndim(sizes):
        raise ValueError(f"{name} must be a list of sizes, such as [100], not {sizes!r}")
    return [check_int(f"each of {name}", size, 1) for size in sizes]


def _or_none(check: Callable[..., Any], *limits: int) -> Callable[[str, Any], Any]:
    return lambda name, value: None if value is None else check(name, value, *limits)


_count = _or_none(check_int, 1, 10**9)


def _with_accessors[P: NetworkParams](cls: type[P]) -> type[P]:
    """Give each parameter the getName and setName methods that Spark's users expect."""

    def getter(name: str) -> Callable[[P], Any]:
        return lambda self: self.getOrDefault(name)

    def setter(name: str) -> Callable[[P, Any], P]:
        return lambda self, value: self.setParams(**{name: value})

    for name in [name for name in dir(cls) if isinstance(getattr(cls, name, None), Param)]:
        for verb, make in (("get", getter), ("set", setter)):
            if not hasattr(cls, method := verb + name[0].upper() + name[1:]):
                setattr(cls, method, make(name))
    return cls


@_with_accessors
class NetworkParams(HasSeed, HasStandardization, HasWeightCol):
    hiddenLayers = _param("hiddenLayers", "the size of each hidden layer", _sizes)
    activation = _param("activation", f"one of {', '.join(HIDDEN)}", partial(check_choice, options=HIDDEN))
    learningRate = _param("learningRate", "Adam's rate at the start", partial(check_number, positive=True))
    weightDecay = _param("weightDecay", "as in AdamW; None chooses from the data", _or_none(check_number))
    dropout = _param(
        "dropout", "the share of hidden units left out of a step", partial(check_number, below=0.999)
    )
    epochs = _param("epochs", "passes over the rows; None chooses from the data", _count)
    rounds = _param("rounds", "how many times to average; None chooses from the data", _count)
    batchSize = _param("batchSize", "rows in each step of a partition; None chooses from the data", _count)
    numPartitions = _param(
        "numPartitions",
        "how many copies train side by side; None chooses from the data",
        _or_none(check_int, 1, MOST_PARTITIONS),
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(hiddenLayers=[100], activation="relu", learningRate=0.01, dropout=0.0, seed=0)
        self._setDefault(weightDecay=None, epochs=None, rounds=None, batchSize=None, numPartitions=None)

    def setParams(self, **params: Any) -> Self:
        """Set parameters by name. None restores a default."""
        for name, value in params.items():
            if not isinstance(getattr(type(self), name, None), Param):
                known = ", ".join(param.name for param in self.params)
                raise ValueError(f"{type(self).__name__} has no parameter {name!r}; it has {known}")
            if value is None:
                self.clear(self.getParam(name))
                continue
            try:
                self._set(**{name: value})
            except TypeError as error:  # from the checks of Spark's own parameters
                raise ValueError(str(error)) from None
        return self


@_with_accessors
class ClassifierParams(NetworkParams):
    loss = _param("loss", " or ".join(_LOSSES), partial(check_choice, options=_LOSSES))

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(loss="cross_entropy")
