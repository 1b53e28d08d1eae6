"""`Member`: one network of a given kind, sized for a table and trained on some of its rows."""

from __future__ import annotations

import math

import numpy as np

from mlpcore.fitting.kinds import Kind
from mlpcore.fitting.options import Options
from mlpcore.fitting.problem import Problem
from mlpcore.network.mlp import MLP
from mlpcore.network.optimizers import SGD, Adam, Cosine
from mlpcore.network.rows import Rows
from mlpcore.tables.features import choosing
from mlpcore.tables.features.definitions import Feature, Knots, OneHot, Quantile, Words

_SCHEDULE = Cosine(warmup=0.2)
_LEAST_STEPS = 300
_MOST_ROWS_SEEN = 12_000_000  # over all epochs. It keeps the long-trained kinds affordable on large tables.
_WORDS_HEIGHT = 2.0  # a text's inputs have a length of 1, spread over dozens of words
_TEXT_EPOCHS = 0.1  # times the usual number, for nothing but text. Two public tables did worse with more.
_MOST_L1_INPUTS = 5000  # L1 makes each step visit every weight, whatever the batch's non-zeros


class Member:
    """It trains on just the inputs that its kind uses, each at the kind's height. `finish` undoes both."""

    def __init__(self, problem: Problem, kind: Kind, rows: np.ndarray, options: Options, seed: int) -> None:
        self.kind, self.rows, self._problem = kind, rows, problem
        self._inputs, self._places = problem.inputs.select(lambda feature: _height(kind, feature) > 0)
        placed = self._inputs.features
        heights = [_height(kind, own.feature) for own in placed]
        self._heights = np.repeat(np.array(heights, np.float32), [own.feature.width for own in placed])
        batch_size = options.batch_size or _batch_size(kind, len(rows))
        self.epochs = options.epochs or usual_epochs(problem, kind, len(rows), batch_size)
        self.network = MLP(
            [
                self._inputs.width,
                *(kind.hidden if options.hidden is None else options.hidden),
                problem.n_outputs,
            ],
            activation=kind.activation,
            output=problem.output,
            optimizer=_optimizer(kind, options, steps=self.epochs * len(rows) / batch_size),
            batch_size=batch_size,
            l1=_l1(kind, problem, len(rows)) if self._inputs.width <= _MOST_L1_INPUTS else 0,
            dropout=kind.dropout,
            # Rounding cost classes nothing, but a smooth function a third more error.
            precision="bfloat16" if problem.output in ("softmax", "sigmoid") else "full",
            label_smoothing=kind.smoothing if problem.output in ("softmax", "sigmoid") else 0,
            seed=seed,
        )
        self._start_weights()

    def inputs(self, rows: np.ndarray) -> np.ndarray | Rows:
        """Any of the problem's rows, as this network takes them until it is finished."""
        return self._inputs.rows(self._problem.values, rows, heights=self._heights)

    def finish(self) -> MLP:
        """The trained network, for the encoding's own inputs."""
        first, *later = self.network.layers
        weights = np.zeros((self._problem.inputs.width, first.weights.shape[1]), np.float32)
        weights[self._places] = first.weights * self._heights[:, None]
        self._flatten_unseen_knots(weights)
        kept = ("output", "optimizer", "batch_size", "l1", "dropout", "label_smoothing", "seed")
        settings = {name: getattr(self.network, name) for name in kept}
        network = MLP.from_layers(
            [(weights, first.bias), *later], activation=self.kind.activation, **settings
        )
        network.history = self.network.history
        return network

    def _start_weights(self) -> None:
        """Start near a constant answer. A ramp or category then has only the weight that its rows teach."""
        first, last = self.network.layers[0], self.network.layers[-1]
        n_inputs, n_units = first.weights.shape
        n_active = sum(not isinstance(own.feature, Knots) for own in self._inputs.features)
        first.weights *= math.sqrt((n_inputs + n_units) / (n_active + n_units)) / 2  # Xavier counted them all
        for feature, _, start in self._inputs.features:
            if isinstance(feature, Knots | OneHot | Words):
                first.weights[start : start + feature.width] *= 0 if isinstance(feature, Knots) else 0.1
        last.weights *= 0 if last is first else 0.5
        if self._problem.output in ("sigmoid", "exp"):
            y, weights = self._problem.y[self.rows], self._problem.weights_of(self.rows)
            mean = np.average(y, axis=0, weights=weights).clip(1e-6)
            last.bias = np.log(mean if self._problem.output == "exp" else mean / (1 - mean).clip(1e-6))

    def _flatten_unseen_knots(self, weights: np.ndarray) -> None:
        """Knots beyond this member's rows learned nothing, so they answer as the last one that it saw."""
        for feature, column, start in self._problem.inputs.features:
            if isinstance(feature, Knots) and self.kind.knots:
                seen, own = self._problem.values[self.rows, column], weights[start : start + feature.width]
                low, high = np.fmin.reduce(seen), np.fmax.reduce(seen)
                if not math.isnan(low):
                    ends = (
                        np.searchsorted(feature.knots, low, "right") - 1,
                        np.searchsorted(feature.knots, high),
                    )
                    own[:] = own[np.arange(feature.width).clip(*ends)]


def usual_epochs(problem: Problem, kind: Kind, n_rows: int, batch_size: int) -> int:
    """For a kind's factor of 1: 90 for 500 rows, 30 for 15,000 and 3 for a million."""
    epochs = 30 * (15_000 / n_rows) ** (1 / 3) * min(1, 50_000 / n_rows) ** (1 / 4)
    if kind.hidden:  # hidden layers learn rare words by heart within a few epochs
        epochs *= max(1 - problem.inputs.word_share, _TEXT_EPOCHS)
    epochs = kind.epochs * max(epochs, _LEAST_STEPS / math.ceil(n_rows / batch_size))
    return max(1, round(min(epochs, _MOST_ROWS_SEEN / n_rows)))


def _batch_size(kind: Kind, n_rows: int) -> int:
    return int(np.clip(kind.batch * 2 ** round(math.log2(n_rows) / 2), 8, 512))


def _l1(kind: Kind, problem: Problem, n_rows: int) -> float:
    """As in the lasso, it follows the noise in a weight's gradient."""
    return kind.l1 * problem.noise * min((3000 / n_rows) ** 0.7, 10)


def _optimizer(kind: Kind, options: Options, steps: float) -> Adam | SGD:
    if options.momentum is not None:
        return SGD(options.learning_rate or 0.01, momentum=options.momentum, schedule=_SCHEDULE)
    rate = options.learning_rate or kind.learning_rate
    return Adam(rate, *kind.betas, weight_decay=kind.decay / (rate * max(steps, 500)), schedule=_SCHEDULE)


def _height(kind: Kind, feature: Feature) -> float:
    """What a feature's inputs are multiplied by. Under Adam, a smaller input is learned more slowly."""
    match feature:
        case Knots():  # their ramps all move together, so the more there are, the lower each is
            return kind.knots * math.sqrt(16 / feature.width)
        case OneHot(height=choosing.INTEGER_HEIGHT):
            return kind.codes * kind.integers
        case OneHot():
            return kind.codes
        case Quantile():
            return kind.quantiles
        case Words():
            return _WORDS_HEIGHT
    return 1
