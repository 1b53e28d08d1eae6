"""Outputs, derivatives and losses for any number of rows, in slices short enough for Ctrl-C."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from mlpcore.base.checks import check_int
from mlpcore.base.threads import most_threads
from mlpcore.network.dataset import Dataset
from mlpcore.network.rows import Rows, as_numbers, input_rows, is_sparse
from mlpcore.network.state import State

if TYPE_CHECKING:
    from mlpcore.engine.kernels import Predictor

_SLICE_WORK = 1e8  # vector operations: tens of milliseconds
_SMALL = 20_000  # values: a copy in C order may let the engine take its quick path


def _predictor(
    state: State, rows: Rows, n_rows: int, threads: int | None, derivatives: bool = False
) -> tuple[Predictor, int]:
    """A predictor, and how many rows to give it at a time."""
    sizes = state.settings.sizes
    n_weights, n_units = float(state.weights.size), float(sum(sizes))
    if rows.sparse:
        unread = sizes[0] - rows.nonzeros
        n_weights, n_units = n_weights - unread * sizes[1], n_units - unread
    row_work = (n_weights + 16 * n_units) * state.weights.itemsize / 64 + 16 * len(sizes)
    if derivatives:
        row_work *= 1 + sizes[-1]
    threads = most_threads(threads, n_rows * row_work)
    sample = None if rows.sparse else rows.piece(None, 0, min(8, len(rows)))
    predictor = state.kernels.Predictor(state.network, n_rows, sample, threads, derivatives)
    unit = predictor.block_rows * threads
    return predictor, math.ceil(_SLICE_WORK * threads / row_work / unit) * unit


def explain_failure(state: State, rows: Rows | None) -> NoReturn:
    """Say why outputs were not finite."""
    if rows is not None:
        rows.check_finite(state.settings.dtype)
    state.check_weights()
    raise ValueError(
        f"the results for {rows.name if rows else 'x'} overflow {state.settings.dtype}: "
        "the data or the weights are too large"
    )


def one_sample(state: State, x: Any, name: str) -> np.ndarray:
    """One sample of any shape, as a checked row."""
    values, n_inputs = as_numbers(name, x), state.settings.sizes[0]
    if values.size != n_inputs:
        hint = f"; for {values.size} samples, use shape ({values.size}, 1)" if n_inputs == 1 else ""
        raise ValueError(f"the network takes {n_inputs} inputs, but {name} has {values.size} values{hint}")
    with np.errstate(over="ignore"):
        row = np.array(values, state.settings.dtype, order="C").reshape(1, n_inputs)
    if not np.isfinite(row).all():
        Rows(values.reshape(1, n_inputs), name=name).check_finite(state.settings.dtype)
    return row


def predict(state: State, X: Any, threads: int | None) -> np.ndarray:
    if not isinstance(X, Rows) and not is_sparse(X):
        X = as_numbers("X", X)
        if X.size < _SMALL and (outputs := state.network.predict(X.copy())) is not None:
            return outputs
    if not isinstance(X, Rows) and len(X.shape) == 1:
        return predict(state, one_sample(state, X, "X"), threads).reshape(-1)
    outputs = _fill(state, X, threads, derivatives=False)
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs


def hidden(state: State, X: Any, layer: int, threads: int | None) -> np.ndarray:
    n_hidden = len(state.settings.activations)
    if not n_hidden:
        raise ValueError("this network has no hidden layer")
    first_layers = state.prefix(check_int("layer", layer, -n_hidden, n_hidden - 1) % n_hidden + 1)
    return _for_rows_or_sample(first_layers, X, threads, derivatives=False)


def input_gradient(state: State, X: Any, threads: int | None) -> np.ndarray:
    return _for_rows_or_sample(state, X, threads, derivatives=True)


def _for_rows_or_sample(state: State, X: Any, threads: int | None, *, derivatives: bool) -> np.ndarray:
    if not isinstance(X, Rows) and not is_sparse(X):
        X = as_numbers("X", X)
    if not isinstance(X, Rows) and len(X.shape) == 1:
        return _fill(state, one_sample(state, X, "X"), threads, derivatives=derivatives)[0]
    return _fill(state, X, threads, derivatives=derivatives)


def _fill(state: State, X: Any, threads: int | None, *, derivatives: bool) -> np.ndarray:
    """The outputs, (rows, outputs), or their derivatives, (rows, outputs, inputs)."""
    sizes, dtype = state.settings.sizes, state.settings.dtype
    rows = input_rows(X, sizes[0], dtype)
    results = np.empty((len(rows), sizes[-1], sizes[0]) if derivatives else (len(rows), sizes[-1]), dtype)
    if len(rows):
        predictor, step = _predictor(state, rows, len(rows), threads, derivatives)
        step = min(step, rows.chunk_rows(predictor.block_rows))
        for first in range(0, len(rows), step):
            end = min(first + step, len(rows))
            if not predictor.predict(rows.piece(None, first, end), first, results[first:end]):
                explain_failure(state, rows)
    return results


def mean_loss(state: State, data: Dataset, threads: int | None) -> float:
    """The weighted mean loss, without penalties. It is not finite if an input or an output is not."""
    predictor, step = _predictor(state, data.inputs, len(data), threads)
    step = min(step, data.chunk_rows(predictor.block_rows))
    losses = []
    for first in range(0, len(data), step):
        end = min(first + step, len(data))
        inputs, targets = (rows.piece(data.rows, first, end) for rows in (data.inputs, data.targets))
        losses += predictor.losses(
            inputs, targets, data.weight_piece(data.rows), first, end, state.settings.label_smoothing
        )
    return sum(losses) / len(data)


def checked_loss(state: State, data: Dataset, threads: int | None) -> float:
    loss = mean_loss(state, data, threads)
    return loss if math.isfinite(loss) else explain_failure(state, data.inputs)
