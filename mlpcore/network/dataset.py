"""Inputs with their targets and weights, checked against a network; and the validation split."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from mlpcore.base.checks import check_number
from mlpcore.base.splitting import held_at_random
from mlpcore.engine import Piece
from mlpcore.network.activations import ACTIVATIONS
from mlpcore.network.losses import Quantile
from mlpcore.network.rows import Rows, as_numbers, input_rows
from mlpcore.network.settings import Settings


@dataclass
class Dataset:
    inputs: Rows
    targets: Rows  # a label, or one value for each output
    weights: np.ndarray | None  # float64, one for each row of `inputs`
    rows: np.ndarray | None = None  # uint32: the rows that count, if not all

    def __post_init__(self) -> None:
        self.total_weight = float(len(self))
        if self.weights is not None:
            self.total_weight = float((self.weights if self.rows is None else self.weights[self.rows]).sum())
            if not 0 < self.total_weight < math.inf:
                raise ValueError(
                    f"the rows' weights must have a positive, finite sum, not {self.total_weight}"
                )

    def __len__(self) -> int:
        return len(self.inputs) if self.rows is None else len(self.rows)

    def chunk_rows(self, unit: int, *, training: bool = False) -> int:
        return min(self.inputs.chunk_rows(unit, training=training), self.targets.chunk_rows(unit))

    def weight_piece(self, order: np.ndarray | None, *, relative: bool = True) -> Piece | None:
        """The weights; `relative` ones have a mean of one."""
        if self.weights is None:
            return None
        return Piece(self.weights[:, None], len(self) / self.total_weight if relative else 1.0, order)


def dataset(settings: Settings, X: Any, y: Any, sample_weight: Any = None, prefix: str = "") -> Dataset:
    inputs = input_rows(X, settings.sizes[0], settings.dtype, prefix + "X")
    targets = y if isinstance(y, Rows) else Rows(as_numbers(prefix + "y", y), name=prefix + "y")
    if targets.sparse:
        raise ValueError(f"{prefix}y cannot be sparse Rows")
    if not len(inputs):
        raise ValueError(f"{prefix}X has no rows")
    if len(targets) != len(inputs):
        raise ValueError(f"{prefix}X has {len(inputs)} rows, but {prefix}y has {len(targets)}")
    quantiles = isinstance(settings.loss, Quantile)
    if quantiles and targets.width != 1:
        raise ValueError(
            f"Quantile needs one column of targets, but {prefix}y has {targets.width} values a row"
        )
    if quantiles or targets.width == settings.sizes[-1]:
        _check_targets(targets, settings)
    elif targets.width == 1:
        _check_labels(targets, settings)
    else:
        raise ValueError(
            f"the network has {settings.sizes[-1]} outputs, but {prefix}y has {targets.width} values a row"
        )
    return Dataset(inputs, targets, _check_weights(prefix + "sample_weight", sample_weight, len(inputs)))


def _check_targets(targets: Rows, settings: Settings) -> None:
    low, high = ACTIVATIONS[settings.output].low, ACTIVATIONS[settings.output].high
    largest = 3.4e38 if settings.dtype == "float32" else 1.7e308
    for first, values in targets.chunks():
        least, most = float(values.min()) * targets.scale, float(values.max()) * targets.scale
        if not -largest <= least <= most <= largest:
            targets.check_finite(settings.dtype)
        if least < low - 1e-6 or most > high + 1e-6:
            row = first + int(values.argmin() if least < low else values.argmax()) // targets.width
            raise ValueError(
                f"{targets.name} has {least if least < low else most:g} at row {row}, which a "
                f"{settings.output} output cannot reach: it gives {low:g} to {high:g}"
            )
        if settings.output == "softmax":
            sums = values.sum(axis=1, dtype=np.float64) * targets.scale
            if abs(sums[row := int(np.abs(sums - 1).argmax())] - 1) > 2e-3:
                raise ValueError(
                    f"row {first + row} of {targets.name} sums to {sums[row]:g}, but softmax outputs sum "
                    'to 1; for several labels a row, use output="sigmoid"'
                )


def _check_labels(labels: Rows, settings: Settings) -> None:
    n_outputs = settings.sizes[-1]
    if settings.output in ("linear", "exp"):
        raise ValueError(
            f"{labels.name} has one value a row for {n_outputs} {settings.output} outputs: "
            'if these are class labels, use output="softmax"'
        )
    for first, values in labels.chunks():
        if values.dtype.kind == "f" or values.min() < 0 or values.max() >= n_outputs:
            good = (values >= 0) & (values < n_outputs) & (values == np.floor(values))
            if not good.all():
                row = int(good.argmin())
                raise ValueError(
                    f"labels must be whole numbers from 0 to {n_outputs - 1}, "
                    f"but {labels.name} has {values[row, 0]} at row {first + row}"
                )


def _check_weights(name: str, weights: Any, n_rows: int) -> np.ndarray | None:
    if weights is None:
        return None
    array = np.require(as_numbers(name, weights), np.float64, ["C", "A"])
    if array.shape != (n_rows,):
        raise ValueError(f"{name} must have shape ({n_rows},), not {array.shape}")
    if not 0 <= array.min() <= array.max() < math.inf:
        row = int(np.argmin((array >= 0) & (array < math.inf)))
        raise ValueError(f"{name} must be finite and not negative, but has {array[row]} at row {row}")
    return array


def _classes(data: Dataset, settings: Settings) -> np.ndarray | None:
    """Each row's class, or None where the targets are not classes."""
    n_outputs, width = settings.sizes[-1], data.targets.width
    if isinstance(settings.loss, Quantile):
        return None
    if not (width < n_outputs or settings.output == "softmax" or (settings.output, width) == ("sigmoid", 1)):
        return None
    parts = [
        values.argmax(axis=1) if width > 1 else np.rint(values[:, 0]) for _, values in data.targets.chunks()
    ]
    return np.concatenate(parts, dtype=np.int32, casting="unsafe")


