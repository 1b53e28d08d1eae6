"""The columns that `predict --interval` and `--explain` add."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.model.explaining import Explainer
from mlpcore.model.model import Model


class ExtraColumns:
    """Made before any data is read, so that a model that cannot give them is refused at once."""

    def __init__(self, model: Model, arguments: Namespace) -> None:
        self._model, self._threads = model, arguments.threads
        self.names: list[str] = []
        self._parts: list[Callable[[Encoded, np.ndarray], np.ndarray]] = []
        suffixes = [f"_{target.name}" if len(model.targets) > 1 else "" for target in model.targets]
        if arguments.interval is not None:
            for index in [i for i, target in enumerate(model.targets) if target.labels is None] or [0]:
                coverage = model.error_model(index).check_coverage(arguments.interval, "interval")
                self.names += [f"low{suffixes[index]}", f"high{suffixes[index]}"]
                self._parts.append(partial(self._intervals, index, coverage))
        if arguments.explain:
            for target, suffix in zip(model.targets, suffixes, strict=True):
                self._parts.append(partial(self._effects, Explainer(model, target.name)))
                self.names += [f"baseline{suffix}", *(f"effect{suffix}_{name}" for name in model.columns)]

    def of(self, data: Encoded, outputs: np.ndarray) -> np.ndarray:
        """(rows, len(names)), for `data` and the model's outputs for it."""
        return np.hstack([np.empty((len(outputs), 0)), *(part(data, outputs) for part in self._parts)])

    def _intervals(self, index: int, coverage: float, data: Encoded, outputs: np.ndarray) -> np.ndarray:
        return self._model.error_model(index).intervals(
            self._model, index, data, outputs, coverage, self._threads
        )

    def _effects(self, explainer: Explainer, data: Encoded, outputs: np.ndarray) -> np.ndarray:
        return np.column_stack([explainer.baselines(outputs), explainer.effects(data, self._threads)])
