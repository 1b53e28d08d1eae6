"""Choosing the precision of each layer of a frozen network, and measuring what was lost."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mlpcore.base.checks import check_choice
from mlpcore.network import inference
from mlpcore.network.frozen import Frozen
from mlpcore.network.frozen_layer import MOST_INT8_INPUTS, PRECISIONS, FrozenLayer
from mlpcore.network.precision import from_bfloat16, narrow_layers, to_bfloat16
from mlpcore.network.quantisation import quantise
from mlpcore.network.rows import Rows, input_rows
from mlpcore.network.state import State

# Rows that choose the ranges. Quantising holds several float64 copies of them, so a wide network takes fewer.
_MOST_SAMPLES, _LEAST_SAMPLES, _SAMPLE_VALUES = 4096, 512, 2**24
_MOST_ERROR = 0.03  # of the last sums' spread. An int8 layer usually costs 0.005 to 0.01


def freeze(state: State, precision: str, calibration: Any) -> Frozen:
    check_choice("precision", precision, PRECISIONS)
    if calibration is None and precision == "int8":
        raise ValueError("int8 needs calibration=X: some hundreds of rows like those that it will be given")
    state.check_weights()
    dtype = state.settings.dtype if precision == "full" else "float32"
    with np.errstate(over="ignore"):
        full = [
            FrozenLayer(
                "full",
                layer.activation,
                layer.weights.astype(dtype),
                np.zeros(layer.weights.shape[1], dtype) if layer.bias is None else layer.bias.astype(dtype),
            )
            for layer in state.layers
        ]
    if calibration is None:
        if precision == "full":
            return Frozen(precision, full, 0.0)
        chosen = narrow_layers(state, precision)
        return Frozen(precision, [_rounded(one) if i in chosen else one for i, one in enumerate(full)])
    rows = input_rows(calibration, state.settings.sizes[0], dtype, "calibration")
    if not len(rows):
        raise ValueError("calibration has no rows")
    outputs = inference.predict(state, rows, None)
    layers = full if precision == "full" else _narrowed(state, precision, full, _sample(state, rows))
    return Frozen(precision, layers, _error(Frozen(precision, layers).predict(rows), outputs))


def _sample(state: State, rows: Rows) -> Rows:
    """Some of the rows, at random: a stride could meet only one kind of rows that take turns."""
    widest = max(state.settings.sizes[rows.sparse :])
    n_rows = min(len(rows), _MOST_SAMPLES, max(_LEAST_SAMPLES, _SAMPLE_VALUES // widest))
    chosen = np.sort(np.random.default_rng(0).choice(len(rows), n_rows, replace=False))
    if rows.sparse:
        return Rows(rows.values[chosen], rows.scale, expand=rows.expand, width=rows.width, name=rows.name)
    piece = rows.piece(chosen, 0, n_rows)
    return Rows(piece.values if piece.order is None else piece.values[chosen], rows.scale, name=rows.name)


def _narrowed(state: State, precision: str, full: list[FrozenLayer], rows: Rows) -> list[FrozenLayer]:
    """Narrow every layer that gains by it. Then give back those that lose most, until little is lost."""
    narrow = {}
    for index in narrow_layers(state, precision):
        if index == 0 and rows.sparse:
            continue
        layer = full[index]
        if precision == "bfloat16":
            narrow[index] = _rounded(layer)
        elif len(layer.weights) <= MOST_INT8_INPUTS:
            inputs = inference.hidden(state, rows, index - 1, None) if index else rows.values * rows.scale
            narrow[index] = quantise(layer, inputs)
    sums = inference.predict(state.without_output(), rows, None)

    def layers_with(chosen: list[int]) -> list[FrozenLayer]:
        return [narrow[index] if index in chosen else layer for index, layer in enumerate(full)]

    def error_with(chosen: list[int]) -> float:
        *hidden, last = layers_with(chosen)
        return _error(Frozen(precision, [*hidden, last._replace(activation="linear")]).predict(rows), sums)

    chosen = list(narrow)
    if error_with(chosen) > _MOST_ERROR:
        chosen.sort(key=lambda index: error_with([index]))
        while chosen and error_with(chosen) > _MOST_ERROR:
            chosen.pop()
    return layers_with(chosen)


def _rounded(layer: FrozenLayer) -> FrozenLayer:
    return layer._replace(precision="bfloat16", weights=from_bfloat16(to_bfloat16(layer.weights)))


def _error(outputs: np.ndarray, wanted: np.ndarray) -> float:
    wanted = wanted.astype(np.float64)
    spread = wanted.var(axis=0).mean() or np.mean(wanted**2) or 1
    return math.sqrt(np.mean((outputs - wanted) ** 2) / spread)