def _class_factors(class_weight: Any, data: Dataset, settings: Settings) -> np.ndarray:
    classes, n_classes = _classes(data, settings), max(2, settings.sizes[-1])
    if classes is None:
        raise ValueError("class_weight needs classes: labels, a softmax output or a single sigmoid output")
    if isinstance(class_weight, str) and class_weight == "balanced":
        rows = slice(None) if data.rows is None else data.rows
        totals = np.bincount(classes[rows], None if data.weights is None else data.weights[rows], n_classes)
        return np.divide(
            totals.sum() / np.count_nonzero(totals), totals, np.ones(n_classes), where=totals > 0
        )
    if isinstance(class_weight, Mapping):
        factors = np.ones(n_classes)
        for label, factor in class_weight.items():
            if label not in range(n_classes):
                raise ValueError(f"class_weight has {label!r}, but the classes are 0 to {n_classes - 1}")
            factors[int(label)] = check_number("class_weight", factor)
        return factors
    raise ValueError(f'class_weight must be "balanced" or a dict from class to weight, not {class_weight!r}')


def _weighted(data: Dataset, factors: np.ndarray, settings: Settings) -> Dataset:
    if (classes := _classes(data, settings)) is None:
        raise ValueError("with class_weight, the validation targets must be classes too")
    return replace(data, weights=factors[classes] * (1.0 if data.weights is None else data.weights))


def _split(data: Dataset, fraction: float, settings: Settings) -> tuple[Dataset, Dataset]:
    """Hold out the same share of each class. The rows depend on the seed alone, so each call agrees."""
    n_rows = len(data)
    share = max(1, round(fraction * n_rows)) / n_rows  # at least one row
    held = held_at_random(n_rows, share, [settings.seed, 1], _classes(data, settings))
    if share == 1 or not held.any():
        raise ValueError(f"{n_rows} rows are too few to hold out {fraction:g} of them for validation")
    training, validation = (replace(data, rows=np.flatnonzero(m).astype(np.uint32)) for m in (~held, held))
    return training, validation


def prepare(
    settings: Settings,
    X: Any,
    y: Any,
    validation: Any,
    sample_weight: Any,
    class_weight: Any,
    *,
    shared: bool = False,
) -> tuple[Dataset, Dataset | None]:
    """The training and validation data of one `train` call. `shared` if the user's code runs meanwhile."""
    data, held = dataset(settings, X, y, sample_weight), None
    if settings.shuffle:
        data.inputs = data.inputs.for_shuffling()
    if isinstance(validation, (tuple, list)) and len(validation) in (2, 3):
        X_held, y_held, weights = (*validation, None)[:3]
        held = dataset(settings, X_held, y_held, weights, "validation ")
    elif isinstance(validation, Real):
        data, held = _split(data, check_number("validation", validation, below=1, positive=True), settings)
    elif validation is not None:
        raise ValueError("validation must be a fraction, (X, y) or (X, y, sample_weight)")
    if shared:
        for part in filter(None, (data, held)):
            part.inputs = part.inputs.detached()
    if class_weight is not None:
        factors = _class_factors(class_weight, data, settings)
        data = _weighted(data, factors, settings)
        held = None if held is None else _weighted(held, factors, settings)
    return data, held
