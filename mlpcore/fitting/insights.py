"""Measure a trained table model on its held-out rows: the columns' importance, and the errors' sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlpcore.fitting.problem import Problem
from mlpcore.metrics.values import as_values
from mlpcore.model.ensemble import Ensemble
from mlpcore.model.explaining import average_row, measure_importance
from mlpcore.model.insights import Insights
from mlpcore.model.model import Model
from mlpcore.model.prediction_intervals import LEVELS, ErrorModel, log_sizes, size_inputs
from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import Adam, Cosine
from mlpcore.tables.features.blurring import blurred
from mlpcore.tables.features.definitions import Knots, Words

# These limits keep the measuring to a few percent of the time of training.
_AVERAGED_ROWS = 1000
_IMPORTANCE_ROWS = 200, 2000  # a tenth of the table, within these
_MOST_EFFECTS = 1 << 21  # rows times columns times outputs
_MOST_ERRORS = 6000
_MOST_SIZE_INPUTS = 256
_SIZE_STEPS = 200
_COMPARED_ROWS = 300
_USUAL_SHARE = 0.98  # of rows; widening only the rest leaves the coverage about as it was
_FEWEST_FOR_SIZES = 100  # rows


def measure(model: Model, problem: Problem, parts: Sequence[tuple[Ensemble | None, np.ndarray]]) -> None:
    """Set `model.insights`. Each part is some networks (None for the model's), and rows they never saw."""
    rng = np.random.default_rng(0)
    sample = problem.inputs.rows(problem.values, rng.permutation(len(problem))[:_AVERAGED_ROWS])
    model.insights = Insights(average_row(sample, problem.inputs.width))
    if model.held_out is None:
        return
    affordable = max(_MOST_EFFECTS // (len(model.columns) * problem.n_outputs), 20)
    wanted, samples = min(int(np.clip(len(problem) // 10, *_IMPORTANCE_ROWS)), affordable), []
    for ensemble, rows in parts:
        if wanted > 1:
            samples.append((ensemble, problem.encoded(rng.permutation(rows)[:wanted])))
            wanted -= len(rows)
    importance = np.array(measure_importance(model, samples))
    numeric = [index for index, target in enumerate(model.targets) if target.labels is None]
    errors = {index: _error_model(model, problem, index, rng) for index in numeric}
    model.insights = Insights(model.insights.average_row, importance, errors)


def _error_model(model: Model, problem: Problem, index: int, rng: np.random.Generator) -> ErrorModel:
    """Two networks each learn the errors' sizes from half the rows, and are calibrated on the other half."""
    assert model.held_out is not None
    data, (target, predictions) = model.held_out.data, model.by_target(model.held_out.outputs)[index]
    rows = rng.permutation(len(predictions))[:_MOST_ERRORS]
    actual = as_values(np.asarray(data.answers).reshape(len(predictions), -1)[rows, index])
    errors = (actual - predictions[rows]) / target.scale
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows] / data.weights[rows].mean()
    places, networks, power = _plain_inputs(problem), list[MLP](), 0.0
    values = data.rows.values[rows]  # held-out rows are lazy, so these are the columns' values
    standardised = target.standardised(predictions[rows])
    if len(rows) >= _FEWEST_FOR_SIZES and errors.any():
        inputs = size_inputs(problem.inputs.rows(values), places, standardised)
        sizes, logs = np.abs(errors) / np.abs(errors).mean(), np.empty(len(rows))
        for half in (0, 1):
            networks.append(_size_network(inputs[half::2], sizes[half::2], half))
            logs[1 - half :: 2] = log_sizes(networks[-1], inputs[1 - half :: 2])
        power = min((0.0, 0.25, 0.5, 0.75, 1.0, 1.25), key=lambda own: _laplace_loss(sizes, own * logs))
        errors = errors / np.exp(power * logs)
    found = ErrorModel(
        _quantiles(errors, weights), len(rows), places, tuple(networks) if power else (), power
    )
    if model.ensemble is None or len(model.networks) < 2:
        return found
    sample = problem.inputs.rows(values[:_COMPARED_ROWS])
    ratios = model.ensemble.disagreement(sample, index, 1) / found.sizes(
        sample, standardised[:_COMPARED_ROWS]
    )
    return replace(found, usual_disagreement=float(f"{np.quantile(ratios, _USUAL_SHARE):.2g}"))


def _quantiles(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As in conformal prediction, n errors cut the next one's chances into n + 1 parts."""
    order = errors.argsort()
    quantiles = np.interp(LEVELS, np.cumsum(weights[order]) / (len(errors) + 1), errors[order])
    return blurred(quantiles, (np.abs(quantiles) + np.abs(errors).mean() + 1e-9) / 64)


def _plain_inputs(problem: Problem) -> np.ndarray:
    """The places of the narrowest features' inputs. Errors are too noisy to teach knots or words."""
    plain = [own for own in problem.inputs.features if not isinstance(own.feature, Knots | Words)]
    places: list[int] = []
    for feature, _, first in sorted(plain, key=lambda own: own.feature.width):
        places += range(first, first + min(feature.width, _MOST_SIZE_INPUTS - len(places)))
    return np.array(sorted(places), np.int64)


def _size_network(inputs: np.ndarray, sizes: np.ndarray, seed: int) -> MLP:
    batch_size = max(16, len(inputs) // 32)
    optimizer = Adam(0.02, weight_decay=0.3, schedule=Cosine(warmup=0.1))
    network = MLP(
        [inputs.shape[1], 16, 1],
        activation="tanh",
        output="exp",
        optimizer=optimizer,
        batch_size=batch_size,
        l1=0.03 / len(inputs) ** 0.5,
        seed=seed,
    )
    network.layers[-1].weights *= 0.1
    epochs = max(1, _SIZE_STEPS * batch_size // len(inputs))
    network.train(inputs, np.minimum(sizes, 20), epochs=epochs, threads=1, progress=False)
    return network


def _laplace_loss(sizes: np.ndarray, logs: np.ndarray) -> float:
    """For errors whose scale is the best multiple of exp(`logs`)."""
    return float(logs.mean() + np.log(np.mean(sizes / np.exp(logs))))
