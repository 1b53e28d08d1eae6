"""What each of a table's columns adds to one answer, and what it is worth over many rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.base.labels import Label, label_indices
from mlpcore.metrics.values import as_values
from mlpcore.model.attribution import Attribution, blocks, slope
from mlpcore.model.ensemble import Ensemble
from mlpcore.model.target import Target
from mlpcore.network.rows import Rows
from mlpcore.tables.features.blurring import blurred

if TYPE_CHECKING:
    from mlpcore.model.model import Model
    from mlpcore.tables.encoding import TableEncoding


def average_row(inputs: np.ndarray | Rows, width: int) -> np.ndarray:
    """Each input's mean, blurred to a few percent of its usual size."""
    sums, sizes = np.zeros(width), np.zeros(width)
    for _, block in blocks(inputs):
        sums += np.bincount(block.indices, block.data, width)
        sizes += np.bincount(block.indices, np.abs(block.data), width)
    used = sizes > 0
    sums[used] = blurred(sums[used] / len(inputs), sizes[used] / len(inputs) / 32)
    return sums.astype(np.float32)


class Explainer:
    """Explains one target's value, or a label's probability."""

    def __init__(self, model: Model, target: str | None = None, label: Label | None = None) -> None:
        self._ensemble = _as_ensemble(model)
        self._attribution = _attribution(model, self._ensemble)
        index = model.target_index(target)
        self._target = model.targets[index]
        self._own = slice(None) if len(model.targets) == 1 else slice(index, index + 1)
        self._n_columns, self._label = len(model.columns), self._target.positive
        start = self._attribution.start[None, self._own]
        is_value = self._target.labels is None
        self._answers = self._target.values(start) if is_value else np.exp(_log_probabilities(start))[0]
        if label is not None:
            if not self._target.labels or (found := label_indices([label], self._target.labels)[0]) < 0:
                raise ValueError(f"there is no label {label!r} in the {self._target.describe()}")
            self._label = int(found)

    def baseline(self) -> float:
        """The answer for the average row."""
        if self._target.labels and self._label is None:
            raise ValueError("each label has its own baseline: name one with label=")
        return float(self._answers[self._label or 0])

    def baselines(self, outputs: np.ndarray) -> np.ndarray:
        """The baseline of each row, given the model's outputs."""
        if self._target.labels and self._label is None:
            return self._answers[outputs.argmax(axis=1)]
        return np.full(len(outputs), self.baseline())

    def effects(self, data: Encoded, threads: int | None = None) -> np.ndarray:
        """(rows, columns). With more than two labels and none named, each row's is for its likeliest."""
        effects, start = np.empty((len(data.rows), self._n_columns)), self._attribution.start[None, self._own]
        slopes = self._label_slopes if self._target.labels else self._value_slopes
        if not len(effects):
            return effects
        sums = self._ensemble.sums(data.rows, threads)
        mixes = np.zeros_like(sums)
        mixes[:, self._own] = slopes(sums[:, self._own], start)
        for rows, block in blocks(data.rows):
            effects[rows] = self._attribution.effects(block, mixes[rows, None])[:, 0]
        return effects

    def _value_slopes(self, sums: np.ndarray, start: np.ndarray) -> np.ndarray:
        rise = self._target.values(sums) - self._target.values(start)
        return slope(rise[:, None], sums - start, self._target.scale)

    def _label_slopes(self, sums: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Softmax's derivative, with logarithmic means for its probabilities, is exact over a whole step."""
        now, then = _log_probabilities(sums), _log_probabilities(start)
        means = slope(np.exp(now) - np.exp(then), now - then, np.exp(now))
        rows, labels = np.arange(len(now)), now.argmax(axis=1) if self._label is None else self._label
        slopes = -means / means.sum(axis=1, keepdims=True)
        slopes[rows, labels] += 1
        return (slopes * means[rows, labels, None])[:, -sums.shape[1] :]


def measure_importance(model: Model, parts: Sequence[tuple[Ensemble | None, Encoded]]) -> list[float]:
    """How much the loss rises when each column's effect is taken from another row.

    Each part is some rows, with networks that never saw them: None stands for the model's own. Swapping
    effects takes one pass over the rows, where swapping cells would take one for each column.
    """
    rises, total = np.zeros(len(model.columns)), 0.0
    for ensemble, data in parts:
        attribution = _attribution(model, ensemble or _as_ensemble(model))
        answers = np.asarray(data.answers).reshape(len(data.rows), -1)
        weights = np.ones(len(answers)) if data.weights is None else data.weights
        identity, sums, pieces = np.eye(len(attribution.start)), [], []
        for _, block in blocks(data.rows):
            sums.append(attribution.sums(block))
            mixes = np.broadcast_to(identity, (block.shape[0], *identity.shape))
            pieces.append(attribution.effects(block, mixes))
        whole, effects = np.concatenate(sums)[:, :, None], np.concatenate(pieces)
        swapped = np.concatenate([whole, whole - effects + np.roll(effects, 1, axis=0)], axis=2)
        for index, target in enumerate(model.targets):
            own = swapped if len(model.targets) == 1 else swapped[:, [index]]
            losses = _losses(target, answers[:, index], own)
            rises += (weights[:, None] * (losses[:, 1:] - losses[:, :1])).sum(axis=0)
            total += weights.sum()
    return [float(f"{rise / (total or 1):.3g}") for rise in rises]


def _losses(target: Target, answers: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Squared errors of standardised values, or log losses: (rows, n) for sums of (rows, outputs, n)."""
    if target.labels is None:
        return (sums[:, 0] - target.standardised(as_values(answers))[:, None]) ** 2
    return -_log_probabilities(sums)[np.arange(len(sums)), label_indices(answers, target.labels)]


def _log_probabilities(sums: np.ndarray) -> np.ndarray:
    """Along the second axis. A lone sum is for the second of two labels."""
    logits = np.concatenate([np.zeros_like(sums), sums], axis=1) if sums.shape[1] == 1 else sums
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def _as_ensemble(model: Model) -> Ensemble:
    n_outputs = model.network.sizes[-1]
    if model.ensemble is None and model.network.output == "sigmoid" and (n_outputs > 1 or not model.labels):
        raise ValueError("a network with sigmoid outputs can be explained only if it has one, for two labels")
    return model.ensemble or Ensemble([model.network], np.ones((1, n_outputs)), np.zeros(n_outputs))


def _attribution(model: Model, ensemble: Ensemble) -> Attribution:
    """Without a saved average row, zeros stand in: each number at its centre, and no category or word."""
    if model.encoding.kind != "table":
        raise ValueError("explanations are for tables, but this model reads images")
    encoding, reference = cast("TableEncoding", model.encoding), model.insights.average_row
    if reference is None:
        reference = np.zeros(encoding.n_inputs, np.float32)
    return Attribution(ensemble, reference, [column.width for column in encoding.columns])
